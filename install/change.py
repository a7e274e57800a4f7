"""Installs or uninstalls one host's hooks."""

import json
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..model.errors import TurnfeedError
from . import backups, entries, settings
from .command import hook_fields
from .hook_host import HookHost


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


def install(host: HookHost, scope: str, dry_run: bool) -> Change:
    fields = hook_fields(host)
    events = {event: [entries.new_group(host, event, fields)] for event in host.timeouts}
    by_hand = f"add these hooks yourself:\n{json.dumps({'hooks': events}, indent=2, ensure_ascii=False)}"
    change = _edit(host, scope, dry_run, lambda text: entries.add(text, host, fields), by_hand, back_up=True)
    if scope == "project" and _git_would_add(change.path):
        change.notes.append(f"The hooks hold this machine's paths: add {host.project_file} to .gitignore.")
    change.notes.extend(host.install_notes(scope, change.after))
    return change


def uninstall(host: HookHost, scope: str, dry_run: bool) -> Change:
    by_hand = "remove the hooks that run turnfeed yourself"
    change = _edit(host, scope, dry_run, lambda text: entries.remove(text, host), by_hand, back_up=False)
    # Only after the edit: someone whose settings do not parse may need a backup.
    if old := backups.of_host(host.name):
        if not dry_run:
            backups.delete(old)
        count = "1 backup" if len(old) == 1 else f"{len(old)} backups"
        change.notes.append(f"{'would delete' if dry_run else 'deleted'} {count} of its settings")
    return change


def _edit(
    host: HookHost, scope: str, dry_run: bool, edit: Callable[[str], str], by_hand: str, *, back_up: bool
) -> Change:
    path, backup = host.settings(scope), None
    before = settings.read(path)
    after = edit(before)
    if after != before and not dry_run:
        with settings.locked():
            before = settings.read(path)
            after = edit(before)
            try:
                if after != before:
                    settings.check_writable(path)
                    backup = backups.back_up(path, host.name, scope) if back_up else None
                    settings.write(path, after)
            except OSError as error:
                raise EditByHand(f"cannot be written ({error.strerror}); {by_hand}", str(path)) from error
    return Change(path, before, after, backup, list(host.move_notes(entries.shifted(before, after, host))))


def _git_would_add(path: Path) -> bool:
    if not shutil.which("git"):
        return False
    # 0 is ignored, and 128 is outside a repository.
    return subprocess.run(["git", "check-ignore", "--quiet", path], capture_output=True).returncode == 1
