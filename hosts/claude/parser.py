"""Turns out of a Claude Code transcript.

Rows form a tree, and a row joins the turn of its parent (`tree.py`). This file decides what each row does
to its turn (`turn.py`): begin it, add to it, or end it.
"""

from ...model.dates import from_iso
from ...model.draft import REPORTS, Draft, Retraction, run_digest
from ...model.text import fingerprint, json_line
from ..fields import absolute_path, content_text, label, mapping, mappings, string, version_numbers
from ..parser import Held, OpenTurn, Parser
from ..protocol import HIDDEN_MARK
from . import prompts
from .calls import Calls
from .message import Message
from .queue import Queue
from .tools import TaskList, result_step
from .tree import Tree
from .turn import ANSWERED, ASKED, BLOCKED, TENTATIVE, ClaudeTurn
lazy from ...model.saved import Json
lazy from .format_1 import load

# Each terminal that has the thread open can have a turn under way. In 1.0 so can each of its sub-agents.
_MAX_OPEN = 4
_MAX_OPEN_SIDE = 32
# Stands for the parent of a thread's first prompt.
_ROOT = "root"
# Before this, a prompt with no parent is as often a /clear or a lost link as a rewind to the start.
_FIRST_VERSION_WITH_TRUE_ROOTS = [2, 1, 207]
_CONVERSATION = ("user", "assistant", "system", "attachment")
# The rows that give a title, and the field that holds it. A later kind goes before an earlier one.
_TITLES = {
    "summary": "summary",
    "ai-title": "aiTitle",
    "agent-name": "agentName",
    "custom-title": "customTitle",
}
_TRIGGERS = {prompts.NOTIFICATION: "notification", prompts.PEER: "peer"}


