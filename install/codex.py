"""Codex: where its hooks go, and how to find ours in its settings and plugins."""

import tomllib
from collections.abc import Iterator
from pathlib import Path

from . import powershell
from .checks import PLUGIN_PREFIX, Check, Setup, distinct, table
from .claude import CLAUDE
from .codex_trust import HOW_TO_TRUST, check_trust
from .entries import Entry
from .hook_host import HookHost
from .settings import BOM, Settings, loads


def _windows_fields(words: list[str]) -> Settings:
    # Codex runs a hook in PowerShell, or in cmd.exe if it finds none. It requires `command` too.
    line = powershell.join(words)
    return {"command": line, "commandWindows": line}


def _install_notes(scope: str, text: str) -> Iterator[str]:
    if reason := _why_ignored(text):
        yield f"Codex ignores this whole file until you remove {reason}."
    if scope == "project":
        yield "Codex reads a project's hooks only if you trust the project."
    yield f"Codex runs a new or changed hook only once you trust it: {HOW_TO_TRUST}."


def _move_notes(moved: list[Entry]) -> Iterator[str]:
    for entry in moved:
        yield f"This moves the {entry.event} hook `{entry.command}`, so Codex will ask you to trust it again."


def _why_ignored(text: str) -> str | None:
    """What makes Codex pass over a hooks.json that is valid JSON."""
    if text.startswith(BOM):
        return "its byte order mark"
    unknown = sorted(loads(text).keys() - {"description", "hooks"})
    return f'the key "{unknown[0]}"' if unknown else None


def _inspect() -> Setup:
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
    elif CODEX.home.is_dir() and (trust := check_trust(setup, trust_records)):
        setup.checks.append(trust)
    return setup


def _read_hooks(setup: Setup, path: Path, scope: str) -> None:
    text = setup.read_text(path)
    known = len(setup.hooks)
    setup.add_hooks(loads(text), path, scope)
    if len(setup.hooks) > known and (reason := _why_ignored(text)):
        setup.checks.append(Check("settings", "failed", f"Codex ignores {path}", f"remove {reason}"))


def _read_config(setup: Setup, path: Path) -> Settings:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError, NotADirectoryError:
        return {}
    except (OSError, ValueError) as error:
        setup.checks.append(Check("settings", "failed", f"{path}: {error}", "correct the file"))
        return {}


CODEX = HookHost(
    name="codex",
    title="Codex",
    hook_command="codex-hook",
    # Its import from Claude Code copies that host's hooks.
    copied_commands=(CLAUDE.hook_command,),
    user_file="hooks.json",
    project_file=".codex/hooks.json",
    # Codex cuts a longer SessionEnd timeout to 3, with a warning at every start.
    timeouts={"SessionStart": 10, "Stop": 60, "SessionEnd": 3},
    windows_fields=_windows_fields,
    install_notes=_install_notes,
    move_notes=_move_notes,
    inspect=_inspect,
)
