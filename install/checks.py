"""What doctor reports, and what it learns of a host's set-up."""

import re
from dataclasses import dataclass, field
from os.path import realpath
from pathlib import Path
from typing import Literal, NamedTuple

from ..hosts.fields import mapping
from ..model.errors import InputError
from . import settings
from .command import mentions, parse
from .entries import entries
from .hook_host import HookHost

PLUGIN_PREFIX = "turnfeed@"
# In Claude's settings Throughline is a command on the PATH, and in Codex's a script that Node runs.
_THROUGHLINE = (
    r"""\bthroughline(\.\w+)?['"]?\s+"""
    r"(process-turn|session-start|prompt-submit|inject-context|capture-tool|codex-hook)\b"
)

# Only `failed` means that capture is broken.
Status = Literal["ok", "skipped", "warning", "failed"]


class Check(NamedTuple):
    name: str
    status: Status
    message: str
    fix: str | None = None


class InstalledHook(NamedTuple):
    event: str
    # The file's path, or the plugin's id.
    source: str
    scope: str
    command: str = ""
    is_async: bool = False


@dataclass
class Setup:
    host: HookHost
    hooks: list[InstalledHook] = field(default_factory=list)
    # What only this host's settings can get wrong.
    checks: list[Check] = field(default_factory=list)
    # Variables that the settings give to hooks.
    environment: dict[str, object] = field(default_factory=dict)

    def read_text(self, path: Path) -> str:
        try:
            return settings.read(path)
        except InputError as error:
            self.checks.append(Check("settings", "failed", str(error), "correct the file"))
            return "{}"

    def add_hooks(self, values: settings.Settings, path: Path, scope: str) -> None:
        self.hooks += [
            InstalledHook(entry.event, str(path), scope, entry.command, entry.fields.get("async") is True)
            for entry in entries(values)
            if mentions(entry.command, self.host.hook_command)
        ]
        self._note_leftovers([entry.command for entry in entries(values)], path, scope)

    def add_plugin(self, plugin: str) -> None:
        self.hooks += [InstalledHook(event, plugin, "plugin") for event in self.host.timeouts]

    def _note_leftovers(self, commands: list[str], path: Path, scope: str) -> None:
        if any(parse(command, name) for command in commands for name in self.host.copied_commands):
            message = f"{path} has turnfeed's hook for another host, which {self.host.title} has copied"
            self.checks.append(Check("copied", "warning", message, self.host.how_to_install(scope)))
        if any(re.search(_THROUGHLINE, command) for command in commands):
            fix = "run Throughline's own `throughline uninstall`, or delete those entries"
            self.checks.append(Check("throughline", "warning", f"{path} still has Throughline's hooks", fix))


def table(values: settings.Settings, key: str) -> settings.Settings:
    """A nested object of someone else's file, or an empty one if it is anything else."""
    return mapping(values.get(key))


def distinct(files: list[tuple[Path, str]]) -> list[tuple[Path, str]]:
    """Each (path, scope) once: in the home folder, the project's settings are the user's."""
    real = [realpath(path) for path, _ in files]
    return [file for at, file in enumerate(files) if real[at] not in real[:at]]
