"""Goes on from a checkpoint of the parser's first revision, until the upgrade has read the file again."""

from ..parser import Held, load_draft_of_format_1
from .turn import KEY, CodexTurn
lazy from ...model.saved import Json
lazy from .parser import CodexParser


def load(parser: CodexParser, saved: Json) -> None:
    memory, header = saved["memory"], parser.header
    header.is_read, header.role, header.branch = (
        "cwd" in memory,
        memory.get("side") or "",
        memory.get("branch"),
    )
    header.own_start, header.is_paginated = memory.get("start", 0), memory.get("paginated", False)
    header.copied_from = memory.get("copied_from")
    parser.cwd, parser.turns, parser.ended = (
        memory.get("cwd", ""),
        memory.get("turns", 0),
        memory.get("ended", []),
    )
    parser.review = "?" if memory.get("review") is True else memory.get("review", "")
    parser.had_usage_records = memory.get("recorded", False)
    parser.meter.load({"model": "", "tier": "", "total": 0} | memory)
    if fields := saved["open"].get(KEY):
        _load_turn(parser, fields)


def _load_turn(parser: CodexParser, fields: Json) -> None:
    turn, notes = CodexTurn(), fields["notes"]
    parser.open[KEY] = turn
    load_draft_of_format_1(turn, fields)
    turn.turn_id, turn.is_started, turn.notes = notes["id"], notes["started"], notes["events"]
    turn.has_worked, turn.has_compacted = notes.get("active", False), notes.get("compacted", False)
    turn.has_usage_records = parser.had_usage_records
    turn.visible = turn.has_worked or (turn.is_started and bool(turn.prompt))
    # That revision did not note whether a tool call followed the last words, only whether one was pending.
    turn.spoke_last = bool(turn.answer) and not notes["calls"] and not turn.is_started
    parser.calls.awaited = dict.fromkeys(notes["calls"], "")
    parser.prompts_come_first = turn.is_started and notes["early"]
    if turn.prompt and not turn.visible:
        parser.held["prompt"], turn.prompt.new = Held("\n\n".join(turn.prompt.new), turn.started_at), []
    if fields["error"]:
        parser.held["error"] = Held(fields["error"], turn.active_at)
