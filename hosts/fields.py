"""Reads fields of host records. A field of another type than expected reads as empty."""

import re
lazy import shlex

from ..model.paths import is_absolute
lazy from ..model.saved import Json

_MAX_COUNT = 2**40
# In nanoseconds it still fits an integer of SQLite's.
_MAX_TIME = 2**43
_SHELL_ENDINGS = ("sh", "shell", "sh.exe", "shell.exe")


def string(value: object) -> str:
    return value if type(value) is str else ""


def label(value: object) -> str:
    """An id, a name or a path, which must be fit to store as it is."""
    if type(value) is not str or len(value) > 4096:
        return ""
    return value if value.isprintable() or not re.search("[\0\ud800-\udfff]", value) else ""


def mapping(value: object) -> Json:
    return value if type(value) is dict else {}


def mappings(value: object) -> list[Json]:
    return [item for item in value if type(item) is dict] if type(value) is list else []


def strings(value: object) -> list[str]:
    return [item for item in value if type(item) is str] if type(value) is list else []


def count(value: object) -> int:
    return int(value) if (type(value) is int or type(value) is float) and 0 <= value < _MAX_COUNT else 0


def epoch_ms(value: object) -> int:
    return int(value) if (type(value) is int or type(value) is float) and 0 <= value < _MAX_TIME else 0


def version_numbers(value: object) -> list[int]:
    digits = "".join(symbol if symbol.isdecimal() else " " for symbol in string(value)[:40])
    return [int(number) for number in digits.split()]


def has_counts(usage: Json) -> bool:
    """Usage that cannot be read is unknown, which is not the same as none."""
    return type(usage.get("input_tokens")) in (int, float) or type(usage.get("output_tokens")) in (int, float)


def content_parts(content: object) -> list[str]:
    """The texts of a string or of a list of content blocks. An image or a document is only named."""
    if type(content) is str:
        return [content]
    parts = []
    for block in mappings(content):
        if "image" in string(block.get("type")).lower():
            parts.append("[image]")
        elif block.get("type") == "document":
            parts.append("[document]")
        elif text := string(block.get("text")):
            parts.append(text)
    return parts


def content_text(content: object) -> str:
    return "\n".join(content_parts(content))


def command_line(item: Json) -> str:
    """As one would type it, from an item or from a call's arguments."""
    command = item.get("command", item.get("cmd"))
    words = strings(command)
    if (
        len(words) >= 3
        and words[-2] in ("-lc", "-c", "-Command")
        and words[0].lower().endswith(_SHELL_ENDINGS)
    ):
        return words[-1]
    if not words:
        return string(command)
    return shlex.join(words)


def plan_step(steps: object, text_field: str) -> Json:
    entries = [
        {"content": string(step.get(text_field)), "status": label(step.get("status"))}
        for step in mappings(steps)
    ]
    return {"type": "plan", "id": "", "entries": entries}


def absolute_path(value: object) -> str | None:
    """An absolute path, of whichever system wrote it."""
    return label(value) if is_absolute(label(value)) else None
