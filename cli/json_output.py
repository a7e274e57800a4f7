"""JSON for stdout, which may be a terminal."""

import re

from ..model.text import json_line

# These would reorder the rest of the line. `json_line` keeps them, since it also makes text that is stored.
_BIDI_CONTROLS = "[\u202a-\u202e\u2066-\u2069]"


def print_json(value: object, *, flush: bool = False) -> None:
    line = json_line(value)
    if not line.isascii():
        line = re.sub(_BIDI_CONTROLS, lambda match: f"\\u{ord(match[0]):04x}", line)
    print(line, flush=flush)
