"""Gets the whole records out of a line that is not one clean JSON object."""

import json

lazy from ..model.saved import Json

# A failed attempt can cost as much as the line is long.
_MAX_FAILED_ATTEMPTS = 64
_PADDING = " \t\r\n\0\ufeff"
_decode = json.JSONDecoder().raw_decode


def salvage(line: bytes, required: str = "type") -> tuple[list[Json], bool]:
    """The line's whole records, and whether anything else on it was lost.

    A host that is killed mid-write leaves a cut record or NULs, and later appends to the same line.
    What follows the damage counts only if it runs to the line's end, since a cut record is full of
    objects that would parse by themselves. Every record has the key `required`.
    """
    text = line.decode("utf-8", "replace").rstrip(_PADDING)
    records, position, _ = _leading_records(text, 0)
    if position == len(text):
        return records, b"\0" in line
    failures = 0
    position += 1
    while failures < _MAX_FAILED_ATTEMPTS and (start := text.find('{"', position)) >= 0:
        rest, position, failed = _leading_records(text, start)
        if position == len(text) and required in rest[0]:
            return records + rest, True
        failures += failed
        position = max(position, start + 1)
    return records, True


def _leading_records(text: str, position: int) -> tuple[list[Json], int, bool]:
    """The objects that stand back to back from `position`, where they end, and if one did not parse."""
    records: list[Json] = []
    while True:
        while position < len(text) and text[position] in _PADDING:
            position += 1
        if not text.startswith("{", position):
            return records, position, False
        try:
            record, position = _decode(text, position)
        except ValueError, RecursionError:
            return records, position, True
        records.append(record)
