"""Answers an agent's requests for permission."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Collection, Mapping
from fnmatch import fnmatch
from typing import TYPE_CHECKING

from ..hosts.acp.tools import KINDS, Call
from ..hosts.fields import mapping, mappings
from ..model.errors import TurnfeedError
from ..model.text import printable

if TYPE_CHECKING:
    from ..model.saved import Json
    from .runtimes import Runtime

ALLOWABLE = (*KINDS, "mcp", "all")
_OPENCODE_KINDS = {"bash": "execute", "edit": "edit", "webfetch": "fetch", "websearch": "fetch"}


def asking_mode(host: str, env: Mapping[str, str]) -> str | None:
    """goose and Claude start in the mode `auto`, which asks too little for --allow to matter."""
    if host == "goose" and "GOOSE_MODE" not in env:
        return "approve"
    return "default" if host == "claude" else None


def asking_variables(
    runtime: Runtime, env: Mapping[str, str], allowed: Collection[str], servers: Collection[str]
) -> dict[str, str]:
    """OpenCode has no such mode, and asks about nothing unless its settings say so.

    The variable overrides those, so it covers only what they are silent on: a `deny` must stay one.
    """
    if runtime.likely_host != "opencode" or "all" in allowed or "OPENCODE_PERMISSION" in env:
        return {}
    settings = _opencode_settings(runtime.command, env)
    # Over ACP nothing tells an MCP tool from another, so those that are allowed must not be asked about.
    kinds = _OPENCODE_KINDS | {f"{server}_*": "mcp" for server in (*servers, *mapping(settings.get("mcp")))}
    ruled = mapping(settings.get("permission"))
    asked = {
        name: "ask"
        for name, kind in kinds.items()
        if kind not in allowed and not any(fnmatch(name, rule) or fnmatch(rule, name) for rule in ruled)
    }
    # A sub-agent's request for permission is not passed on over ACP, so it would wait for ever.
    return {"OPENCODE_PERMISSION": json.dumps(asked | {"task": "deny"})} if asked else {}


def _opencode_settings(command: list[str], env: Mapping[str, str]) -> Json:
    """All its layers of settings, merged as it merges them. It masks the keys in them."""
    program = command[: command.index("acp")] if "acp" in command else command
    try:
        done = subprocess.run(
            [*program, "debug", "config"], env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=120
        )
        return mapping(json.loads(done.stdout))
    except OSError:
        return {}  # Starting the agent fails in the same way, and says what to do.
    except (ValueError, subprocess.TimeoutExpired):
        raise TurnfeedError(
            "cannot tell what OpenCode would do unasked; see what `opencode debug config` says"
        ) from None


def is_allowed(tool: Call, allowed: Collection[str]) -> bool:
    return "all" in allowed or tool.kind in allowed or ("mcp" in allowed and tool.is_mcp)


def outcome(request: Json, grant: bool | None) -> Json:
    """None cancels. The `always` options are never chosen: agents keep those in the user's config."""
    wanted = "allow_once" if grant else "reject_once"
    for option in mappings(request.get("options")) if grant is not None else ():
        if option.get("kind") == wanted:
            return {"outcome": {"outcome": "selected", "optionId": option.get("optionId")}}
    return {"outcome": {"outcome": "cancelled"}}


def describe(tool: Call) -> str:
    return printable(f"{tool.kind}: {tool.title or tool.name}").replace("\n", "\\n")


def question(tool: Call) -> str:
    # A title may be a summary, and the person must see what they agree to.
    arguments = printable(json.dumps(tool.input, ensure_ascii=False))
    return f"The agent asks for {describe(tool)}\n  {arguments}\nAllow it? [y/N] "
