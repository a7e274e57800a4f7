"""How a call ended, by what the model was told of it. The rollout keeps no flag for that."""

import re

# A command's own output follows this line, and may say anything.
_BODY = "\nOutput:"
_MAX_HEAD = 20_000
_EXIT_CODE = r"(?m)^(?:Process exited with code|Exit code:) (-?\d{1,12})\r?$"
_EXIT_CODE_IN_JSON = r'"metadata":\s*\{\s*"exit_code":\s*(-?\d{1,12})'
_RUNNING = r"(?m)^(?:Process running with session ID|Script running with cell ID) (\S+)"
# Codex words the errors of its own tools in these few ways.
_FAILURE = r"""(?x)
    (?:Wall\ time:.*\n)? aborted\b
  # As in "write_stdin failed: ...".
  | [\w/-]+ (?:\ [\w/-]+){0,2} \ (?:failed|rejected)(?::|\ for\ |\ by\ |\ in\ |\n|$)
  | `(?s:.{1,2000}?)`\ rejected:
  | (?:failed|unable)\ (?:to|in)\b
  | (?:execution\ )?error:\s
  | unsupported\ (?:custom\ tool\ )?call
  | [a-z_]+\ (?:must\ be|is\ unavailable|is\ not\ (?:allowed|available|supported))\b     # a bad argument
  | Full-history\ forked\ agents
"""


class Outcome:
    """`session` is the id by which the model polls a command that is still running."""

    def __init__(self, output: str) -> None:
        self.status, self.session = "completed", ""
        self.exit_code: int | None = None
        head = output[:_MAX_HEAD].partition(_BODY)[0]
        if output.startswith('{"output"'):
            code = re.search(_EXIT_CODE_IN_JSON, output[-200:])
        else:
            code = re.search(_EXIT_CODE, head) if len(head) < len(output) or len(head) < 200 else None
        if code:
            self.exit_code = int(code[1])
            self.status = "failed" if self.exit_code else "completed"
        elif running := re.search(_RUNNING, head):
            self.status, self.session = "in_progress", running[1]
        elif re.match(_FAILURE, head):
            self.status = "failed"
