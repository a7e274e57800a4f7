"""Claude Code: where its hooks go, and how to find ours in its settings and plugins."""

from pathlib import Path

from ..receipts.folders import checkout
from .checks import PLUGIN_PREFIX, Setup, distinct, table
from .claude_policy import Policy, managed_files
from .hook_host import HookHost
from .settings import Settings, loads


def _windows_fields(words: list[str]) -> Settings:
    # With `args`, Claude starts the program itself. Its shell would be Git Bash or PowerShell.
    return {"command": words[0], "args": words[1:]}


def _inspect() -> Setup:
    setup, policy = Setup(CLAUDE), Policy()
    plugins: Settings = {}
    for path, scope in _settings_files():
        values = loads(setup.read_text(path))
        setup.add_hooks(values, path, scope)
        setup.environment |= table(values, "env")
        plugins |= table(values, "enabledPlugins")
        policy.read(values, path, scope)
    for plugin, enabled in plugins.items():
        if enabled and plugin.startswith(PLUGIN_PREFIX) and plugin in _installed_plugins(setup):
            setup.add_plugin(plugin)
    setup.checks += policy.checks(setup.hooks)
    return setup


def _settings_files() -> list[tuple[Path, str]]:
    """Each with its scope. Each overrides those before it."""
    local = CLAUDE.settings("project")
    return distinct(
        [
            (CLAUDE.settings("user"), "user"),
            (local.with_name("settings.json"), "project"),
            (local, "project"),
            # Started in a subfolder, Claude also reads the repository's local settings.
            (_repository() / CLAUDE.project_file, "project"),
            *((path, "managed") for path in managed_files()),
        ]
    )


def _repository() -> Path:
    here = Path.cwd()
    return Path(checkout(str(here))[1] or here)


def _installed_plugins(setup: Setup) -> Settings:
    # Settings copied from another machine enable plugins that this one lacks.
    return table(loads(setup.read_text(CLAUDE.home / "plugins" / "installed_plugins.json")), "plugins")


CLAUDE = HookHost(
    name="claude",
    title="Claude Code",
    hook_command="process-turn",
    copied_commands=(),
    user_file="settings.json",
    # Not settings.json, which people commit: the command holds this machine's paths.
    project_file=".claude/settings.local.json",
    timeouts={"SessionStart": 10, "Stop": 60, "SessionEnd": 10},
    windows_fields=_windows_fields,
    # Claude runs a hook without asking, wherever it stands in the file.
    install_notes=lambda scope, text: (),
    move_notes=lambda moved: (),
    inspect=_inspect,
)
