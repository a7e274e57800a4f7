"""What install and doctor need to know of a host that takes hooks."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from ..hosts import host_named
lazy from .checks import Setup
lazy from .entries import Entry
lazy from .settings import Settings


class HookHost(NamedTuple):
    """No field has a default, so that a new host cannot pass for another by leaving one out."""

    name: str
    title: str
    hook_command: str
    # Other hosts' hook commands, which this host copies into its own file.
    copied_commands: tuple[str, ...]
    user_file: str
    project_file: str
    # Seconds, by event. They leave room for a slow machine.
    timeouts: dict[str, int]
    # The fields of an entry that runs these words on Windows.
    windows_fields: Callable[[list[str]], Settings]
    # What the user must know after an install, given its scope and the file's new text.
    install_notes: Callable[[str, str], Iterable[str]]
    # What the user must know when an edit has moved these hooks of other people's.
    move_notes: Callable[[list[Entry]], Iterable[str]]
    # Our hooks in the host's settings and plugins, and what would keep them from running.
    inspect: Callable[[], Setup]

    @property
    def home(self) -> Path:
        return Path(host_named(self.name).home(os.environ))

    def settings(self, scope: str) -> Path:
        return self.home / self.user_file if scope == "user" else Path.cwd() / self.project_file

    def how_to_install(self, scope: str = "user") -> str:
        return f"run `turnfeed install --host {self.name}{' --scope project' if scope == 'project' else ''}`"
