"""A script that is still running. In code mode the tools that it calls leave no record until they end."""

import re
from collections.abc import Mapping

from . import tools
lazy from ...model.saved import Json

_ESCAPES = {"n": "\n", "t": "\t"}


def running_scripts(held: Mapping[str, str]) -> list[Json]:
    return [
        _step(key.removeprefix("script "), text) for key, text in held.items() if key.startswith("script ")
    ]


def _step(id: str, script: str) -> Json:
    """A script that only runs one plain command or patch is shown as that, and any other whole."""
    step = tools.tool_step(id, "exec", script) | {"command": script}
    if len(re.findall(r"\btools\.\w+\(", script)) != 1:
        return step
    if command := re.search(
        rf"""\btools\.exec_command\(.*?\bcmd["']?\s*:\s*{tools.JS_STRING}\s*[,}}]""", script, re.S
    ):
        return step | {"command": _unquoted(command[1])}
    if "tools.apply_patch(" in script and (patch := re.search(tools.JS_STRING, script, re.S)):
        if paths := re.findall(tools.PATCHED_FILE, _unquoted(patch[1])):
            return step | {"kind": "edit", "command": None, "paths": paths}
    return step


def _unquoted(literal: str) -> str:
    return re.sub(r"""\\([nt"'`\\])""", lambda match: _ESCAPES.get(match[1], match[1]), literal[1:-1])
