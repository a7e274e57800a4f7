"""The hosts that take hooks. Each has a module of its own."""

from .claude import CLAUDE
from .codex import CODEX

HOSTS = {host.name: host for host in (CLAUDE, CODEX)}
