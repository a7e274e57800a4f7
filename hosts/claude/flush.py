"""Whether the answer that a Stop speaks of is in the transcript yet. Claude often fires Stop first.

Only the end of the file is read, so the cost does not depend on the length of the thread.
"""

import os
lazy from collections.abc import Iterator

from ...model.text import normalise
from ..fields import content_text, label, mapping, mappings, string, version_numbers
from ..jsonl import records_backwards
from . import prompts
from .parser import blocks_of, numbered_reply
lazy from ...model.saved import Json

_FIRST_VERSION_WITH_SUMMARY = [2, 1, 270]
_TAIL_BYTES = 2 * 2**20
_NEWEST_SUBAGENTS = 4


class Answer:
    """`row` names the turn's last reply, if any.

    `is_closed_by_host` says that a closing record will follow.
    """

    def __init__(self, row: str, version: object) -> None:
        self.row = row
        self.is_closed_by_host = version_numbers(version) >= _FIRST_VERSION_WITH_SUMMARY

    @classmethod
    def of_no_row(cls) -> Answer:
        """There is nothing to wait for in the transcript."""
        return cls("", None)


def find_answer(path: str, prompt_id: str, answer: str, *, repeated: bool) -> Answer | None:
    """`answer` is the last block of text, or empty. `repeated` says that an earlier Stop was blocked."""
    answer, was_empty = normalise(answer), False
    limit = _TAIL_BYTES + 8 * len(answer)
    later: list[Json] = []
    for asked, replies in _exchanges(path, limit):
        if prompt_id and label(asked.get("promptId")) not in ("", prompt_id):
            later += replies
            continue
        # Another terminal's prompt can come between ours and its answer.
        replies = replies or [row for row in later if answer and _holds([row], answer)][-1:]
        text = content_text(mapping(asked.get("message")).get("content"))
        found = Answer("", (replies[0] if replies else asked).get("version"))
        if found.is_closed_by_host and not answer:
            found.row = _name(path, replies[0]) if replies and _holds(replies, "") else ""
            return found
        was_empty |= text.startswith(prompts.EMPTY_REPLY)
        is_feedback = text.startswith(prompts.STOP_FEEDBACK)
        if not replies:
            # Another hook's feedback may come before we look. After a block it is the last Stop's, though.
            is_awaited = repeated and is_feedback and not found.is_closed_by_host
            if is_awaited or not (was_empty or asked.get("isMeta") is True or _ends_turn(asked)):
                return None
            was_empty |= _ends_turn(asked)
            continue
        if not was_empty and not _holds(replies, answer):
            return None
        if repeated and not found.is_closed_by_host and not _follows_block(path, limit):
            return None
        found.row = _name(path, replies[0])
        return found
    return None


def subagent_has_answer(path: str, prompt_id: str, answer: str) -> bool:
    """A skill that runs in a sub-agent fires Stop before the transcript has any row of its turn."""
    try:
        files = list(os.scandir(os.path.join(path.removesuffix(".jsonl"), "subagents")))
        files = sorted(
            (file for file in files if file.name.endswith(".jsonl")), key=lambda f: -f.stat().st_mtime
        )
        return any(
            find_answer(file.path, prompt_id, answer, repeated=False) for file in files[:_NEWEST_SUBAGENTS]
        )
    except OSError:
        return False


def _exchanges(path: str, limit: int) -> Iterator[tuple[Json, list[Json]]]:
    """Each `user` row with the replies that follow it, both last first."""
    is_side = os.path.basename(path).startswith("agent-")
    replies: list[Json] = []
    for row in records_backwards(path, limit, b'"message"'):
        if (row.get("isSidechain") is True) != is_side:
            continue
        if _is_reply(row):
            replies.append(row)
        elif row.get("type") == "user":
            yield row, replies
            replies = []
    if replies:
        yield {}, replies  # The row before them is out of reach, as after a pasted image.


def _is_reply(row: Json) -> bool:
    message = mapping(row.get("message"))
    is_own = row.get("isApiErrorMessage") is True or message.get("model") == "<synthetic>"
    return row.get("type") == "assistant" and bool(message) and not is_own


def _ends_turn(row: Json) -> bool:
    return row.get("toolEndsTurn") is True


def _holds(replies: list[Json], answer: str) -> bool:
    """Words before a tool call were not the answer, even if the answer repeats them."""
    texts: list[str] = []
    for row in replies:
        blocks = blocks_of(row["message"])
        if row["message"].get("stop_reason") == "tool_use" or any(
            b.get("type") == "tool_use" for b in blocks
        ):
            break
        texts[:0] = [string(block.get("text")) for block in mappings(blocks)]
    if not answer:
        return any(map(str.strip, texts)) or (
            bool(texts) and replies[0]["message"].get("stop_reason") == "end_turn"
        )
    return any(normalise(text) == answer for text in texts[-16:]) or normalise("".join(texts)).endswith(
        answer
    )


def _follows_block(path: str, limit: int) -> bool:
    """Whether the last reply comes after a Stop hook's objection, and is not the one that was objected to."""
    replies = 0
    for row in records_backwards(path, limit):
        replies += _is_reply(row)
        content = mapping(row.get("message")).get("content")
        if mapping(row.get("attachment")).get("hookEvent") == "Stop" or row.get("type") == "user":
            is_prompt = prompts.classify(content)[0] == prompts.TYPED and row.get("isMeta") is not True
            return replies > 0 and not is_prompt
    return True


def _name(path: str, reply: Json) -> str:
    if uuid := label(mapping(reply.get("forkedFrom")).get("messageUuid")) or label(reply.get("uuid")):
        return uuid
    number = sum(map(_is_reply, records_backwards(path, os.path.getsize(path), b'"assistant"')))
    return numbered_reply(number, blocks_of(reply["message"]))
