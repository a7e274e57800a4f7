"""Answers an agent's requests for permission."""

import json
from collections.abc import Collection, Mapping

from ..hosts.acp.tools import KINDS, Call
from ..hosts.fields import mappings
from ..model.text import printable
lazy from ..model.saved import Json

ALLOWABLE = (*KINDS, "mcp", "all")


def asking_mode(host: str, env: Mapping[str, str]) -> str | None:
    """goose and Claude start in the mode `auto`, which asks too little for --allow to matter."""
    if host == "goose" and "GOOSE_MODE" not in env:
        return "approve"
    return "default" if host == "claude" else None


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