class ClaudeParser(Parser):
    SAVED = (
        *Parser.SAVED,
        *("tree", "queue", "tasks", "calls", "title_rank", "turns", "replies", "compacted_at", "lacks_start"),
        *("ended_key", "ended_prompt_id", "ended_message", "local_prompt_id"),
    )
    TURN = ClaudeTurn
    open: dict[str, ClaudeTurn]

    def __init__(self, thread: str, part: str) -> None:
        super().__init__(thread, part)
        self._is_subagent = bool(part)
        self.tree, self.queue, self.tasks = Tree(), Queue(self.held), TaskList(self.held)
        self.calls = Calls(self.held)
        self.title_rank = 0
        # These number the turns and replies of a file whose rows have no uuids.
        self.turns = self.replies = 0
        # Whether the file's first row names a parent.
        self.lacks_start = False
        # Set from a compaction until the next prompt or reply, while old rows may be appended again.
        self.compacted_at: int | None = None
        # Of the turn that ended last, for the rows that come after its end.
        self.ended_key = self.ended_prompt_id = ""
        self.ended_message = Message()
        # The promptId of the last command that Claude ran by itself.
        self.local_prompt_id = ""

    def load_older(self, saved: Json, revision: int) -> None:
        load(self, saved)

    def feed(self, record: Json) -> None:
        kind = record.get("type")
        if kind in _CONVERSATION or "parentUuid" in record:
            self._row(kind, record)
        elif kind == "queue-operation":
            self.queue.operate(record, self.version, self.time_of(record))
        elif kind == "call-started":
            self.calls.started(record, self.time_of(record))
        elif type(kind) is str and kind in _TITLES:
            self._name_thread(kind, record)
        elif kind == "cost-state":
            self._exiting()
        elif kind == "continued-in" and (turn := self.open.get(self.tree.latest)):
            # /background: another process goes on with the turn, in a file that starts as a copy of this.
            self._hand_over(turn)

    @property
    def unfinished(self) -> list[OpenTurn]:
        return [turn for turn in super().unfinished if turn.visible]

    def reach_end(self) -> None:
        super().reach_end()
        for turn in list(self.open.values()):
            # Nothing follows a sub-agent's answer.
            if (
                turn.is_side
                and turn.status == "open"
                and turn.has_final_answer
                and turn.stop_reason == "end_turn"
            ):
                self._guess(turn, gone=False, by_silence=False)

    def _name_thread(self, kind: str, row: Json) -> None:
        rank, title = list(_TITLES).index(kind), string(row.get(_TITLES[kind]))
        # A summary is as often of another thread.
        is_own = kind != "summary" or label(row.get("leafUuid")) in self.tree.owners
        if title and is_own and rank >= self.title_rank and not self._is_subagent:
            self.title, self.title_rank = title, rank

    # Which turn a row belongs to.

    def _row(self, kind: object, row: Json) -> None:
        tree, own = self.tree, label(row.get("uuid"))
        if own in tree.owners or (self.compacted_at and _predates(row, self.compacted_at)):
            # Compaction appends old rows again. What descends from them belongs to the present.
            if own and self.compacted_at:
                tree.owners[own] = tree.latest
            return
        self.exited, parent = False, row.get("parentUuid") or row.get("logicalParentUuid")
        self.lacks_start |= bool(parent) and not tree.owners
        key = tree.owner(parent)
        if kind == "assistant":
            key = self._assistant(key, row)
        elif kind == "user":
            key = self._user(key, row)
        elif kind == "system":
            self._system(key, row)
        elif kind == "attachment" and key in self.open:
            self._attachment(self.open[key], mapping(row.get("attachment")), self.time_of(row))
        if own:
            tree.owners[own] = key
            if (turn := self.open.get(key)) and turn.closes_after == own:
                self._closing_record(turn, row)

    def _running(self, key: str, at: int | None, *, same_message: bool = False) -> ClaudeTurn | None:
        """The turn with this key, which has just shown a sign of life. None if it is over."""
        turn = self.open.get(key)
        return turn if turn and self._goes_on(turn, at, same_message=same_message) else None

    def _late(self, key: str) -> Draft:
        """Takes what arrives for a turn that is over."""
        return self._addendum(_id(key, self._is_subagent))

    # How turns begin.

    def _user(self, key: str, row: Json) -> str:
        content = mapping(row.get("message")).get("content")
        if results := [block for block in mappings(content) if block.get("type") == "tool_result"]:
            self._results(key, row, results, content)
            return key
        if row.get("isCompactSummary") is True:
            return key
        if row.get("isMeta") is True:
            return self._note(key, row, content)
        kind, text = prompts.classify(content, is_typed=row.get("promptSource") in ("typed", "sdk"))
        if kind in (prompts.INTERRUPT, prompts.HOOK_STOP):
            if turn := self.open.get(key):
                self._close(turn, "interrupted", self.time_of(row))
            return key
        if kind == prompts.ECHO:
            return key
        # A skill that runs in a sub-agent is noted like a local command, but without the tags.
        is_local = self.local_prompt_id and self.local_prompt_id == row.get("promptId") and text[0] == "/"
        trigger = prompts.stated_trigger(row) or _TRIGGERS.get(kind, "user")
        key = self._prompt(
            key, row, text, trigger, is_certain=kind != prompts.COMMAND or "turnPromptId" in row
        )
        if is_local and kind == prompts.TYPED and key in self.open:
            self.open[key].is_forked_skill = True
        return key

    def _note(self, key: str, row: Json, content: object) -> str:
        """A row that Claude wrote to the model by itself."""
        at, text, prompt_id = self.time_of(row), content_text(content), label(row.get("promptId"))
        if text.startswith(prompts.STOP_FEEDBACK):
            objected = self._running(key, at) or self._continuation(key, row)
            objected.object()
            return objected.key
        if text.startswith(prompts.EMPTY_REPLY):
            # An empty reply leaves no row of its own.
            if turn := self._running(key, at):
                self._confirm(turn)
                turn.phase, turn.is_objected = ANSWERED, False
            return key
        if text.startswith("<local-command-caveat>"):
            self.local_prompt_id = prompt_id
        kind, text = prompts.classify(content)
        if (
            kind not in (prompts.TYPED, prompts.NOTIFICATION, prompts.PEER)
            or row.get("turnCompanion") is True
        ):
            return key
        earlier, trigger = self.open.get(key), prompts.stated_trigger(row)
        is_new = prompt_id not in ("", earlier.prompt_id if earlier else self.ended_prompt_id)
        if (trigger and (is_new or not earlier)) or (self._is_subagent and not self.turns):
            return self._prompt(key, row, text, trigger or "user", is_certain=True)
        # Older versions do not say where a prompt came from. One that woke the thread came through the queue.
        if is_new and self.queue.has_dequeued:
            return self._prompt(key, row, text, _TRIGGERS.get(kind, "scheduled"), is_certain=False)
        if is_new and kind in _TRIGGERS:
            return self._prompt(key, row, text, _TRIGGERS[kind], is_certain=False)
        return key

    def _prompt(self, key: str, row: Json, text: str, trigger: str, *, is_certain: bool) -> str:
        if _uuid(row) in self.tree.previous:
            return self.tree.latest
        self.version = label(row.get("version")) or self.version
        self.hidden |= row.get("entrypoint") == HIDDEN_MARK
        is_root = row.get("parentUuid", "") is None and row.get("isSidechain") is not True
        if is_root and version_numbers(self.version) >= _FIRST_VERSION_WITH_TRUE_ROOTS:
            key = self.tree.owner(_ROOT)
        prompt_id = label(row.get("turnPromptId")) or label(row.get("promptId"))
        earlier, at = self.open.get(key), self.time_of(row)
        if earlier and _takes_more_input(earlier, prompt_id, row, at) and self._running(key, at):
            earlier.ask(text)
            return key
        turn = self._begin(key, row, prompt_id)
        turn.trigger = turn.trigger if turn.is_side else trigger
        turn.began_with_note = row.get("isMeta") is True
        turn.prompt.fingerprint = fingerprint(text)
        self.held[f"prompt {turn.key}"] = Held(text, at)
        if not turn.is_side:
            self.queue.turn_began(at)
        if is_certain:
            self._confirm(turn)
        return turn.key

    def _continuation(self, ended: str, row: Json) -> ClaudeTurn:
        """The model goes on after its turn was over, or the file starts in the middle of one."""
        prompt_id = label(row.get("promptId")) or (self.ended_prompt_id if ended == self.ended_key else "")
        turn = self._begin(ended, row, prompt_id)
        turn.trigger, turn.alias = "continuation", turn.id
        turn.follows_gap = self.turns == 1
        return turn

    def _begin(self, follows: str, row: Json, prompt_id: str) -> ClaudeTurn:
        """Open a tentative turn."""
        self.turns += 1
        key = _uuid(row) or f"{self.thread}#{self.turns}"
        is_side = self._is_subagent or row.get("isSidechain") is True
        if (earlier := self.open.get(follows)) and earlier.phase == TENTATIVE and earlier.is_side == is_side:
            self._close(earlier, "interrupted")
            follows = earlier.follows
        turn = self.open[key] = ClaudeTurn(key, _id(key, is_side), self.time_of(row))
        parent = label(row.get("parentUuid"))
        turn.is_side, turn.prompt_id, turn.follows = is_side, prompt_id, follows
        turn.anchor = parent or (_ROOT if "parentUuid" in row and not follows else "")
        turn.follows_gap = self.turns == 1 and self.lacks_start
        turn.folder = absolute_path(row.get("cwd"))
        turn.note_branch(row)
        alias = f"{self.thread}:{prompt_id}" if prompt_id else None
        if is_side:
            turn.audience, turn.trigger = REPORTS, "subagent"
            turn.parent_thread, turn.parent_alias = self.thread, alias
        else:
            turn.alias = alias or turn.id
        self._note_origin(turn, row)
        if is_side == self._is_subagent:
            self.tree.latest = key
        alike = [other for other in self.open.values() if other.is_side == is_side]
        for stale in alike[: -(_MAX_OPEN_SIDE if is_side else _MAX_OPEN)]:
            self._cut_off(stale, None)
        return turn

    def _confirm(self, turn: ClaudeTurn) -> None:
        """The tentative turn is one: it ends the turn that it follows, and undoes its siblings."""
        if turn.phase != TENTATIVE:
            return
        turn.phase, turn.visible, self.compacted_at = ASKED, True, None
        if f"prompt {turn.key}" in self.held:
            turn.ask(self._take_held(f"prompt {turn.key}"), turn.prompt.fingerprint)
        if turn.is_side == self._is_subagent:
            if before := self.open.get(turn.follows):
                self._cut_off(before, turn.started_at)
            siblings = self.tree.grow(turn.key, turn.follows, turn.anchor)
            if not turn.is_side and (turn.prompt or turn.trigger != "continuation"):
                self._rewind(turn, siblings)
        self._touched[turn.key] = turn

    def _rewind(self, turn: ClaudeTurn, siblings: list[str]) -> None:
        for sibling in [self.open[key] for key in siblings if key in self.open]:
            if sibling.status != "open" or (sibling.phase == ANSWERED and sibling.has_final_answer):
                self._cut_off(sibling, None)
        turn.undoes = [key for key in siblings if key in self.open]
        self._retract([key for key in siblings if key not in self.open], turn.started_at)

    def _retract(self, keys: list[str], at: int | None) -> None:
        if keys:
            self.tree.previous.update(dict.fromkeys(keys))
            self._ended.append(Retraction([_id(key, False) for key in keys], at))

    def _note_origin(self, turn: ClaudeTurn, row: Json) -> None:
        """A turn belongs to the thread in which its latest row was first written."""
        origin = label(mapping(row.get("forkedFrom")).get("sessionId")) or label(row.get("requestSessionId"))
        turn.origin = origin if origin not in ("", self.thread) and not turn.is_side else None
        self.base = turn.origin or self.base

    # What happens within a turn.

    def _assistant(self, key: str, row: Json) -> str:
        fields, at = mapping(row.get("message")), self.time_of(row)
        if _is_api_error(row, fields):
            if turn := self._running(key, at):
                self._confirm(turn)
                turn.error = content_text(fields.get("content"))
                self._close(turn, "failed", at)
            return key
        if fields.get("model") == "<synthetic>" or not fields:
            return key
        self.replies, self.compacted_at = self.replies + 1, None
        blocks = blocks_of(fields)
        reply = _uuid(row) or numbered_reply(self.replies, blocks)
        calls_tool = any(block.get("type") == "tool_use" for block in blocks)
        earlier = self.open.get(key)
        is_over = earlier is not None and earlier.status == "completed"
        turn = self._running(key, at, same_message=is_over and self.ended_message.includes(row, blocks))
        if (
            turn is None
            and key == self.ended_key
            and not calls_tool
            and self.ended_message.includes(row, blocks)
        ):
            self._late(key).requests += self.ended_message.requests(fields, at)
            return key
        if turn is None:
            turn = self._continuation(key, row)
        self._confirm(turn)
        if turn.began_with_note and not turn.last_reply:
            turn.former_id = _id(reply, turn.is_side)
        if not turn.is_side:
            self._before_reply(turn)
        self._note_origin(turn, row)
        self.version = label(row.get("version")) or self.version
        turn.last_reply = reply
        turn.note_branch(row)
        turn.take_reply(row, blocks, at, reply if _uuid(row) else self.thread + reply)
        for block in blocks if calls_tool else ():
            self.calls.called(block, row, at, is_side=turn.is_side)
            self._call(turn, block, at)
        if reply in self.stops and turn.may_stop:
            self._close(turn, "completed")
        return turn.key

    def _before_reply(self, turn: ClaudeTurn) -> None:
        """The model speaks once it has the queued input, and once the sub-agents in this file are done."""
        if self.queue.taken or self.queue.attached:
            for text in self.queue.collect():
                turn.ask(text)
            self.queue.expect_no_twins()
        for other in list(self.open.values()) if len(self.open) > 1 else ():
            if other.is_side and other.has_final_answer:
                self._close(other, "completed")

    def _call(self, turn: ClaudeTurn, block: Json, at: int | None) -> None:
        name, arguments = block.get("name"), mapping(block.get("input"))
        if name == "TaskUpdate":
            turn.steps += self.tasks.updated(arguments, at)
        elif name == "SendUserMessage":
            # Under --brief this is how the model answers, if the call succeeds.
            self.held[f"message {label(block.get('id'))}"] = Held(string(arguments.get("message")), at)

    def _results(self, key: str, row: Json, results: list[Json], content: object) -> None:
        at = self.time_of(row)
        turn = self._running(key, at)
        if turn is None:
            for block in results if key else ():
                self.calls.finish(self._late(key), result_step(block, at), row, at, is_side=self._is_subagent)
            return
        turn.message.has_results = True
        for block in results:
            self.calls.finish(turn, step := result_step(block, at), row, at, is_side=turn.is_side)
            if (
                self.held
                and (message := self._take_held(f"message {step['id']}"))
                and step["status"] != "failed"
            ):
                turn.deliver(message)
        if task := mapping(mapping(row.get("toolUseResult")).get("task")):
            turn.steps += self.tasks.created(task, at)
        if not turn.is_side and turn.phase != TENTATIVE and row.get("isMeta") is not True:
            for text in prompts.words_with_results(content):
                turn.add_input(text)
        turn.result_is_final |= row.get("toolEndsTurn") is True
        if turn.last_reply in self.stops:
            self._close(turn, "completed")

    def _attachment(self, turn: ClaudeTurn, attachment: Json, at: int | None) -> None:
        kind = attachment.get("type")
        if kind == "queued_command":
            if (text := self.queue.attach(attachment)) and self._running(turn.key, at):
                self._confirm(turn)
                turn.ask(text)
        elif kind in ("hook_blocking_error", "hook_additional_context"):
            if attachment.get("hookEvent") == "Stop" and self._running(turn.key, at):
                turn.object()
        elif kind == "structured_output" and self._running(turn.key, at):
            turn.deliver(json_line(attachment.get("data")))
        elif kind == "max_turns_reached":
            turn.stop_reason, turn.error = "max_turns", "the limit of --max-turns was reached"
            self._close(turn, "failed", at)
        elif kind == "hook_stopped_continuation" and attachment.get("hookEvent") not in (
            "Stop",
            "SubagentStop",
        ):
            turn.stop_reason = "hook_stopped"
            self._close(turn, "interrupted", at)

    # How turns end.

    def _system(self, key: str, row: Json) -> None:
        subtype, turn = row.get("subtype"), self.open.get(key)
        if subtype == "compact_boundary":
            self.compacted_at = self.time_of(row) or 1
        elif turn is None:
            return
        elif subtype == "stop_hook_summary":
            self._stop_summary(turn, row)
        elif subtype == "turn_duration":
            # It can also come in mid-turn, when the last of an earlier turn's teammates is done.
            if turn.phase in (ANSWERED, BLOCKED) or turn.answer_is_fixed or self._is_early(row):
                self._closing_record(turn, row)
        elif subtype == "informational" and turn.phase == BLOCKED:
            if "overriding and ending turn" in string(row.get("content")):
                self._closing_record(turn, row)
        elif subtype == "local_command" and turn.is_forked_skill:
            self._skill_output(turn, string(row.get("content")), self.time_of(row))
        elif subtype == "api_error":
            if self._running(key, self.time_of(row)):  # The host is retrying.
                self._confirm(turn)

    def _stop_summary(self, turn: ClaudeTurn, row: Json) -> None:
        if turn.phase != BLOCKED and _stop_was_refused(row):
            if not self._running(turn.key, self.time_of(row)):
                return
            turn.object()
        # One summary follows each objection. The next one may end the turn even with no reply between.
        was_objected, turn.is_objected = turn.is_objected, False
        if not was_objected or row.get("preventedContinuation") is True:
            self._confirm(turn)
            self._closing_record(turn, row)

    def _closing_record(self, turn: ClaudeTurn, row: Json) -> None:
        at = self.time_of(row)
        is_whole = turn.phase == ANSWERED and turn.message.has_text and bool(turn.message.stop_reason)
        if self._is_early(row) and not is_whole:
            turn.closes_after = row["parentUuid"]
        elif turn.closes_after in ("", row.get("uuid")):
            turn.active_at = max(turn.active_at, at or 0)
            self._close(turn, "completed", None if turn.last_reply else at)

    def _is_early(self, row: Json) -> bool:
        """From 2.1.81 to 2.1.170 a row can be written before its parent."""
        return bool(label(row.get("parentUuid"))) and row["parentUuid"] not in self.tree.owners

    def _skill_output(self, turn: ClaudeTurn, content: str, at: int | None) -> None:
        if error := prompts.tagged(content, "local-command-stderr"):
            turn.error = error
        else:
            turn.say(prompts.tagged(content, "local-command-stdout"))
        self._close(turn, "failed" if error else "completed", at)

    def _exiting(self) -> None:
        """Claude writes its costs as it exits. With no Stop hook, nothing else follows an answer under -p."""
        self.exited = True
        if (turn := self.open.get(self.tree.latest)) and turn.has_final_answer:
            self._close(turn, "completed")

    def _hand_over(self, turn: ClaudeTurn) -> None:
        if turn.status == "open" and self._prepare_to_end(turn):
            turn.is_handed_over = True
            self._ended.append(turn)
            self._drop(turn)

    def _cut_off(self, turn: ClaudeTurn, at: int | None) -> None:
        """A later prompt shows that the turn is over."""
        if turn.has_final_answer and turn.phase != BLOCKED:
            self._close(turn, "completed")
        else:
            self._close(turn, "interrupted", turn.completed_at or at)

    def _prepare_to_end(self, turn: ClaudeTurn) -> bool:
        if turn.phase == TENTATIVE:
            self._drop(turn)
            self._take_held(f"prompt {turn.key}")
            self.tree.reassign(turn.key, turn.follows)
            return False
        turn.check_usage()
        if turn.is_side == self._is_subagent:
            self.ended_key, self.ended_prompt_id, self.ended_message = turn.key, turn.prompt_id, turn.message
        for text in self.queue.collect() if not turn.is_side else ():
            turn.ask(text)
        # Esc before any reply gives the prompt back for editing, and leaves no row.
        unanswered = [key for key in turn.undoes if key in self.open and self.open[key].phase == ASKED]
        for key in unanswered:
            self._close(self.open[key], "interrupted", turn.started_at)
        self._retract(unanswered, turn.started_at)
        return True

    def _report_end(self, turn: ClaudeTurn, status: str, at: int | None) -> None:
        super()._report_end(turn, status, at)
        # Not only once it is dropped: a turn that silence has completed stays with the parser for good.
        if turn.is_side and not any(other.is_side and other.may_edit_yet for other in self.open.values()):
            self.calls.seen_files.clear()

    def _time_of_end(self, turn: ClaudeTurn) -> int | None:
        """A completed turn's time is that of its answer, however long its Stop hooks took."""
        return (turn.replied_at if turn.status == "completed" else None) or turn.active_at or None


