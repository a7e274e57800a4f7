"""Whether Codex trusts our hooks. Its turns are read from its files regardless, so this only warns."""

import os
import shutil
from typing import Any

from ..model.errors import TurnfeedError
from .app_server import app_server
from .checks import PLUGIN_PREFIX, Check, InstalledHook, Setup
from .command import mentions
from .settings import Settings

HOW_TO_TRUST = 'start `codex` and approve turnfeed\'s hooks at "Hooks need review", or under /hooks'
_MEANWHILE = "turns are still captured, except by a read-only reader"


def check_trust(setup: Setup, records: Settings) -> Check | None:
    program = shutil.which("codex")
    try:
        if not program:
            raise TurnfeedError("`codex` is not on the PATH")
        listed, warnings = _list_hooks(program, setup.host.hook_command)
    except (TurnfeedError, OSError) as error:
        return _trust_by_records(setup.hooks, records, str(error)) if setup.hooks else None
    if not listed:
        fix = "correct what Codex reports; it loads a project's hooks only if you trust the project"
        message = "; ".join(["Codex does not load the hook", *warnings, _MEANWHILE])
        return Check("trusted", "warning", message, fix) if setup.hooks else None

    # Codex also reads the folders above this one and managed settings, so its list replaces ours.
    setup.hooks = [hook for hook, _ in listed]
    idle = [(hook, state) for hook, state in listed if state not in ("trusted", "managed")]
    if not idle:
        return Check("trusted", "ok", "Codex trusts the hooks")
    message = "Codex skips " + ", ".join(f"{hook.event} ({state})" for hook, state in idle)
    return Check("trusted", "warning", f"{message}; {_MEANWHILE}", HOW_TO_TRUST)


def _list_hooks(program: str, hook_command: str) -> tuple[list[tuple[InstalledHook, str]], list[str]]:
    """Our hooks as Codex sees them from this folder, each with its state; and Codex's complaints."""
    with app_server(program) as server:
        result = server.request("hooks/list", cwds=[os.getcwd()])
    try:
        listing = result["data"][0]
        warnings = listing["warnings"] + [error["message"] for error in listing["errors"]]
        ours = [found for fields in listing["hooks"] if (found := _our_hook(fields, hook_command))]
        return ours, warnings
    except (LookupError, TypeError, AttributeError) as error:
        raise TurnfeedError("this Codex lists its hooks in a form that turnfeed does not know") from error


def _our_hook(fields: dict[str, Any], hook_command: str) -> tuple[InstalledHook, str] | None:
    plugin, command = fields.get("pluginId") or "", fields.get("command") or ""
    event = fields["eventName"][0].upper() + fields["eventName"][1:]
    if plugin.startswith(PLUGIN_PREFIX):
        hook = InstalledHook(event, plugin, "plugin")
    elif mentions(command, hook_command):
        hook = InstalledHook(
            event, fields["sourcePath"], fields["source"], command, bool(fields.get("async"))
        )
    else:
        return None
    return hook, fields["trustStatus"] if fields["enabled"] else "disabled"


def _trust_by_records(hooks: list[InstalledHook], records: Settings, why: str) -> Check:
    """A record shows that the user has answered the prompt, but not that its hash still matches."""
    if any(key.startswith(f"{hook.source}:") and ":stop:" in key for hook in hooks for key in records):
        return Check("trusted", "warning", f"trust is recorded, but cannot be verified: {why}", HOW_TO_TRUST)
    return Check(
        "trusted", "warning", f"no trust is recorded, and Codex cannot be asked: {why}", HOW_TO_TRUST
    )
