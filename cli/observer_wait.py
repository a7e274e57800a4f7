"""usage: turnfeed observer-wait --project ABS --after-cursor C [--timeout-seconds 1..3600] --json

Block until the project has a completed turn past the cursor.

example:
  turnfeed observer-wait --project "$PWD" --after-cursor "$cursor" --json
"""

import os
import signal

from ..feed._results import WAIT_SCHEMA
from ..model.errors import Cancelled
from ..model.text import json_line
from .options import wants_help
from .wire import number, project_feed, report_failure, wire_options


class _Abandoned:
    """Set by SIGINT, SIGTERM or the death of the parent process."""

    def __init__(self) -> None:
        self._parent, self._signalled = os.getppid(), False
        for kind in (signal.SIGINT, signal.SIGTERM):
            signal.signal(kind, self._note)

    def _note(self, *_: object) -> None:
        self._signalled = True

    def is_set(self) -> bool:
        return self._signalled or os.getppid() != self._parent


def main(argv: list[str]) -> int:
    if wants_help(argv, __doc__):
        return 0
    cancel = _Abandoned()
    options = wire_options(argv, ("--after-cursor",), ("--timeout-seconds",))
    timeout = number(options, "--timeout-seconds", 3600, 3600)
    wake = project_feed(options).wait(options["--after-cursor"], timeout=timeout, cancel=cancel)
    print(json_line(wake.to_json()))
    return 0


def report(error: BaseException) -> int:
    codes = {Cancelled: "CANCELLED", KeyboardInterrupt: "CANCELLED"}
    return report_failure(error, WAIT_SCHEMA, codes, "E_OBSERVER_WAIT_")
