"""Turns out of a Gemini chat. It has one open turn at most, and no record of a turn's end.

A response is written first without its tool calls, and so looks like an answer. From 0.72 the calls follow at
once, and a quiet second proves the answer. Earlier versions add them only when they have run, so there it
takes the next prompt, Gemini's exit, or a long silence.
"""

from ...model.draft import FOLLOW, REPORTS, Draft, Retraction, run_digest
from ...model.text import fingerprint
from ..fields import label, mapping, mappings, string, strings
from ..parser import Held, OpenTurn, Parser
from . import SESSION, messages, tools
from .context import Context
from .messages import UserMessage
lazy from ...model.saved import Json

_KEY = "turn"
_PROMPT = "prompt"
_QUIET_MS = 1000


class GeminiTurn(OpenTurn):
    SAVED = (*OpenTurn.SAVED, "spoke_last", "is_given_up")

    def __init__(self, key: str = _KEY, id: str = "", started_at: int | None = None) -> None:
        super().__init__(key, id, started_at)
        self.audience = FOLLOW
        # Whether the model's last response has text and calls no tool, and nothing has been sent since.
        self.spoke_last = False
        # Whether Gemini has taken it back, or the model said nothing. If quiet follows, it is over.
        self.is_given_up = False

    @property
    def has_final_answer(self) -> bool:
        return self.spoke_last


