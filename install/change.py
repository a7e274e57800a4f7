"""Installs or uninstalls one host's hooks."""

from __future__ import annotations

import json
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..model.errors import TurnfeedError
from . import entries, settings
from .codex_setup import HOW_TO_TRUST, why_ignored
from .command import hook_command
from .hosts import CODEX, Host


class Change(NamedTuple):
    path: Path
    before: str
    after: str
    backup: Path | None
    # What is left for the user to do or know.
    notes: list[str]

    @property
    def changed(self) -> bool:
        return self.before != self.after


class EditByHand(TurnfeedError):
    """Settings that cannot be written. The message holds the edit."""


def install(host: Host, scope: str, dry_run: bool) -> Change:
    command = hook_command(host)
    events = {event: [entries.new_group(host, event, command)] for event in host.timeouts}
    by_hand = f"add these hooks yourself:\n{json.dumps({'hooks': events}, indent=2, ensure_ascii=False)}"
    change = _edit(host, scope, dry_run, lambda text: entries.add(text, host, command), by_hand)
    change.notes.extend(_install_notes(host, scope, change))
    return change


def uninstall(host: Host, scope: str, dry_run: bool) -> Change:
    by_hand = f"remove the hooks that run `turnfeed {host.hook_command}` yourself"
    return _edit(host, scope, dry_run, lambda text: entries.remove(text, host), by_hand)


def _edit(host: Host, scope: str, dry_run: bool, edit: Callable[[str], str], by_hand: str) -> Change:
    path, backup = host.settings(scope), None
    before = settings.read(path)
    after = edit(before)
    if after != before and not dry_run:
        with settings.locked():
            before = settings.read(path)
            after = edit(before)
            try:
                backup = settings.write(path, after, f"{host.name}-{scope}") if after != before else None
            except OSError as error:
                raise EditByHand(f"cannot be written ({error.strerror}); {by_hand}", str(path)) from error
    moved = entries.shifted(before, after, host) if host is CODEX else []
    notes = [
        f"This moves the {entry.event} hook `{entry.command}`, so Codex will ask you to trust it again."
        for entry in moved
    ]
    return Change(path, before, after, backup, notes)


def _install_notes(host: Host, scope: str, change: Change) -> Iterator[str]:
    if scope == "project" and _git_would_add(change.path):
        yield f"The hooks hold this machine's paths: add {host.project_file} to .gitignore."
    if host is CODEX:
        if reason := why_ignored(change.after):
            yield f"Codex ignores this whole file until you remove {reason}."
        if scope == "project":
            yield "Codex reads a project's hooks only if you trust the project."
        yield f"Codex runs a new or changed hook only once you trust it: {HOW_TO_TRUST}."


def _git_would_add(path: Path) -> bool:
    if not shutil.which("git"):
        return False
    # 0 is ignored, and 128 is outside a repository.
    return subprocess.run(["git", "check-ignore", "--quiet", path], capture_output=True).returncode == 1
