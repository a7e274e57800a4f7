"""Turns a session's messages into runs.

Invariants:
- A message that is not settled comes again at each reading, and only what is new in it is taken.
- Messages belong to turns by their order. After a compaction, or input in mid-turn, `parentID` misleads.
- A final answer ends its turn. If OpenCode then compacts and asks again, the rest is a continuation.
"""

from zlib import crc32

from ...model.draft import PARTLY_METERED, REPORTS, UNMETERED, Draft, Retraction, run_digest
from ..fields import epoch_ms, label, mapping, string
from ..parser import OpenTurn, Parser
from ..protocol import HIDDEN_MARK
from . import tools
from .message import Message
from .snapshots import SnapshotDiffs
lazy from ...model.saved import Json

_KEY = "turn"
# Between two requests OpenCode needs less than this. A prompt that comes later has found it stopped.
_BETWEEN_REQUESTS_MS = 2000
_REMEMBERED_CALLS = 256
_UNTITLED = ("New session - ", "Child session - ")


class OpenCodeTurn(OpenTurn):
    SAVED = (
        *OpenTurn.SAVED,
        "is_answered",
        "is_in_request",
        "is_undone",
        "has_tokens",
        "compaction",
        "calls",
    )

    def __init__(self, key: str = _KEY, id: str = "", started_at: int | None = None) -> None:
        super().__init__(key, id, started_at)
        self.is_answered = self.is_undone = self.has_tokens = False
        # Whether the model's latest message was never completed.
        self.is_in_request = False
        # Of a compaction that is under way: "auto", "manual", or "overflow", which repeats the prompt.
        self.compaction = ""
        # The checksums of its latest calls' ids, which some providers repeat.
        self.calls: list[int] = []

    @property
    def has_final_answer(self) -> bool:
        return self.is_answered


