"""Finds our hooks in Claude Code's settings and plugins, and what would keep them from running."""

from __future__ import annotations

import sys
from pathlib import Path

from ..receipts.threads import checkout
from .checks import PLUGIN_PREFIX, Check, Setup, distinct, table
from .hosts import CLAUDE
from .settings import Settings, loads

MANAGED_FOLDER = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": "C:/Program Files/ClaudeCode",
}.get(sys.platform, "/etc/claude-code")


def inspect() -> Setup:
    setup = Setup(CLAUDE)
    local = CLAUDE.settings("project")
    # Each overrides those before it.
    files = [
        (CLAUDE.settings("user"), "user"),
        (local.with_name("settings.json"), "project"),
        (local, "project"),
        # Started in a subfolder, Claude also reads the repository's local settings.
        (_repository() / CLAUDE.project_file, "project"),
        (Path(MANAGED_FOLDER, "managed-settings.json"), "managed"),
    ]
    plugins: Settings = {}
    switches: dict[str, Path | None] = {}
    for path, scope in distinct(files):
        values = loads(setup.read_text(path))
        setup.add_hooks(values, path, scope)
        setup.environment |= table(values, "env")
        plugins |= table(values, "enabledPlugins")
        if "disableAllHooks" in values:
            switches["disableAllHooks"] = path if values["disableAllHooks"] is True else None
        if scope == "managed" and values.get("allowManagedHooksOnly") is True:
            is_managed = any(hook.scope == "managed" for hook in setup.hooks)
            switches["allowManagedHooksOnly"] = None if is_managed else path

    for plugin, enabled in plugins.items():
        if enabled and plugin.startswith(PLUGIN_PREFIX) and plugin in _installed_plugins(setup):
            setup.add_plugin(plugin)
    setup.checks += [
        Check("enabled", "failed", f"{key} is set in {source}", f"remove {key} from that file")
        for key, source in switches.items()
        if source
    ]
    return setup


def _repository() -> Path:
    here = Path.cwd()
    return Path(checkout(str(here))[1] or here)


def _installed_plugins(setup: Setup) -> Settings:
    # Settings copied from another machine enable plugins that this one lacks.
    return table(loads(setup.read_text(CLAUDE.home / "plugins" / "installed_plugins.json")), "plugins")