class GeminiParser(Parser):
    SAVED = (
        *Parser.SAVED,
        *("context", "folder", "model", "pending", "typed", "response", "responded_at", "last_run"),
        *("records_calls_at_once", "imported_before", "calls_under_way"),
    )
    TURN = GeminiTurn
    open: dict[str, GeminiTurn]

    def __init__(self, thread: str, part: str) -> None:
        super().__init__(thread, part)
        self.context = Context()
        self.folder = self.model = ""
        # A prompt whose text is held until the next record shows that it does not head a row of copies.
        self.pending: Json | None = None
        # The fingerprint of the last prompt as it was typed.
        self.typed = -1
        # The id and the time of the latest response, and the latest run. A response is written several times.
        self.response, self.responded_at, self.last_run = "", 0, ""
        self.records_calls_at_once = False
        # The ids of the latest response's calls that have no result yet.
        self.calls_under_way: list[str] = []
        # `--session-file` starts a chat with the messages of another.
        self.imported_before = 0

    def load_older(self, saved: Json, revision: int) -> None:
        self.load(saved)

    def feed(self, record: Json) -> None:
        if self.pending:
            self._settle_prompt(self.pending, record)
        if "$set" in record:
            self._metadata(mapping(record["$set"]))
        elif "$patch" in record:
            self._patch(mapping(record["$patch"]))
        elif "$rewindTo" in record:
            self._rewind(label(record["$rewindTo"]))
        elif "sessionId" in record:
            self.folder = label(record.get(messages.FOLDER))
            self._metadata(record)
        elif id := label(record.get("id")):
            self._message(id, record)

    def _metadata(self, fields: Json) -> None:
        # A sub-agent's summary is its result.
        if not self.part and (summary := string(fields.get("summary"))):
            self.title = summary
        if "messages" in fields:
            # Up to 0.61 this stands for a patch. It holds nothing new but the chat's context.
            self.hidden |= any(map(messages.is_marked, mappings(fields["messages"])[:1]))
            self.records_calls_at_once = False
            self.context.stop_copying()

    def _message(self, id: str, message: Json) -> None:
        kind, at = message.get("type"), self.time_of(message)
        if kind == "info" and id.startswith("import-"):
            self.imported_before = at or 0
        elif at and at < self.imported_before:
            return
        elif kind == "user":
            self._user(id, message, at)
        elif kind == "gemini":
            self._gemini(id, message, at)
        elif turn := self.open.get(_KEY):
            self._notice(turn, message, at)

    # How turns begin.

    def _user(self, id: str, message: Json, at: int | None) -> None:
        user, turn = UserMessage(message), self.open.get(_KEY)
        self._close_calls(user.results, at)
        if user.sent.startswith(messages.SESSION_CONTEXT):
            self._session_context(id, message, at)
        elif self.context.is_copying(at):
            if not (user.is_aside or user.goes_on):
                self.context.add_copy(id, fingerprint(user.sent))
        elif user.sent.startswith(messages.SNAPSHOT) and not self.part:
            self.context.start_copying(at)
        elif user.results and id.endswith("_response"):
            self._give_up()  # A resumed Gemini makes up results for the calls that it was killed in.
        elif user.results and (turn is None or turn.status != "open"):
            return  # Gemini closes the calls of a turn that was cut off, before it starts the next.
        elif user.is_aside:
            return
        elif self._is_within_turn(user):
            if turn := self._working(at):
                turn.spoke_last = False
                if user.is_steering:
                    turn.ask(user.typed)
        else:
            self.held[_PROMPT], self.typed = Held(user.typed, at), fingerprint(user.typed)
            self.pending = {"id": id, "at": at, "mark": fingerprint(user.sent), "trigger": user.trigger}

    def _session_context(self, id: str, message: Json, at: int | None) -> None:
        self.hidden |= messages.is_marked(message)
        # It has one id in every chat, which is no UUID. Under another it is the first of a row of copies.
        if "-" in id:
            self.context.start_copying(at)
        else:
            self.records_calls_at_once = True

    def _is_within_turn(self, user: UserMessage) -> bool:
        if user.is_nudge and not self.last_run:
            return False  # A prompt may start like one.
        is_from_hook = user.is_shown_as_other_words and fingerprint(user.typed) == self.typed
        is_hint = user.is_steering and any(not turn.has_final_answer for turn in self.unfinished)
        # A sub-agent has one task.
        return user.goes_on or is_from_hook or is_hint or bool(self.part and self.last_run)

    def _settle_prompt(self, prompt: Json, following: Json) -> None:
        """A real prompt is followed by a note of its time. A summary is followed by copies, or by a patch."""
        self.pending, text = None, self._take_held(_PROMPT)
        is_copy = following.get("type") == "gemini" and not messages.is_response(following)
        if is_copy and "tokens" not in following:
            self.context.start_copying(prompt["at"])
        elif "$patch" not in following:
            self._cut_off()
            turn = self._begin(run_digest("gemini", prompt["id"]), prompt["at"], prompt["trigger"])
            turn.ask(text, self.typed)
            self.context.add_turn(prompt["id"], prompt["mark"])

    def _begin(self, id: str, at: int | None, trigger: str) -> GeminiTurn:
        turn = self.open[_KEY] = self._touched[_KEY] = GeminiTurn(_KEY, id, at)
        turn.trigger, self.last_run = trigger, id
        if self.part:
            turn.audience, turn.trigger = REPORTS, "subagent"
            # Older versions put a sub-agent's file among the chats, and do not say whom it serves.
            turn.parent_thread = None if self.part.startswith(SESSION) else self.thread
        return turn

    # What happens within a turn.

    def _working(self, at: int | None, *, same_message: bool = False) -> GeminiTurn | None:
        """The turn that has just shown life. What follows one that is over is its continuation."""
        turn = self.open.get(_KEY)
        if turn is None or not self._goes_on(turn, at, same_message=same_message):
            if not self.last_run:
                return None
            turn = self._begin(run_digest("gemini", f"{self.last_run}+"), at, "continuation")
            self.context.add_turn("", -1)
        turn.is_given_up = False
        return turn

    def _gemini(self, id: str, message: Json, at: int | None) -> None:
        self.model = label(message.get("model")) or self.model
        request = messages.request(message, self.model, at)
        if not messages.is_response(message):
            self.context.is_copying(at)
            # An empty response is recorded as if Gemini had made it up, but for its tokens.
            if request and (turn := self._working(at)):
                turn.requests.append(request)
                turn.spoke_last, turn.is_given_up = False, not messages.spoken(message)
            return
        self.context.stop_copying()
        calls = mappings(message.get("toolCalls"))
        # An earlier response is written again only for its calls. Without any, it is the clock that is early.
        is_new = id != self.response and (not calls or (at or 0) >= self.responded_at)
        if sink := self._respond(id, message, at) if is_new else self._amend(id, calls, at):
            sink.requests += [request] if request else []
            sink.steps += [step for call in calls for step in tools.call_steps(call, self.folder, at)]
        if sink and id == self.response:
            self.calls_under_way = [label(call.get("id")) for call in calls if not tools.is_over(call)]
            if isinstance(sink, GeminiTurn):
                self._follow_calls(sink, calls)

    def _respond(self, id: str, message: Json, at: int | None) -> GeminiTurn | None:
        self.response, self.responded_at = id, at or 0
        # A first prompt that was taken for one of Gemini's asides has been answered all the same.
        self.last_run = self.last_run or run_digest("gemini", id)
        if turn := self._working(at):
            for number, thought in enumerate(messages.thoughts(message)):
                turn.steps.append({"type": "thought", "id": f"{id} {number}", "text": thought})
            text = messages.spoken(message)
            if text.strip():
                turn.steps.append({"type": "message", "id": id, "text": text})
                turn.say(text)
            turn.spoke_last, turn.last_reply = bool(text.strip()), id
        return turn

    def _amend(self, id: str, calls: list[Json], at: int | None) -> Draft | None:
        """Where the rest of a response goes that has been written before. Its calls may outlast its turn."""
        turn = self.open.get(_KEY)
        if turn and calls and id == turn.last_reply:
            return self._working(at, same_message=True)
        return self._addendum(self.last_run) if self.last_run else None

    def _close_calls(self, results: list[Json], at: int | None) -> None:
        """A call that was refused over ACP, or cut off, gets its result only in what is sent to the model."""
        turn = self.open.get(_KEY)
        for result in results:
            if result.get("id") in self.calls_under_way:
                self.calls_under_way.remove(result["id"])
                sink = self._working(None) if turn and turn.status == "open" else None
                (sink or self._addendum(self.last_run)).steps.append(tools.result_step(result, at))

    def _follow_calls(self, turn: GeminiTurn, calls: list[Json]) -> None:
        if calls:
            turn.spoke_last = False
            self.records_calls_at_once |= bool(self.calls_under_way)
            turn.active_at = max(turn.active_at, *(self.time_of(call) or 0 for call in calls))
        if self.part and (report := tools.report(calls)) is not None:
            turn.say(report)
            self._close(turn, "completed")
        elif turn.spoke_last and turn.last_reply in self.stops:
            self._guess(turn, gone=False, by_silence=True)

    # How turns end.

    def _notice(self, turn: GeminiTurn, message: Json, at: int | None) -> None:
        """What the terminal UI has shown the person."""
        if messages.is_cancellation(message) and not (turn.has_final_answer and self.records_calls_at_once):
            turn.stop_reason = "cancelled"
            self._close(turn, "interrupted", at)
        elif messages.is_model_error(message) and not turn.has_final_answer:
            turn.error = string(message.get("content"))
            self._close(turn, "failed", at)

    def _cut_off(self) -> None:
        if turn := self.open.get(_KEY):
            self._close(turn, "completed" if turn.has_final_answer else "interrupted")

    def _patch(self, patch: Json) -> None:
        """It edits what the model is sent. That changes no history, but it shows a turn to be taken back."""
        self.hidden |= any(map(messages.is_marked, mappings(patch.get("updates"))[:1]))
        self.records_calls_at_once = True
        if self.context.copies is not None:
            self.context.stop_copying()
        elif self.context.last_prompt in strings(patch.get("removeIds")):
            self._give_up()

    def _rewind(self, id: str) -> None:
        """The person has gone back to an earlier prompt, or Gemini has taken back a request that failed."""
        self.context.stop_copying()
        turn = self.open.get(_KEY)
        is_under_way = turn is not None and not turn.has_final_answer
        if not self.context.has(id) or (is_under_way and id == self.context.last_prompt):
            self._give_up()
        else:
            self._cut_off()
            self._ended.append(Retraction(self.context.rewind(id), None))

    def _give_up(self) -> None:
        """A failure and a cancellation look alike here. The terminal UI says which it was a moment later."""
        if turn := self.open.get(_KEY):
            turn.is_given_up = not turn.has_final_answer

    def _report_end(self, turn: OpenTurn, status: str, at: int | None) -> None:
        if status == "completed":
            self.context.complete(turn.id)
        super()._report_end(turn, status, at)

    def reach_end(self) -> None:
        for turn in self.unfinished:
            if turn.has_final_answer and turn.last_reply in self.stops:
                self._close(turn, "completed")

    def conclude(self, host_state: str, is_quiet: bool, written_at: int, now: int) -> None:
        turn = self.open.get(_KEY)
        if turn is None or not self._needs_only_quiet(turn):
            super().conclude(host_state, is_quiet, written_at, now)
        elif is_quiet and turn.status == "open":
            self._guess(turn, gone=False, by_silence=True)

    def _silence_ends(self, turn: OpenTurn, written_at: int) -> int:
        if self._needs_only_quiet(self.open[turn.key]):
            return min(turn.active_at, written_at) + _QUIET_MS
        return super()._silence_ends(turn, written_at)

    def _needs_only_quiet(self, turn: GeminiTurn) -> bool:
        # A sub-agent that has only spoken is told to go on.
        return turn.is_given_up or (turn.has_final_answer and self.records_calls_at_once and not self.part)
