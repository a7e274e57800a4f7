"""Turns out of a Codex rollout, in either history mode. A rollout has one open turn at most."""

from __future__ import annotations

from ..model.clock import from_iso
from ..model.turn import FOLLOW, REPORTS, WIRE, Request, Retraction, Revert, Turn, run_id
from . import codex_tools as tools
from .fields import (
    content_parts,
    content_text,
    count,
    has_counts,
    label,
    mapping,
    string,
    strings,
    version_numbers,
)
from .parser import REMEMBERED_TURNS, Parser

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..model.turn import Json

_TURN = "turn"
_VERSION_SEEN_WITH_USAGE_RECORDS = [0, 177]
# The runs that fire no Stop, by trigger.
_AUDIENCES = {"review": FOLLOW, "compaction": REPORTS, "shell": REPORTS}


class CodexParser(Parser):
    """`successor` says that the file continues an earlier file of its thread, as after a revert."""

    def __init__(self, thread: str, saved: Json | None, *, successor: bool) -> None:
        super().__init__(thread, saved)
        self._successor = successor

    def feed(self, record: Json) -> None:
        kind, payload = record.get("type"), mapping(record.get("payload"))
        if kind == "session_meta":
            if "cwd" not in self.memory:
                self._meta(payload)
        elif self.memory.get("start") and count(record.get("ordinal")) < self.memory["start"]:
            return  # A sub-agent's file starts with a copy of its parent's history.
        elif kind == "event_msg":
            self._event(payload, record)
        elif kind == "response_item":
            self._response_item(payload)
        elif kind == "token_usage_record":
            self.memory["recorded"] = True
            self._usage(payload, record)
        elif kind == "turn_context":
            self.memory["model"] = label(payload.get("model"))
            self.memory["cwd"] = label(payload.get("cwd")) or self.memory.get("cwd", "")

    def _meta(self, meta: Json) -> None:
        side = None
        if "subagent" in mapping(meta.get("source")) or meta.get("thread_source") == "subagent":
            side = "subagent"
        elif meta.get("attached_thread") is True or meta.get("thread_source") == "tui_side_chat":
            side = "side_chat"
        base = mapping(meta.get("history_base"))
        self.memory.update(
            cwd=label(meta.get("cwd")),
            side=side,
            branch=label(mapping(meta.get("git")).get("branch")) or None,
            start=count(meta.get("subagent_history_start_ordinal")),
            paginated=meta.get("history_mode") == "paginated",
            recorded=version_numbers(meta.get("cli_version")) >= _VERSION_SEEN_WITH_USAGE_RECORDS,
            # Only a legacy fork copies turns; a paginated one points at them.
            copied_from=None if base or self._successor else label(meta.get("forked_from_id")) or None,
        )
        self.base = self.memory["copied_from"]
        if self._successor:
            self._changes.append(Revert(count(base.get("end_ordinal_exclusive"))))

    def _event(self, event: Json, record: Json) -> None:
        kind = event.get("type")
        if kind == "item_completed":
            self._item(mapping(event.get("item")), event, record)
        elif kind == "token_count":
            self._token_count(mapping(event.get("info")), record)
        elif kind in ("task_started", "turn_started"):
            self._start(event, record)
        elif kind in ("task_complete", "turn_complete"):
            self._complete(event, record)
        elif kind == "turn_aborted" and self._is_open(event):
            self.open[_TURN].stop_reason = label(event.get("reason")) or None
            self._finish("interrupted", _time(record))
        elif kind == "user_message":
            images = strings(event.get("images")) + strings(event.get("local_images"))
            self._ask("\n".join([string(event.get("message")), *["[image]"] * len(images)]), record)
        elif kind == "agent_message":
            self._say(string(event.get("message")))
        elif kind == "agent_reasoning":
            self._note("thought", string(event.get("text")))
        elif kind == "thread_settings_applied":
            tier = label(mapping(event.get("thread_settings")).get("service_tier"))
            self.memory["tier"] = "" if tier in ("default", "auto") else tier
        elif kind == "thread_rolled_back":
            self._roll_back(count(event.get("num_turns")), record)
        elif kind == "error" and _TURN in self.open:
            self.open[_TURN].error = string(event.get("message"))
        else:
            self._item(event, event, record)

    def _item(self, item: Json, event: Json, record: Json) -> None:
        kind = item.get("type")
        if kind == "UserMessage":
            self._ask(content_text(item.get("content")), record)
        elif kind == "AgentMessage":
            if self._is_open(event):
                self._say("".join(content_parts(item.get("content"))))
        elif kind == "Reasoning":
            self._note("thought", "\n".join(strings(item.get("summary_text"))))
        elif kind in ("EnteredReviewMode", "entered_review_mode"):
            self.memory["review"] = label(event.get("turn_id")) or True
        elif kind in ("ContextCompaction", "context_compacted"):
            if _TURN in self.open:
                self.open[_TURN].notes["compacted"] = True
        elif (call := tools.item_event(item, self.memory.get("cwd", ""))) and (turn := self._sink(event)):
            turn.events.append(call)
            if call["id"] in turn.notes.get("calls", ()):
                turn.notes["calls"].remove(call["id"])
            if item.get("source") == "user_shell" and not turn.inputs and not turn.answer:
                turn.trigger = "shell"
                turn.ask("!" + tools.command_line(item))

    def _response_item(self, item: Json) -> None:
        kind = item.get("type")
        if _TURN not in self.open:
            return
        # The calls whose result is still to come. An item says more than the model's copy does.
        calls, id = self.open[_TURN].notes["calls"], label(item.get("call_id"))
        if kind in ("function_call", "custom_tool_call"):
            turn = self._active()
            scripted = kind == "custom_tool_call" and item.get("name") == "exec"
            if scripted:
                turn.events += tools.script_events(item)
            if not (scripted and self.memory.get("paginated")):
                turn.events += tools.call_events(item, self.memory.get("cwd", ""))
                calls[:] = [*calls[-63:], id]
        elif kind in ("function_call_output", "custom_tool_call_output") and id in calls:
            calls.remove(id)
            self._active().events.append(tools.output_event(item))

    def _start(self, event: Json, record: Json) -> None:
        attribution = mapping(event.get("turn_attribution"))
        review = self.memory.pop("review", None)
        # A review starts under its sub-agent's turn id, and completes under its own.
        id = label(review) or label(event.get("turn_id"))
        before = self.open.get(_TURN)
        inputs: list[str] = []
        if before and before.notes["early"] and before.notes["unanswered"]:
            # This file puts a prompt before the start of its turn.
            kept = len(before.inputs) - before.notes["unanswered"]
            inputs, before.inputs = before.inputs[kept:], before.inputs[:kept]
        if before:
            self._finish("interrupted", _time(record))
        turn = self._begin(id, record)
        turn.notes.update(started=True, early=bool(inputs))
        for text in inputs:
            turn.ask(text)
        if review and not self.memory.get("side"):
            turn.trigger = "review"
        elif attribution.get("turn_trigger") == "goal":
            turn.trigger = "goal"
        root = label(event.get("root_turn_id"))
        spawner = label(attribution.get("parent_turn_id")) or root
        if self.memory.get("side") == "subagent" and spawner not in ("", id):
            turn.spawner, turn.root = run_id("codex", spawner), run_id("codex", root or spawner)

    def _begin(self, id: str, record: Json) -> Turn:
        key = id or f"{self.thread}#{self.memory.get('turns', 0)}"
        turn = self.open[_TURN] = Turn(run_id("codex", key), _time(record))
        turn.branch, turn.ordinal = self.memory.get("branch"), count(record.get("ordinal"))
        turn.notes = {"id": id, "started": False, "early": True, "unanswered": 0, "calls": [], "events": 0}
        if side := self.memory.get("side"):
            turn.audience, turn.trigger = REPORTS, side
        return turn

    def _ask(self, text: str, record: Json) -> None:
        turn = self.open.get(_TURN)
        if turn and not turn.notes["started"] and turn.notes.get("active"):
            # The oldest rollouts mark neither the start of a turn nor its end.
            self._finish("completed" if turn.answer else "interrupted", _time(record))
        turn = self.open.get(_TURN) or self._begin("", record)
        turn.ask(text)
        turn.notes["unanswered"] += 1
        if turn.notes["started"] and not turn.notes["early"] and not self.memory.get("copied_from"):
            self._touch(_TURN)

    def _say(self, text: str) -> None:
        if _TURN in self.open and text.strip():
            self._note("message", text)
            self.open[_TURN].say(text)
            self.open[_TURN].error = None

    def _note(self, kind: str, text: str) -> None:
        if _TURN in self.open and text:
            turn = self._active()
            turn.notes["events"] += 1
            turn.events.append({"type": kind, "id": str(turn.notes["events"]), "text": text})

    def _usage(self, payload: Json, record: Json) -> None:
        turn = self._sink(payload)
        if turn is None:
            return
        origin = label(payload.get("thread_id"))
        if self.memory.get("copied_from") and origin not in ("", self.thread):
            turn.origin = origin
        usage = mapping(payload.get("usage"))
        if not has_counts(usage):
            return
        read, written = count(usage.get("cached_input_tokens")), count(usage.get("cache_write_input_tokens"))
        request = Request(
            f"{turn.id[:32]}:{label(payload.get('response_id')) or label(record.get('timestamp'))}",
            label(payload.get("model")) or self.memory.get("model", ""),
            _time(record),
            input=max(count(usage.get("input_tokens")) - read - written, 0),
            output=count(usage.get("output_tokens")),
            cache_read=read,
            cache_write=written,
            reasoning=count(usage.get("reasoning_output_tokens")),
            tier=self.memory.get("tier", ""),
        )
        turn.requests.append(request)

    def _token_count(self, info: Json, record: Json) -> None:
        """Before usage records existed. The event repeats, so it counts only when the total advances."""
        if self.memory.get("recorded") or not info:
            return
        total = count(mapping(info.get("total_token_usage")).get("total_tokens"))
        if total > self.memory.get("total", 0):
            self._usage({"response_id": str(total), "usage": info.get("last_token_usage")}, record)
        self.memory["total"] = total

    def _complete(self, event: Json, record: Json) -> None:
        if not self._is_open(event) and not (_TURN in self.open and self.open[_TURN].trigger == "review"):
            return
        turn = self.open[_TURN]
        if not turn.answer:
            self._say(string(event.get("last_agent_message")))
        if event.get("error"):
            turn.error = string(mapping(event["error"]).get("message")) or string(event["error"]) or "error"
        elif event.get("last_agent_message"):
            turn.error = None
        self._finish("completed" if turn.error is None else "failed", _time(record))

    def _finish(self, status: str, at: int | None) -> None:
        turn = self.open[_TURN]
        silent = not turn.inputs and not turn.answer and turn.trigger in ("user", "goal")
        if silent and turn.notes.get("compacted"):
            turn.trigger = "compaction"
        elif silent and not turn.notes.get("active") and status != "failed":
            self._drop(_TURN)
            return
        turn.audience = min(turn.audience, _AUDIENCES.get(turn.trigger, WIRE))
        if silent and status == "completed" and turn.trigger == "user":
            turn.audience = REPORTS
        self.memory["turns"] = self.memory.get("turns", 0) + 1
        if turn.inputs and not self.memory.get("paginated"):
            self.memory["ended"] = [*self.memory.get("ended", [])[1 - REMEMBERED_TURNS :], turn.id]
        self._end(_TURN, status, at)

    def _roll_back(self, turns: int, record: Json) -> None:
        if _TURN in self.open:
            self._finish("interrupted", _time(record))
        ended = self.memory.get("ended", [])
        kept = max(len(ended) - turns, 0)
        self._changes.append(Retraction(ended[kept:]))
        self.memory["ended"] = ended[:kept]

    def _is_open(self, event: Json) -> bool:
        """Whether the event is of the open turn. An event or a turn with no id matches any."""
        turn, id = self.open.get(_TURN), label(event.get("turn_id"))
        return turn is not None and (not id or turn.notes["id"] in ("", id))

    def _active(self) -> Turn:
        turn = self._touch(_TURN)
        turn.notes.update(active=True, unanswered=0)
        return turn

    def _sink(self, event: Json) -> Turn | None:
        """Where an event's tool call or usage goes. A background command can outlive its turn."""
        if self._is_open(event):
            return self._active()
        id = label(event.get("turn_id"))
        return self._addendum(run_id("codex", id)) if id else None


def _time(record: Json) -> int | None:
    return from_iso(record.get("timestamp"))
