"""The settings by which Claude Code skips hooks, and which hooks each of them spares."""

import sys
from pathlib import Path

from .checks import Check, InstalledHook, table
from .settings import Settings

MANAGED_FOLDER = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": "C:/Program Files/ClaudeCode",
}.get(sys.platform, "/etc/claude-code")

_DISABLE = "disableAllHooks"
_ONLY_MANAGED = "allowManagedHooksOnly"
_ONLY_PLUGINS = "strictPluginOnlyCustomization"
_FIXES = {
    _DISABLE: f"remove {_DISABLE} from that file",
    _ONLY_MANAGED: f"add turnfeed's hooks or plugin to the managed settings, or remove {_ONLY_MANAGED}",
    _ONLY_PLUGINS: "use turnfeed's plugin in place of `turnfeed install`",
}


def managed_files() -> list[Path]:
    """In the order in which Claude merges them."""
    drop_ins = sorted(Path(MANAGED_FOLDER, "managed-settings.d").glob("[!.]*.json"))
    return [Path(MANAGED_FOLDER, "managed-settings.json"), *filter(Path.is_file, drop_ins)]


class Policy:
    def __init__(self) -> None:
        # The file that turned each switch on, and its scope.
        self._switches: dict[str, tuple[Path, str]] = {}
        self._locked_by_a_list = False
        self._managed_plugins: Settings = {}

    def read(self, values: Settings, path: Path, scope: str) -> None:
        """Take the next file, which overrides those before it."""
        switched = {_DISABLE: values.get(_DISABLE) is True}
        if scope == "managed":
            self._managed_plugins |= table(values, "enabledPlugins")
            switched[_ONLY_MANAGED] = values.get(_ONLY_MANAGED) is True
            # Lists are joined, so a later one cannot unlock what an earlier one has locked.
            locked = values.get(_ONLY_PLUGINS)
            if _ONLY_PLUGINS in values and not (self._locked_by_a_list and isinstance(locked, list)):
                switched[_ONLY_PLUGINS] = _locks_hooks(locked)
                self._locked_by_a_list = isinstance(locked, list) and "hooks" in locked
        for key in switched.keys() & values.keys():
            if switched[key]:
                self._switches[key] = (path, scope)
            else:
                self._switches.pop(key, None)

    def checks(self, hooks: list[InstalledHook]) -> list[Check]:
        """A failure for each switch that is on, unless a Stop hook of ours gets past them all."""
        for hook in hooks:
            if hook.event == "Stop" and all(self._spares(key, hook) for key in self._switches):
                return []
        return [
            Check("enabled", "failed", f"{key} is set in {path}", _FIXES[key])
            for key, (path, _) in sorted(self._switches.items())
        ]

    def _spares(self, key: str, hook: InstalledHook) -> bool:
        if key == _ONLY_PLUGINS:
            return hook.scope in ("managed", "plugin")
        _, set_in = self._switches[key]
        if key == _DISABLE and set_in == "managed":
            return False
        return hook.scope == "managed" or self._managed_plugins.get(hook.source) is True


def _locks_hooks(value: object) -> bool:
    """It is a list of what is locked, or true for everything. Claude takes a mistake for true."""
    return "hooks" in value if isinstance(value, list) else value is not None and value is not False
