"""Turns out of a Claude Code transcript.

An open turn's `phase` note is one of:

    tentative  a slash command, shell line or hook feedback that no reply has made a turn yet
    asked      a prompt with no reply yet
    working    the model has replied, and is not done
    answered   the model's last message ends the turn, unless a Stop hook objects
    blocked    a Stop hook has objected
"""

from __future__ import annotations

from ..model.clock import from_iso
from ..model.text import fingerprint
from ..model.turn import REPORTS, Retraction, Turn, run_id
from . import claude_rows as rows
from .claude_tree import Tree
from .fields import content_text, label, mapping, mappings, string
from .parser import Parser

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..model.turn import Json

QUIET_MS = 10 * 60 * 1000
_MAX_OPEN = 4
_RECENT_TURNS = 8
_ROOT = "root"


class ClaudeParser(Parser):
    """`bound` says that our hook runs in this thread; `stops` are the rows at which an old host stopped."""

    def __init__(self, thread: str, saved: Json | None, *, subagent: bool, bound: bool, stops: set[str]):
        super().__init__(thread, saved)
        self.subagent, self.bound, self.stops = subagent, bound, stops
        self._counted: object = None
        self._tree = Tree(self.memory)
        # The notes of the newest turns, open or not, by key.
        self._recent: dict[str, Json] = self.memory.setdefault("recent", {})
        self._recent.update({key: turn.notes for key, turn in self.open.items()})

    def feed(self, record: Json) -> None:
        kind = record.get("type")
        if kind == "queue-operation":
            if record.get("reason") == "absorbed_mid_turn":
                self._queued(self._tree.latest, "queue", record.get("commandUuid"), record.get("content"))
        elif kind == "cost-state":
            latest = self.open.get(self._tree.latest)
            if latest and latest.notes["phase"] == "answered" and not self.bound:
                self._presume_over(self._tree.latest)
        elif kind in ("user", "assistant", "system", "attachment") or "parentUuid" in record:
            self._row(kind, record)

    def settle(self, now: int) -> None:
        self.due = None
        for key, turn in list(self.open.items()):
            notes = turn.notes
            finished = notes["phase"] == "answered" and turn.stop_reason == "end_turn"
            due = None if self.bound or notes["at"] is None else notes["at"] + QUIET_MS
            if notes.get("reply") in self.stops:
                self._close(key, "completed")
            elif finished and ((turn.audience == REPORTS and turn.answer) or (due and due <= now)):
                self._presume_over(key)
            elif finished and due:
                self.due = min(due, self.due or due)

    def save(self) -> Json:
        self._tree.trim()
        return super().save()

    def stopped_turn(self, prompt_id: str, answer: str, *, repeated: bool) -> Json | None:
        """The notes of the turn that a Stop payload speaks of, once the rows hold its `answer`.

        `repeated` says that a Stop was blocked before, so the answer must follow that feedback.
        """
        newest = [notes for notes in self._recent.values() if not notes["side"]][::-1]
        prompt = prompt_id or (newest[0]["prompt"] if newest else "")
        expected = fingerprint(answer)
        for notes in newest:
            if prompt not in (notes["prompt"], notes["key"]) and (notes["named"] or notes is not newest[0]):
                continue
            if not answer:
                finished = notes["phase"] == "answered" and notes.get("reply")
                return notes if finished or rows.writes_summary(notes["version"]) else None
            said = [block for words, block in notes["said"] if words == expected]
            if any(said) if repeated else said:
                return notes
            if repeated:
                break
        return None

    def _row(self, kind: object, row: Json) -> None:
        own = label(row.get("uuid"))
        uuid = label(mapping(row.get("forkedFrom")).get("messageUuid")) or own
        tree = self._tree
        compacted = self.memory.get("compacted")
        if own in tree.owners or (compacted and rows.predates(row, compacted)):
            # Compaction appends old rows again. What descends from them belongs to the present.
            if own and compacted:
                tree.owners[own] = tree.latest
            return
        key = tree.owner(row.get("parentUuid") or row.get("logicalParentUuid"))
        if kind == "assistant":
            key = self._assistant(key, uuid, row)
        elif kind == "user":
            key = self._user(key, uuid, row)
        elif kind == "system":
            self._system(key, row)
        else:
            self._attachment(key, mapping(row.get("attachment")))
        if own:
            tree.owners[own] = key

    def _user(self, key: str, uuid: str, row: Json) -> str:
        content = mapping(row.get("message")).get("content")
        results = [block for block in mappings(content) if block.get("type") == "tool_result"]
        if results:
            if key in self.open:
                self.open[key].notes["calling"] = False
            if key:
                self._sink(key).events += map(rows.result_event, results)
            return key
        if row.get("isMeta") is True:
            text = content_text(content)
            if text.startswith("[Your previous response had no visible output") and key in self.open:
                # An empty reply leaves no row of its own.
                self._reply_to(key).notes["phase"] = "answered"
            if not text.startswith("Stop hook feedback:"):
                return key
            if key not in self.open:
                key = self._continue(key, uuid, row)
            self._block(key)
            return key
        kind, text = ("echo", "") if row.get("isCompactSummary") is True else rows.typed_input(content)
        if kind == "interrupt" and key in self.open:
            self._close(key, "interrupted", from_iso(row.get("timestamp")))
        return key if kind in ("echo", "interrupt") else self._prompt(key, uuid, row, kind, text)

    def _prompt(self, key: str, uuid: str, row: Json, kind: str, text: str) -> str:
        if uuid in self._tree.previous:
            return self._tree.latest
        if row.get("parentUuid", "") is None and row.get("isSidechain") is not True:
            key = self._tree.owner(_ROOT)
        prompt = label(row.get("turnPromptId")) or label(row.get("promptId"))
        earlier = self.open.get(key)
        if earlier and earlier.notes["phase"] == "asked" and earlier.notes["prompt"] == prompt:
            earlier.ask(text)
            return key
        new = self._begin(key, uuid, row, prompt)
        turn = self.open[new]
        turn.ask(text)
        if kind == "notification" or mapping(row.get("origin")).get("kind") == "task-notification":
            turn.trigger = "notification"
        if kind != "command":
            self._confirm(new)
        return new

    def _begin(self, follows: str, uuid: str, row: Json, prompt: str) -> str:
        """Open a tentative turn."""
        number = self.memory["turns"] = self.memory.get("turns", 0) + 1
        key = uuid or f"{self.thread}#{number}"
        side = self.subagent or row.get("isSidechain") is True
        earlier = self.open.get(follows)
        if earlier and earlier.notes["phase"] == "tentative":
            self._close(follows, "interrupted")
            follows = earlier.notes["follows"]
        turn = self.open[key] = Turn(_id(key, side), from_iso(row.get("timestamp")))
        branch = label(row.get("gitBranch"))
        turn.branch = branch if branch not in ("", "HEAD") else None
        alias = f"{self.thread}:{prompt}" if prompt else None
        if side:
            turn.audience, turn.trigger = REPORTS, "subagent"
            turn.spawner = turn.root = alias or ""
        elif alias:
            turn.alias = alias
        turn.notes = self._recent[key] = {
            "key": key,
            "phase": "tentative",
            "side": side,
            "prompt": prompt or key,
            "named": bool(prompt),
            "follows": follows,
            "anchor": label(row.get("parentUuid")) or (_ROOT if "parentUuid" in row else ""),
            "at": turn.started_at,
            "version": label(row.get("version")),
            "blocks": 0,
            "said": [],
            "queued": [],
        }
        self._note_origin(turn, row)
        if self.subagent or not side:
            self._tree.latest = key
        for stale in list(self.open)[:-_MAX_OPEN]:
            self._cut_off(stale, None)
        for old in [old for old in self._recent if old not in self.open][:-_RECENT_TURNS]:
            del self._recent[old]
        return key

    def _confirm(self, key: str) -> None:
        """The tentative turn is one: it ends the turn that it follows, and undoes its siblings."""
        turn = self.open[key]
        notes = turn.notes
        notes["phase"] = "asked"
        self.memory["compacted"] = None
        if notes["side"] and not self.subagent:
            return
        if notes["follows"] in self.open:
            self._cut_off(notes["follows"], turn.started_at)
        undone = self._tree.grow(key, notes["follows"], notes["anchor"])
        if notes["side"] or turn.trigger == "continuation":
            return
        for other in undone:
            self._close_if(other, "answered")
        # A sibling that has yet to answer may be at work in another terminal.
        if undone := [other for other in undone if other not in self.open]:
            self._tree.previous.update(dict.fromkeys(undone))
            self._changes.append(Retraction([_id(other, False) for other in undone]))

    def _continue(self, ended: str, uuid: str, row: Json) -> str:
        """The model goes on after its turn was over."""
        before = self._recent.get(ended, {})
        prompt = label(row.get("promptId")) or (before["prompt"] if before.get("named") else "")
        key = self._begin(ended, uuid, row, prompt)
        turn = self.open[key]
        turn.trigger, turn.alias = "continuation", turn.id
        turn.notes["prompt"] = prompt or before.get("prompt", key)
        return key

    def _assistant(self, key: str, uuid: str, row: Json) -> str:
        message, at = mapping(row.get("message")), from_iso(row.get("timestamp"))
        if row.get("isApiErrorMessage") is True:
            if key in self.open:
                self._reply_to(key).error = content_text(message.get("content"))
                self._close(key, "failed", at)
            return key
        if message.get("model") == "<synthetic>" or not message:
            return key
        number = self.memory["replies"] = self.memory.get("replies", 0) + 1
        blocks = mappings(message.get("content")) or [{"type": "text", "text": message.get("content")}]
        reply = uuid or f"#{number}:{fingerprint(content_text(blocks))}"
        message_id = label(message.get("id"))
        used = f"{message_id}:{label(row.get('requestId'))}" if message_id else uuid or self.thread + reply
        if key not in self.open:
            if self._recent.get(key, {}).get("message") == used:
                self._sink(key).requests += rows.requests(used, message, at)
                return key
            key = self._continue(key, uuid, row)
        turn = self._reply_to(key)
        notes = turn.notes
        self._note_origin(turn, row)
        if self._counted != (counted := (used, message.get("usage"))):
            self._counted = counted  # Every block of a message repeats its usage.
            turn.requests += rows.requests(used, message, at)
        turn.stop_reason = label(message.get("stop_reason")) or None
        if notes.get("message") != used:
            notes["calling"] = False
        notes.update(message=used, reply=reply, at=at, version=label(row.get("version")))
        aborted = row.get("isAbortedMidStream") is True
        for index, block in enumerate(blocks):
            self._content(turn, block, f"{reply}:{index}", aborted)
        working = aborted or notes["calling"] or turn.stop_reason in ("tool_use", "pause_turn")
        notes["phase"] = "working" if working else "answered"
        if reply in self.stops:
            self._close(key, "completed")
        return key

    def _content(self, turn: Turn, block: Json, id: str, aborted: bool) -> None:
        kind, notes = block.get("type"), turn.notes
        if kind == "text" and (text := string(block.get("text"))):
            turn.events.append({"type": "message", "id": id, "text": text})
            same_message = notes.get("speaking") == notes["message"]
            if not aborted and (same_message or not text.isspace()):
                turn.say(text, same_message=same_message)
                notes["speaking"] = notes["message"]
                notes["said"] = [*notes["said"][-15:], [fingerprint(text), notes["blocks"]]]
        elif kind == "thinking" and (text := string(block.get("thinking"))):
            turn.events.append({"type": "thought", "id": id, "text": text})
        elif kind == "tool_use":
            turn.events += rows.tool_events(block)
            notes["calling"] = True
            # Words before a tool call were not the answer, even if the answer repeats them.
            notes["said"] = [said for said in notes["said"] if said[1] != notes["blocks"]]
        elif kind == "server_tool_use":
            turn.events += rows.tool_events(block)
        elif "tool_use_id" in block:
            turn.events.append(rows.result_event(block))

    def _system(self, key: str, row: Json) -> None:
        subtype = row.get("subtype")
        if subtype == "compact_boundary":
            self.memory["compacted"] = from_iso(row.get("timestamp")) or 1
        elif subtype == "turn_duration":
            self._close_if(key, "answered", "blocked")
        elif subtype == "stop_hook_summary" and key in self.open:
            if self.open[key].notes["phase"] != "blocked" and rows.stop_was_refused(row):
                self._block(key)
            notes = self.open[key].notes
            # One summary follows each block. The next one may end the turn even with no reply between.
            if notes.pop("objected", False) and row.get("preventedContinuation") is not True:
                return
            self._reply_to(key)
            self._close(key, "completed", None if notes.get("reply") else from_iso(row.get("timestamp")))

    def _attachment(self, key: str, attachment: Json) -> None:
        kind = attachment.get("type")
        if kind == "queued_command" and attachment.get("commandMode") in (None, "prompt"):
            self._queued(key, "attachment", attachment.get("source_uuid"), attachment.get("prompt"))
        elif kind in ("hook_blocking_error", "hook_additional_context") and key in self.open:
            if attachment.get("hookEvent") == "Stop":
                self._block(key)

    def _queued(self, key: str, source: str, id: object, content: object) -> None:
        """Input typed during a turn. Claude may note it in the queue, as an attachment, or both."""
        kind, text = rows.typed_input(content)
        if key not in self.open or kind != "prompt":
            return
        turn, entry = self.open[key], [source, label(id), fingerprint(text)]
        for other in turn.notes["queued"]:
            if other[0] != source and (other[1] == entry[1] != "" or other[2] == entry[2]):
                turn.notes["queued"].remove(other)
                return
        turn.notes["queued"].append(entry)
        self._sink(key).ask(text)

    def _block(self, key: str) -> None:
        notes = self.open[key].notes
        if notes["phase"] != "blocked":
            notes["blocks"] += 1
        notes["objected"] = True
        if notes["phase"] != "tentative":
            notes["phase"] = "blocked"

    def _note_origin(self, turn: Turn, row: Json) -> None:
        origin = label(mapping(row.get("forkedFrom")).get("sessionId")) or label(row.get("requestSessionId"))
        if origin and origin != self.thread and not turn.notes["side"]:
            turn.origin = self.base = origin

    def _reply_to(self, key: str) -> Turn:
        notes = self.open[key].notes
        if notes["phase"] == "tentative":
            self._confirm(key)
        notes["objected"] = False
        return self._touch(key)

    def _sink(self, key: str) -> Turn:
        """Where events go. No turn is reported before its first reply, which may name its origin."""
        if key not in self.open:
            return self._addendum(_id(key, self._recent.get(key, {}).get("side", self.subagent)))
        return self._touch(key) if self.open[key].notes.get("reply") else self.open[key]

    def _presume_over(self, key: str) -> None:
        if reply := self.open[key].notes.get("reply"):
            self.presumed_stops.append(reply)
        self._close(key, "completed")

    def _close_if(self, key: str, *phases: str) -> None:
        if key in self.open and self.open[key].notes["phase"] in phases:
            self._close(key, "completed")

    def _cut_off(self, key: str, at: int | None) -> None:
        self._close_if(key, "answered")
        if key in self.open:
            self._close(key, "interrupted", at)

    def _close(self, key: str, status: str, at: int | None = None) -> None:
        notes = self.open[key].notes
        if notes["phase"] != "tentative":
            self._end(key, status, at or notes["at"])
            return
        self._drop(key)
        del self._recent[key]
        self._tree.reassign(key, notes["follows"])
        if self._tree.latest == key:
            self._tree.latest = notes["follows"]


def _id(key: str, side: bool) -> str:
    return run_id("claude", f"agent:{key}" if side else key)
