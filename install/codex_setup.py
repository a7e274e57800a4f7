"""Finds our hooks in Codex's settings and plugins, and whether Codex trusts them."""

from __future__ import annotations

import os
import shutil
import tomllib
from pathlib import Path
from typing import Any

from ..model.errors import TurnfeedError
from .app_server import app_server
from .checks import PLUGIN_PREFIX, Check, Hook, Setup, distinct, table
from .command import mentions
from .hosts import CODEX
from .settings import BOM, Settings, loads

HOW_TO_TRUST = 'start `codex` and approve turnfeed\'s hooks at "Hooks need review", or under /hooks'


def why_ignored(text: str) -> str | None:
    """What makes Codex pass over a hooks.json that is valid JSON."""
    if text.startswith(BOM):
        return "its byte order mark"
    unknown = sorted(loads(text).keys() - {"description", "hooks"})
    return f'the key "{unknown[0]}"' if unknown else None


def inspect() -> Setup:
    setup = Setup(CODEX)
    switched_off = None
    trust_records: Settings = {}
    for path, scope in distinct([(CODEX.settings(scope), scope) for scope in ("user", "project")]):
        _read_hooks(setup, path, scope)
        config_path = path.with_name("config.toml")
        config = _read_config(setup, config_path)
        setup.add_hooks(config, config_path, scope)
        trust_records |= table(table(config, "hooks"), "state")
        plugins = table(config, "plugins")
        for plugin in plugins:
            if plugin.startswith(PLUGIN_PREFIX) and table(plugins, plugin).get("enabled", True):
                setup.add_plugin(plugin)
        # codex_hooks is the feature's old name.
        for key in ("codex_hooks", "hooks"):
            if (enabled := table(config, "features").get(key)) is not None:
                switched_off = None if enabled else f"features.{key} is false in {config_path}"

    if switched_off:
        setup.checks.append(Check("enabled", "failed", switched_off, "remove that line"))
    elif CODEX.home.is_dir() and (trust := _trust(setup, trust_records)):
        setup.checks.append(trust)
    return setup


def _read_hooks(setup: Setup, path: Path, scope: str) -> None:
    text = setup.read_text(path)
    known = len(setup.hooks)
    setup.add_hooks(loads(text), path, scope)
    if len(setup.hooks) > known and (reason := why_ignored(text)):
        setup.checks.append(Check("settings", "failed", f"Codex ignores {path}", f"remove {reason}"))


def _read_config(setup: Setup, path: Path) -> Settings:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        setup.checks.append(Check("settings", "failed", f"{path}: {error}", "correct the file"))
        return {}


def _trust(setup: Setup, records: Settings) -> Check | None:
    program = shutil.which("codex")
    try:
        if not program:
            raise TurnfeedError("`codex` is not on the PATH")
        listed, warnings = _list_hooks(program)
    except (TurnfeedError, OSError) as error:
        return _trust_by_records(setup.hooks, records, str(error)) if setup.hooks else None
    if not listed:
        fix = "correct what Codex reports; it loads a project's hooks only if you trust the project"
        message = "; ".join(["Codex does not load the hook", *warnings])
        return Check("trusted", "failed", message, fix) if setup.hooks else None

    # Codex also reads the folders above this one and managed settings, so its list replaces ours.
    setup.hooks = [hook for hook, _ in listed]
    idle = [(hook, state) for hook, state in listed if state not in ("trusted", "managed")]
    if not idle:
        return Check("trusted", "ok", "Codex trusts the hooks")
    stops = any(hook.event == "Stop" and (hook, state) not in idle for hook, state in listed)
    message = "Codex skips " + ", ".join(f"{hook.event} ({state})" for hook, state in idle)
    return Check("trusted", "warning" if stops else "failed", message, HOW_TO_TRUST)


def _list_hooks(program: str) -> tuple[list[tuple[Hook, str]], list[str]]:
    """Our hooks as Codex sees them from this folder, each with its state; and Codex's complaints."""
    with app_server(program) as server:
        result = server.request("hooks/list", cwds=[os.getcwd()])
    try:
        listing = result["data"][0]
        warnings = listing["warnings"] + [error["message"] for error in listing["errors"]]
        return [found for fields in listing["hooks"] if (found := _our_hook(fields))], warnings
    except (LookupError, TypeError, AttributeError) as error:
        raise TurnfeedError("this Codex lists its hooks in a form that turnfeed does not know") from error


def _our_hook(fields: dict[str, Any]) -> tuple[Hook, str] | None:
    plugin, command = fields.get("pluginId") or "", fields.get("command") or ""
    event = fields["eventName"][0].upper() + fields["eventName"][1:]
    if plugin.startswith(PLUGIN_PREFIX):
        hook = Hook(event, plugin, "plugin")
    elif mentions(command, CODEX):
        hook = Hook(event, fields["sourcePath"], fields["source"], command, bool(fields.get("async")))
    else:
        return None
    return hook, fields["trustStatus"] if fields["enabled"] else "disabled"


def _trust_by_records(hooks: list[Hook], records: Settings, why: str) -> Check:
    """A record shows that the user has answered the prompt, but not that its hash still matches."""
    if any(key.startswith(f"{hook.source}:") and ":stop:" in key for hook in hooks for key in records):
        return Check("trusted", "warning", f"trust is recorded, but cannot be verified: {why}", HOW_TO_TRUST)
    return Check(
        "trusted", "warning", f"no trust is recorded, and Codex cannot be asked: {why}", HOW_TO_TRUST
    )