def blocks_of(message: Json) -> list[Json]:
    return mappings(message.get("content")) or [{"type": "text", "text": message.get("content")}]


def numbered_reply(number: int, blocks: list[Json]) -> str:
    """The name of a reply whose row has no uuid."""
    return f"#{number}:{fingerprint(content_text(blocks))}"


def _id(key: str, is_side: bool) -> str:
    return run_digest("claude", f"agent:{key}" if is_side else key)


def _uuid(row: Json) -> str:
    """A row's first uuid. A fork made through the SDK gives its copies new ones."""
    original = mapping(row["forkedFrom"]).get("messageUuid") if "forkedFrom" in row else None
    return label(original) or label(row.get("uuid"))


def _takes_more_input(turn: ClaudeTurn, prompt_id: str, row: Json, at: int | None) -> bool:
    """Whether a prompt is a further row of one that has no reply yet, such as the words after an image."""
    if turn.phase != ASKED or turn.prompt_id != prompt_id or turn.is_side != (row.get("isSidechain") is True):
        return False
    return bool(prompt_id) or at is None or at - turn.active_at < 1000


def _predates(row: Json, at: int) -> bool:
    """Whether a row was made before a time. A prompt's time says nothing: it may have waited in the queue."""
    if (from_iso(row.get("timestamp")) or at) >= at:
        return False
    kind, _ = prompts.classify(mapping(row.get("message")).get("content"))
    starts_turn = kind in (prompts.TYPED, prompts.NOTIFICATION, prompts.PEER)
    return not (row.get("type") == "user" and starts_turn and not row.get("isMeta"))


def _is_api_error(row: Json, message: Json) -> bool:
    """Before the flag existed, only the words of a message that no model wrote tell."""
    if row.get("isApiErrorMessage") is True:
        return True
    return message.get("model") == "<synthetic>" and content_text(message.get("content")).startswith(
        "API Error"
    )


def _stop_was_refused(summary: Json) -> bool:
    """Whether a Stop hook added context or blocked. One that merely failed lets the turn end."""
    errors, failed = summary.get("hookErrors"), summary.get("failedHookErrorIndexes")
    blocked = type(errors) is list and type(failed) is list and len(errors) > len(failed)
    return blocked or bool(summary.get("hookAdditionalContext"))
