"""From a host's payload to an exit status. Nothing goes to stdout, and the status is never 2 ("block")."""

import json
import os
import sys
lazy from collections.abc import Callable

from ..hosts.fields import label
from ..model.errors import InputError, TurnfeedError, describe
from ..model.paths import absolute, native
from ..model.text import warn
from ..receipts.activity import log_failure, note_hook_ran
from ..receipts.markers import write_marker
from ..receipts.paths import store_home
from .capture import HookCall
lazy from ..model.saved import Json

_FAILED = {"claude": "HOOK_PROCESS_TURN_FAILED", "codex": "HOOK_CODEX_FAILED"}


def run_hook(
    host: str, capture: Callable[[HookCall, Json], None], home: str | None, config: str | None
) -> int:
    home = absolute(home) if home else store_home()
    try:
        payload = _payload()
        if _is_foreign(payload):
            return 0
        thread, path = label(payload.get("session_id")), label(payload.get("transcript_path"))
        event = payload.get("hook_event_name")
        if not thread or os.sep in thread:
            raise InputError("the hook's payload has no usable session_id")
        if os.environ.get("TURNFEED_DISABLE") == "1":
            write_marker(home, "hide", host=host, thread=thread)
            if event != "SessionStart":
                note_hook_ran(home, host)
        elif event == "SessionStart":
            pass  # It is there to hide a thread before its first prompt.
        elif not path:
            raise InputError("the hook's payload has no usable transcript_path")
        else:
            with HookCall(home, config, host, thread, absolute(native(path)), event != "SessionEnd") as hook:
                capture(hook, payload)
    except Exception as error:
        # The text of an unforeseen error could quote the transcript.
        message = str(error) if isinstance(error, TurnfeedError | OSError) else describe(error)
        log_failure(home, host, _FAILED[host], message)
        warn(f"{_FAILED[host]}: {message}")
        return 1
    return 0


def _payload() -> Json:
    try:
        payload = json.loads(sys.stdin.buffer.read().decode("utf-8", "replace").removeprefix("\ufeff"))
    except ValueError, RecursionError:
        payload = None
    if type(payload) is not dict:
        raise InputError("the hook's payload on stdin is not a JSON object in UTF-8")
    return payload


def _is_foreign(payload: Json) -> bool:
    """Cursor and Copilot run Claude's hooks too. Codex has no file for an ephemeral thread."""
    return (
        not {"cursor_version", "sessionId", "hookEventName", "transcriptPath", "thread-id"}.isdisjoint(
            payload
        )
        or payload.get("transcript_path", "") is None
        or payload.get("hook_event_name") not in (None, "SessionStart", "Stop", "SessionEnd")
    )
