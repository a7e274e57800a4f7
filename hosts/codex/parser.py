"""Turns out of a Codex rollout, in either history mode. A rollout has one open turn at most."""

from ...model.draft import FOLLOW, PARTLY_METERED, REPORTS, WIRE, Draft, Retraction, Revert, run_digest
from ...model.text import fingerprint
from ..fields import (
    absolute_path,
    command_line,
    content_parts,
    count,
    epoch_ms,
    label,
    mapping,
    string,
    strings,
)
from ..parser import REMEMBERED_TURNS, Held, OpenTurn, Parser
from ..protocol import HIDDEN_MARK
from . import prompts, tools
from .calls import CALLS, OUTPUTS, Calls
from .turn import KEY, CodexTurn, Header
from .usage import Meter
lazy from ...model.saved import Json
lazy from .edits import recorded_edits
lazy from .format_1 import load

# The runs that fire no Stop, by trigger.
_AUDIENCES = {"review": FOLLOW, "compaction": REPORTS, "shell": REPORTS}
_IMPORTED = "external-import-turn-"
# A fork writes its copy of the history at once.
_COPYING_MS = 1000
_PROMPT, _ERROR = "prompt", "error"


def run_id_of(turn_id: str) -> str | None:
    """The run of a turn that Codex names, unless the name is one that other threads have too."""
    # Codex makes these up, as when it migrates a rollout that has no ids.
    is_made_up = turn_id.removeprefix("rollout-").removeprefix("auto-compact-").isdecimal()
    return None if not turn_id or is_made_up else run_digest("codex", turn_id)


