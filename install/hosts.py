"""The hosts that take hooks, and the file that each keeps them in."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from ..receipts.paths import host_home


class Host(NamedTuple):
    name: str
    title: str
    hook_command: str
    user_file: str
    project_file: str
    # Seconds, by event. Stop's covers the flush barrier, a held lock and a long first backfill.
    timeouts: dict[str, int]

    @property
    def home(self) -> Path:
        return Path(host_home(self.name))

    def settings(self, scope: str) -> Path:
        return self.home / self.user_file if scope == "user" else Path.cwd() / self.project_file


CLAUDE = Host(
    name="claude",
    title="Claude Code",
    hook_command="process-turn",
    user_file="settings.json",
    # Not settings.json, which people commit: the command holds this machine's paths.
    project_file=".claude/settings.local.json",
    timeouts={"Stop": 60, "SessionEnd": 10},
)
CODEX = Host(
    name="codex",
    title="Codex",
    hook_command="codex-hook",
    user_file="hooks.json",
    project_file=".codex/hooks.json",
    # Codex cuts a longer SessionEnd timeout to 3, with a warning at every start.
    timeouts={"Stop": 60, "SessionEnd": 3},
)
HOSTS = {host.name: host for host in (CLAUDE, CODEX)}
