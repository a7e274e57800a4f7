"""usage: turnfeed process-turn [--home STORE] [--config FILE]

Claude Code's hook for SessionStart, Stop and SessionEnd. It reads the payload on stdin.

example:
  turnfeed process-turn <payload.json
"""

from ..hooks.claude import capture
from .hook import hook_main


def main(argv: list[str]) -> int:
    return hook_main("claude", capture, argv, __doc__)