class CodexParser(Parser):
    SAVED = (
        *Parser.SAVED,
        *("header", "meter", "calls", "cwd", "turns", "unanswered", "ended", "last_run", "review"),
        *("is_skipping", "prompts_come_first", "lacks_start", "presumed_turn", "had_usage_records"),
    )
    TURN = CodexTurn
    open: dict[str, CodexTurn]

    def __init__(self, thread: str, part: str) -> None:
        super().__init__(thread, part)
        self.header, self.meter, self.calls = Header(), Meter(), Calls(self.held)
        self.cwd = ""
        # These number the turns that have no id: those so far, and the prompts since that got no reply at
        # all.
        self.turns = self.unanswered = 0
        # The runs that a rollback can undo, and the one that ended last.
        self.ended: list[str] = []
        self.last_run = ""
        # Set from the start of a review until its turn begins: its id, or "?".
        self.review = ""
        # Whether the records are a copy of another thread's, up to the start of the next turn.
        self.is_skipping = False
        # Whether this file puts each prompt before the start of its turn.
        self.prompts_come_first = False
        self.lacks_start = False
        # The id, or "?", of a turn that was only taken to be complete. What follows it is a continuation.
        self.presumed_turn = ""
        # Of the turn that ended last, for the requests that are noted after its end.
        self.had_usage_records = False

    def load_older(self, saved: Json, revision: int) -> None:
        load(self, saved)

    def feed(self, record: Json) -> None:
        kind, payload, header = record.get("type"), mapping(record.get("payload")), self.header
        if kind == "session_meta":
            self._session_meta(payload, record)
        elif header.own_start and count(record.get("ordinal")) < header.own_start:
            return
        elif kind == "event_msg":
            self._event(payload, record)
        elif kind == "turn_context":
            self._turn_context(payload, record)
        elif self.is_skipping:
            return
        elif kind == "response_item":
            self._response_item(payload, record)
        elif kind == "token_usage_record":
            self._usage_record(payload, record)

    @property
    def unfinished(self) -> list[OpenTurn]:
        """A turn that has only been started has nothing to end yet, and its id must not be lost."""
        return [turn for turn in super().unfinished if turn.visible or _PROMPT in self.held]

    def _session_meta(self, meta: Json, record: Json) -> None:
        self.hidden |= meta.get("originator") == HIDDEN_MARK
        if not self.header.is_read and not self.turns:
            self.header.read(meta, self.time_of(record), is_successor=bool(self.part))
            self.cwd, self.version = label(meta.get("cwd")), label(meta.get("cli_version"))
            if self.part:
                base = mapping(meta.get("history_base"))
                self._ended.append(Revert(count(base.get("end_ordinal_exclusive")), self.time_of(record)))
        elif meta.get("id") != self.thread and self.header.role == "subagent" and not self.header.own_start:
            self.is_skipping = True  # Older versions do not say where the copy of the parent's history ends.

    def _turn_context(self, context: Json, record: Json) -> None:
        self.meter.model = label(context.get("model"))
        self.cwd = label(context.get("cwd")) or self.cwd
        turn, turn_id = self.open.get(KEY), label(context.get("turn_id"))
        if turn and turn.is_started and run_id_of(turn_id) and run_id_of(turn.turn_id):
            if turn_id != turn.turn_id and turn.trigger != "review" and turn.has_worked:
                # A damaged line has swallowed the end of one turn and the start of the next.
                self._start({"turn_id": turn_id}, record)
        if turn := self.open.get(KEY):
            turn.folder = absolute_path(self.cwd)

    def _event(self, event: Json, record: Json) -> None:
        kind = event.get("type")
        if kind == "token_count":
            self._token_count(mapping(event.get("info")), record)
        elif kind in ("task_started", "turn_started"):
            self._start(event, record)
        elif kind == "thread_settings_applied":
            tier = label(mapping(event.get("thread_settings")).get("service_tier"))
            self.meter.tier = "" if tier in ("default", "auto") else tier
        elif self.is_skipping:
            return
        elif kind == "item_completed":
            self._item(mapping(event.get("item")), event, record)
        elif kind in ("task_complete", "turn_complete"):
            self._complete(event, record)
        elif kind == "turn_aborted":
            if turn := self._named(event):
                turn.stop_reason = label(event.get("reason")) or None
                self._finish(turn, "interrupted", self.time_of(record))
        elif kind == "user_message":
            self._ask(prompts.typed_in_event(event), record)
        elif kind == "agent_message":
            self._say(string(event.get("message")), label(event.get("phase")), record)
        elif kind == "agent_reasoning":
            self._think(string(event.get("text")), record)
        elif kind == "thread_rolled_back":
            self._roll_back(count(event.get("num_turns")), self.time_of(record))
        elif kind == "error":
            if KEY in self.open:
                self.held[_ERROR] = Held(string(event.get("message")), self.time_of(record))
        else:
            self._item(event, event, record)

    def _item(self, item: Json, event: Json, record: Json) -> None:
        kind = item.get("type")
        if kind == "UserMessage":
            self._ask(prompts.typed_in_item(item), record)
        elif kind == "AgentMessage":
            if self._named(event) or KEY not in self.open:
                self._say("".join(content_parts(item.get("content"))), label(item.get("phase")), record)
        elif kind == "Plan":
            self._say(string(item.get("text")), "final_answer", record, is_plan=True)
        elif kind == "Reasoning":
            self._think("\n".join(strings(item.get("summary_text"))), record)
        elif kind in ("EnteredReviewMode", "entered_review_mode"):
            self.review = label(event.get("turn_id")) or "?"
        elif kind in ("ContextCompaction", "context_compacted"):
            if turn := self.open.get(KEY):
                turn.has_compacted = True
        elif step := tools.item_step(item, self.cwd):
            self._finished_call(step, item, event, record)

    # How turns begin.

    def _start(self, event: Json, record: Json) -> None:
        review, self.review = self.review, ""
        # A review starts under its sub-agent's turn id, and completes under its own.
        turn_id = review.strip("?") or label(event.get("turn_id"))
        is_inherited = self.is_skipping and self.header.role == "subagent" and _is_older(turn_id, self.thread)
        before = self.open.get(KEY)
        has_prompt = bool(before and not before.is_started and _PROMPT in self.held)
        if before and has_prompt:
            self._drop(before)
        elif before:
            self._cut_off(self.time_of(record))
        # Codex's import of another host's threads makes no new turns.
        self.is_skipping = is_inherited or turn_id.startswith(_IMPORTED)
        if self.is_skipping:
            return
        turn = self._begin(turn_id, record)
        turn.is_started, self.prompts_come_first = True, has_prompt
        if before and has_prompt:
            turn.prompt.fingerprint, turn.trigger = before.prompt.fingerprint, before.trigger
            self._show(turn)
        attribution = mapping(event.get("turn_attribution"))
        turn.is_current_format = turn.has_usage_records = bool(attribution)
        if review and not self.header.role:
            turn.trigger = "review"
        elif attribution.get("turn_trigger") == "goal":
            turn.trigger = "goal"
        parent = label(attribution.get("parent_turn_id")) or label(event.get("root_turn_id"))
        if self.header.role == "subagent" and parent != turn_id:
            turn.parent_alias = run_id_of(parent)

    def _begin(self, turn_id: str, record: Json) -> CodexTurn:
        header, at = self.header, self.time_of(record)
        self.lacks_start |= not header.is_read
        turn = self.open[KEY] = CodexTurn(KEY, "", at)
        if header.copied_from and not header.role:
            just_made = bool(at) and not run_id_of(turn_id) and (at or 0) - header.created_at < _COPYING_MS
            turn.origin = header.copied_from if just_made or _is_older(turn_id, self.thread) else None
        # Once the file has lost its start, its turns' places say nothing.
        place = f"@{at}" if self.lacks_start else f"#{self.turns}"
        turn.id = turn.alias = run_id_of(turn_id) or run_digest(
            "codex", f"{turn.origin or self.thread}{place}"
        )
        if turn_id and not run_id_of(turn_id):
            turn.former_id = run_digest("codex", turn_id)
        turn.turn_id, turn.branch, turn.ordinal = turn_id, header.branch, count(record.get("ordinal"))
        turn.follows_gap = self.lacks_start and not self.last_run
        if header.role:
            turn.audience, turn.trigger, turn.parent_thread = REPORTS, header.role, header.parent
        self.base = header.parent or header.copied_from
        self.presumed_turn = ""
        self.calls.begin_turn()
        self.held.pop(_ERROR, None)
        return turn

    def _ask(self, text: str, record: Json) -> None:
        turn, at = self.open.get(KEY), self.time_of(record)
        mark = fingerprint(text)
        if turn and turn.is_started and not self.prompts_come_first and self._goes_on(turn, at):
            # A legacy review notes its prompt twice.
            if mark != turn.last_input or turn.trigger != "review":
                self._take_input(turn, text)
            turn.last_input, turn.spoke_last, turn.visible = mark, False, True
            return
        self._cut_off(at)
        # The start of its turn, which has the id, may yet follow.
        turn = self._begin("", record)
        turn.prompt.fingerprint, self.held[_PROMPT] = mark, Held(text, at)
        turn.former_id = _unanswered_id(turn.id, self.unanswered + 1)
        turn.trigger = prompts.trigger_of(text) if turn.trigger == "user" else turn.trigger

    def _take_input(self, turn: CodexTurn, text: str) -> None:
        if not turn.prompt and turn.trigger == "user":
            turn.trigger = prompts.trigger_of(text)
        turn.ask(text)

    def _show(self, turn: CodexTurn) -> None:
        if _PROMPT in self.held:
            turn.ask(self._take_held(_PROMPT), turn.prompt.fingerprint)
        turn.visible = True
        self._touched[KEY] = turn

    # What happens within a turn.

    def _named(self, event: Json) -> CodexTurn | None:
        """The open turn, if the event is of it. An event or a turn with no id matches any."""
        turn, turn_id = self.open.get(KEY), label(event.get("turn_id"))
        return turn if turn and (not turn_id or turn.turn_id in ("", turn_id)) else None

    def _working(self, record: Json, *, calls_tool: bool = False) -> CodexTurn | None:
        """The turn in which the model has just spoken or called a tool."""
        turn, at = self.open.get(KEY), self.time_of(record)
        # A call is of the same response as the words just before it, unless those were marked as final.
        same_message = calls_tool and turn is not None and turn.phase != "final_answer"
        if turn is None or not self._goes_on(turn, at, same_message=same_message):
            if not self.presumed_turn:
                return None
            turn = self._continuation(record)
        if not turn.has_worked:
            turn.has_worked = True
            if self.unanswered and turn.id == self.last_run:
                # It was taken to have no answer. It keeps that id, but takes its place in the count.
                self.turns, self.unanswered = self.turns + 1, 0
            self._show(turn)
        return turn

    def _continuation(self, record: Json) -> CodexTurn:
        """A turn that was taken to be complete goes on."""
        turn_id = self.presumed_turn.strip("?")
        turn = self._begin(turn_id, record)
        turn.id = turn.alias = run_digest("codex", f"{self.last_run}+")
        turn.former_id, turn.is_started, turn.trigger = None, bool(turn_id), "continuation"
        turn.has_usage_records = self.had_usage_records
        return turn

    def _say(self, text: str, phase: str, record: Json, *, is_plan: bool = False) -> None:
        if text.strip() and (turn := self._working(record)):
            self._note(turn, "message", text)
            # In plan mode the plan is the answer, whatever is said around it.
            if is_plan or not (turn.answer_is_plan and turn.spoke_last):
                turn.say(text)
                turn.answer_is_plan, turn.phase = is_plan, phase
            turn.spoke_last, turn.last_reply = True, f"{turn.alias[:16]}:{turn.notes}"
            self.held.pop(_ERROR, None)
            if turn.last_reply in self.stops:
                self._guess(turn, gone=False, by_silence=False)

    def _think(self, text: str, record: Json) -> None:
        turn = self.open.get(KEY)
        # Thinking alone neither reopens a turn nor continues one.
        if text and turn and turn.status != "completed" and (turn := self._working(record)):
            self._note(turn, "thought", text)

    def _note(self, turn: CodexTurn, kind: str, text: str) -> None:
        turn.notes += 1
        turn.steps.append({"type": kind, "id": str(turn.notes), "text": text})

    def _response_item(self, item: Json, record: Json) -> None:
        kind = item.get("type")
        if kind in CALLS and (turn := self._working(record, calls_tool=True)):
            at = turn.active_at
            turn.steps += self.calls.call(item, self.cwd, at, has_items=self.header.is_paginated)
            turn.spoke_last = False
        elif kind in OUTPUTS:
            turn = self.open.get(KEY)
            for run, step in self.calls.output(
                item, turn.id if turn else self.last_run, self.time_of(record)
            ):
                is_current = turn and run == turn.id and turn.status != "completed"
                sink = self._working(record) if is_current else None
                (sink or self._addendum(run)).steps.append(step)
                self._follow_checkout(step, sink)
        elif kind == "agent_message" and (turn := self.open.get(KEY)) and turn.trigger == "subagent":
            # Another agent's message. The first is a sub-agent's task, where no prompt is.
            if not turn.prompt and not turn.has_worked:
                turn.ask("\n".join(content_parts(item.get("content"))))
                self._show(turn)

    def _finished_call(self, step: Json, item: Json, event: Json, record: Json) -> None:
        is_legacy_command = item.get("type") == "exec_command_end"
        if is_legacy_command and item.get("source") == "unified_exec_interaction":
            return
        step["started_at"] = epoch_ms(event.get("started_at_ms"))
        step["completed_at"] = at = epoch_ms(event.get("completed_at_ms")) or self.time_of(record)
        self.calls.expect_checkout(step, label(item.get("cwd")).removeprefix("file://"), self.cwd)
        is_terse = is_legacy_command or item.get("type") == "CollabAgentToolCall"
        steps = self.calls.item(step, is_terse=is_terse)
        sink = self._sink(event, record)
        if sink is None:
            return
        sink.steps += steps
        if step["name"] == "apply_patch":
            sink.steps += recorded_edits(step, self.cwd, at)
        self._follow_checkout(step, sink)
        if item.get("source") == "user_shell" and not sink.prompt and not sink.answer:
            sink.trigger = "shell"
            sink.ask("!" + command_line(item))

    def _follow_checkout(self, result: Json, run: Draft | None) -> None:
        """A rollout names only the branch on which its thread began."""
        if branch := self.calls.checkouts.branch_after(result):
            self.header.branch = branch
            if run:
                run.branch = branch

    def _sink(self, event: Json, record: Json) -> Draft | None:
        """Where a finished call or a request goes. A background command can outlive its turn."""
        turn = self._named(event)
        if turn and turn.status != "completed":
            return self._working(record)
        run = turn.id if turn else run_id_of(label(event.get("turn_id"))) or self.last_run
        return self._addendum(run) if run else None

    def _usage_record(self, payload: Json, record: Json) -> None:
        self.had_usage_records = True
        if turn := self._named(payload):
            turn.has_usage_records = True
            origin = label(payload.get("thread_id"))
            if self.header.copied_from and origin:
                turn.origin = None if origin == self.thread else origin
        request = self.meter.recorded(payload, self.time_of(record))
        if (sink := self._sink(payload, record)) and request:
            request.key = f"{sink.alias[:32]}:{request.key}"
            sink.requests.append(request)

    def _token_count(self, info: Json, record: Json) -> None:
        turn = self.open.get(KEY)
        request, is_understated = self.meter.counted(info, self.time_of(record))
        is_recorded = turn.has_usage_records if turn else self.had_usage_records
        if request and not (is_recorded or self.is_skipping) and (sink := self._sink({}, record)):
            request.key = f"{sink.alias[:32]}:{request.key}"
            sink.requests.append(request)
            sink.metered = PARTLY_METERED if is_understated else sink.metered

    # How turns end.

    def _complete(self, event: Json, record: Json) -> None:
        turn = self.open.get(KEY)
        if turn is None or not (self._named(event) or turn.trigger == "review"):
            self.presumed_turn = ""
            return
        last_words, error = string(event.get("last_agent_message")), event.get("error")
        if not turn.answer:
            self._say(last_words, "final_answer", record)
        if error:
            turn.error = string(mapping(error).get("message")) or string(error) or "error"
        elif not last_words and _ERROR in self.held:
            turn.error = self._take_held(_ERROR) or "error"
        elif (turn.prompt or _PROMPT in self.held) and not (turn.has_worked or turn.is_current_format):
            # Older versions keep no record of the error.
            turn.error = None if turn.has_compacted else "the model gave no answer"
        self._finish(turn, "completed" if turn.error is None else "failed", self.time_of(record))

    def _cut_off(self, at: int | None) -> None:
        """What follows the open turn shows that it is over. In the oldest rollouts nothing else does."""
        if turn := self.open.get(KEY):
            is_whole = turn.has_final_answer
            self._finish(
                turn,
                "completed" if is_whole else "interrupted",
                None if is_whole else turn.completed_at or at,
            )

    def _finish(self, turn: CodexTurn, status: str, at: int | None) -> None:
        """End the turn by a record."""
        turn.active_at = max(turn.active_at, at or 0)
        self._close(turn, status, at)
        self.presumed_turn = ""

    def _prepare_to_end(self, turn: CodexTurn) -> bool:
        has_ended_before = turn.id == self.last_run
        is_unanswered = _PROMPT in self.held and not turn.is_started and not turn.stop_reason
        self._show(turn)
        is_silent = not turn.prompt and not turn.answer and turn.trigger in ("user", "goal")
        if is_silent and turn.has_compacted:
            turn.trigger = "compaction"
        elif is_silent and not turn.has_worked and turn.error is None:
            self._drop(turn)
            return False
        turn.audience = min(turn.audience, _AUDIENCES.get(turn.trigger, WIRE))
        if is_unanswered:
            # It takes no place in the count, so that the later turns keep the ids that they have always had.
            self.unanswered += 1
            turn.id = _unanswered_id(turn.id, self.unanswered)
        elif not has_ended_before and turn.trigger != "continuation":
            self.turns, self.unanswered = self.turns + 1, 0
        if turn.prompt and not has_ended_before and not self.header.is_paginated:
            self.ended = [*self.ended[1 - REMEMBERED_TURNS :], turn.id]
        self.last_run, self.had_usage_records = turn.id, turn.has_usage_records
        self.presumed_turn = (turn.turn_id or "?") if turn.has_final_answer else ""
        return True

    def _report_end(self, turn: CodexTurn, status: str, at: int | None) -> None:
        if status == "completed" and turn.trigger == "user" and not turn.prompt and not turn.answer:
            turn.audience = REPORTS
        super()._report_end(turn, status, at)

    def _roll_back(self, turns: int, at: int | None) -> None:
        self._cut_off(at)
        kept = max(len(self.ended) - turns, 0)
        self._ended.append(Retraction(self.ended[kept:], at))
        self.ended = self.ended[:kept]


def _unanswered_id(id: str, number: int) -> str:
    return run_digest("codex", f"{id}?{number}")


def _is_older(turn_id: str, thread: str) -> bool:
    """Whether a turn began before its thread did, and so is a copy.

    Both ids are UUIDv7, which sort by time.
    """
    are_v7 = all(len(id) == 36 and id[14] == "7" for id in (turn_id, thread))
    return are_v7 and turn_id[:13] < thread[:13]
