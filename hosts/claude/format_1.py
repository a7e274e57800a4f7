"""Goes on from a checkpoint of the parser's first revision, until the upgrade has read the file again."""

from ..parser import Held, load_draft_of_format_1
from .turn import ANSWERED, BLOCKED, TENTATIVE, WORKING, ClaudeTurn
lazy from ...model.saved import Json
lazy from .parser import ClaudeParser


def load(parser: ClaudeParser, saved: Json) -> None:
    memory = saved["memory"]
    parser.tree.load({"latest": ""} | memory)
    parser.turns, parser.replies = memory.get("turns", 0), memory.get("replies", 0)
    parser.compacted_at = memory.get("compacted")
    for notes in memory["recent"].values():
        parser.version = notes["version"]
        if notes["key"] not in saved["open"]:
            parser.ended_key, parser.ended_prompt_id = notes["key"], notes["prompt"] if notes["named"] else ""
    for key, fields in saved["open"].items():
        turn = parser.open[key] = _turn(key, fields)
        turn.parent_thread = parser.thread if turn.is_side else None
        if turn.phase == TENTATIVE and turn.prompt.new:
            parser.held[f"prompt {key}"] = Held(turn.prompt.new.pop(), turn.started_at)


def _turn(key: str, fields: Json) -> ClaudeTurn:
    turn, notes = ClaudeTurn(key), fields["notes"]
    load_draft_of_format_1(turn, fields)
    turn.phase, turn.is_side, turn.visible = notes["phase"], notes["side"], notes["phase"] != TENTATIVE
    turn.prompt_id = notes["prompt"] if notes["named"] else ""
    turn.follows, turn.anchor, turn.is_objected = (
        notes["follows"],
        notes["anchor"],
        notes.get("objected", False),
    )
    turn.last_reply, turn.replied_at = notes.get("reply", ""), notes["at"]
    turn.active_at = max(turn.active_at, notes["at"] or 0)
    message = turn.message
    # Further rows of the message must count under the key that its first ones were stored with.
    message.ids = message.key = notes.get("message", "")
    message.has_text = bool(message.key) and notes.get("speaking") == message.key
    message.calls_tool = turn.phase == WORKING
    message.has_results = turn.phase not in (ANSWERED, BLOCKED) and not notes.get("calling")
    message.stop_reason = turn.stop_reason or ""
    return turn
