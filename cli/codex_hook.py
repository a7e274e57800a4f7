"""usage: turnfeed codex-hook [--home STORE] [--config FILE]

Codex's hook for SessionStart, Stop and SessionEnd. It reads the payload on stdin.

example:
  turnfeed codex-hook <payload.json
"""

from ..hooks.codex import capture
from .hook import hook_main


def main(argv: list[str]) -> int:
    return hook_main("codex", capture, argv, __doc__)