class OpenCodeParser(Parser):
    SAVED = (*Parser.SAVED, "message", "taken", "replied_at", "last_run", "snapshots")
    TURN = OpenCodeTurn

    def __init__(self, thread: str, part: str) -> None:
        super().__init__(thread, part)
        # From the record of the session, which starts every reading.
        self._created_at = 0
        self._parent: str | None = None
        # The latest message, and by part what was taken of it: a checksum, and its step's id.
        self.message = ""
        self.taken: dict[str, list[int | str]] = {}
        # When the model's latest message was completed.
        self.replied_at = 0
        # The latest turn, and the diffs of its latest prompt.
        self.last_run = ""
        self.snapshots = SnapshotDiffs()

    def load_older(self, saved: Json, revision: int) -> None:
        raise ValueError("there is no earlier revision")

    def time_of(self, record: Json) -> int | None:
        return epoch_ms(record.get("created_at")) or None

    def feed(self, record: Json) -> None:
        if record.get("type") == "session":
            self._session(record)
        elif record.get("type") == "summary":
            self.snapshots.note(label(record.get("id")), mapping(record.get("info")))
            self._take_snapshot_diffs()
        # A fork copies every message under a new id, and only its time tells it from the fork's own.
        elif (message := Message(record)).created_at >= self._created_at:
            self._message(message)

    def _session(self, row: Json) -> None:
        self._created_at = epoch_ms(row.get("time_created"))
        self._parent = label(row.get("parent_id")) or None
        self.version = label(row.get("version"))
        self.hidden |= HIDDEN_MARK in string(row.get("workspace_id"))
        if not (title := string(row.get("title"))).startswith(_UNTITLED):
            self.title = title or None

    def _message(self, message: Message) -> None:
        if message.is_prompt and all(part.get("ignored") for part in message.parts):
            return  # Its parts are written after it. With only ignored ones it is a notice, as of a plugin.
        if message.id != self.message:
            self.message, self.taken = message.id, {}
            turn = self._turn_of_prompt(message) if message.is_prompt else self._turn_of_reply(message)
        elif (latest := self.open.get(_KEY)) and latest.status != "completed":
            turn = latest
        else:
            return
        turn.is_undone |= message.is_undone
        if message.is_prompt:
            self._prompt(turn, message)
        else:
            self._reply(turn, message)

    def _turn_of_prompt(self, prompt: Message) -> OpenCodeTurn:
        turn: OpenCodeTurn | None = self.open.get(_KEY)
        if turn and self._continues(turn, prompt):
            self._goes_on(turn, prompt.created_at)
        else:
            turn = self._begin(prompt, prompt.trigger)
        self.snapshots = SnapshotDiffs(prompt.id, prompt.created_at)
        return turn

    def _continues(self, turn: OpenCodeTurn, prompt: Message) -> bool:
        """What is typed during a turn is stored at once, and goes to the model with its next request."""
        if turn.is_in_request or turn.status == "completed" or turn.is_undone != prompt.is_undone:
            return False
        # A turn that was typed ahead has waited for the one before it to end.
        at_work_until = max(turn.active_at, self.replied_at) + _BETWEEN_REQUESTS_MS
        return prompt.created_at <= at_work_until and prompt.trigger != "shell"

    def _turn_of_reply(self, reply: Message) -> OpenCodeTurn:
        turn: OpenCodeTurn | None = self.open.get(_KEY)
        if turn is None or not self._goes_on(turn, reply.created_at):
            turn = self._begin(reply, "continuation")
        turn.is_in_request, turn.is_answered = True, False
        turn.folder, self.snapshots.root = reply.folder or None, reply.root
        self._take_snapshot_diffs()
        return turn

    def _begin(self, message: Message, trigger: str) -> OpenCodeTurn:
        if earlier := self.open.get(_KEY):
            self._abandon(earlier)
        turn = self.open[_KEY] = OpenCodeTurn(_KEY, run_digest("opencode", message.id), message.created_at)
        turn.trigger = "subagent" if self._parent else trigger
        if turn.trigger in ("subagent", "shell", "compaction"):
            turn.audience = REPORTS
        turn.parent_thread = self.base = self._parent
        self._goes_on(turn, message.created_at)
        self.last_run, self.snapshots = turn.id, SnapshotDiffs()
        return turn

    def _abandon(self, turn: OpenCodeTurn) -> None:
        """A living OpenCode completes every message, also one that it aborts."""
        if turn.is_in_request and not turn.is_answered:
            turn.stop_reason = "host_exited"
        self._end(turn, "completed" if turn.is_answered else "interrupted", None)

    def _end(self, turn: OpenCodeTurn, status: str, at: int | None) -> None:
        self._close(turn, status, at)
        if turn.is_undone:
            self._ended.append(Retraction([turn.id], turn.active_at))

    def reach_end(self) -> None:
        if (turn := self.open.get(_KEY)) and turn.is_undone:
            self._abandon(turn)

    def _prepare_to_end(self, turn: OpenCodeTurn) -> bool:
        if turn.is_in_request and not turn.is_answered:
            self._note_lost_tokens(turn)
        return True

    def _note_lost_tokens(self, turn: OpenCodeTurn) -> None:
        """A request's tokens are written at its end, and never if it is cut off."""
        turn.metered = PARTLY_METERED if turn.has_tokens else UNMETERED

    def _new_parts(self, turn: OpenCodeTurn, message: Message) -> list[Json]:
        """The parts that have changed since the message last came by."""
        new = []
        for part in message.parts:
            state = mapping(part.get("state")).get("status")
            checksum = crc32(ascii((state, len(string(part.get("text"))))).encode())
            taken = self.taken.setdefault(label(part.get("id")), [-1, ""])
            if taken[0] != checksum:
                taken[0] = checksum
                new.append(part)
        if new:
            self._goes_on(turn, message.active_at)
        return new

    def _prompt(self, turn: OpenCodeTurn, prompt: Message) -> None:
        is_repeated = turn.compaction == "overflow"
        for part in self._new_parts(turn, prompt):
            self.hidden |= HIDDEN_MARK in mapping(part.get("metadata"))
            if part.get("type") == "compaction":
                turn.compaction = (
                    "overflow" if part.get("overflow") else "auto" if part.get("auto") else "manual"
                )
            elif (text := prompt.typed_text(part)) and not (is_repeated and turn.prompt):
                turn.ask(text)
                turn.trigger = "user" if turn.trigger == "notification" else turn.trigger
            elif turn.trigger == "notification":
                turn.ask(string(part.get("text")))
        self.snapshots.note(prompt.id, prompt.info)

    def _reply(self, turn: OpenCodeTurn, reply: Message) -> None:
        new = self._new_parts(turn, reply)
        for part in new:
            self._part(turn, reply, part)
        if new and reply.answer:
            turn.say(reply.answer)
        if reply.is_last and reply.answer and not turn.is_answered:
            turn.is_answered = self._goes_on(turn, reply.active_at)
        if reply.completed_at:
            self._complete(turn, reply)

    def _part(self, turn: OpenCodeTurn, reply: Message, part: Json) -> None:
        kind, id = part.get("type"), label(part.get("id"))
        if kind == "tool":
            steps = tools.call_steps(part, self._call_id(turn, part), reply.folder)
            turn.steps += steps
            if turn.trigger == "shell" and not turn.prompt:
                turn.ask(f"!{steps[0].get('command', '')}")
        elif kind == "step-finish":
            self._count(turn, reply, id, mapping(part.get("tokens")))
        elif kind in ("text", "reasoning") and string(part.get("text")).strip() and not reply.is_summary:
            turn.steps.append(
                {"type": "message" if kind == "text" else "thought", "id": id, "text": part["text"]}
            )

    def _call_id(self, turn: OpenCodeTurn, part: Json) -> str:
        """The provider's id, which ACP gives too, unless an earlier call of the turn had it."""
        own, call = label(part.get("id")), label(part.get("callID"))
        taken = self.taken[own]
        if not taken[1]:
            checksum = crc32(call.encode())
            taken[1] = own if checksum in turn.calls or not call else call
            turn.calls = [*turn.calls[1 - _REMEMBERED_CALLS :], checksum]
        return str(taken[1])

    def _count(self, turn: OpenCodeTurn, reply: Message, key: str, tokens: Json) -> None:
        if not (request := reply.request(key, tokens)).is_empty:
            turn.requests.append(request)
            turn.has_tokens = True

    def _complete(self, turn: OpenCodeTurn, reply: Message) -> None:
        self._goes_on(turn, reply.completed_at)
        turn.is_in_request, self.replied_at = False, reply.completed_at
        # A message has the tokens of its last step only, so they serve where it has no steps.
        if not reply.of_type("step-finish"):
            self._count(turn, reply, reply.id, mapping(reply.info.get("tokens")))
            if reply.error and reply.of_type("step-start"):
                self._note_lost_tokens(turn)
        is_own_command = turn.trigger == "shell" or (reply.is_summary and turn.trigger == "compaction")
        turn.compaction = turn.compaction if reply.is_summary else ""
        if ending := reply.ending or (("completed", None) if is_own_command else None):
            status, turn.stop_reason = ending
            turn.error = reply.error if status == "failed" else None
            self._end(turn, status, reply.completed_at)

    def _take_snapshot_diffs(self) -> None:
        if steps := self.snapshots.new_steps():
            turn: Draft = self._touched.get(_KEY) or self._addendum(self.last_run)
            turn.steps += steps
