"""Claude Code's hook for SessionStart, Stop and SessionEnd."""

import os
import time

from ..hosts.claude import HOST
from ..hosts.claude.flush import Answer, find_answer, subagent_has_answer
from ..hosts.fields import label, string
from ..model.errors import InputError
from ..model.paths import storable
from ..receipts.markers import write_marker
from ..receipts.stored_runs import has_runs
from .capture import HookCall
lazy from ..model.saved import Json
lazy from ..receipts.store import Store
lazy from ..receipts.threads import Thread

FLUSH_SECONDS = 2.0
# An old version with --no-session-persistence never writes the file, and does not say so.
MISSING_FILE_SECONDS = 0.5
_POLL_SECONDS = 0.004


def capture(hook: HookCall, payload: Json) -> None:
    if os.path.basename(hook.path).startswith("rollout-"):
        return  # Codex runs the hooks of plugins made for Claude.
    if not os.path.exists(hook.path):
        hook.path = HOST.locate(hook.thread, hook.path) or hook.path
    saves_nothing = os.environ.get("CLAUDE_CODE_STARTER_SAVES_NOTHING") == "1"
    if not os.path.exists(hook.path) and (saves_nothing or not hook.is_stop):
        return
    # The payload's cwd follows the agent's `cd`. Both yield to the folder in the transcript's first row.
    hook.bind(storable(os.environ.get("CLAUDE_PROJECT_DIR", "")) or label(payload.get("cwd")) or None)
    began = time.monotonic()
    answer = _await_answer(hook, payload) if hook.is_stop and not saves_nothing else Answer.of_no_row()
    hook.pause(time.monotonic() - began)
    if answer and answer.row and not answer.is_closed_by_host:
        write_marker(hook.home, "stop", host=hook.host, thread=hook.thread, row=answer.row)

    def check(store: Store, thread: Thread) -> None:
        if answer is None and payload.get("last_assistant_message"):
            raise InputError("the answer did not reach the transcript in time", hook.path)
        if answer is None or (answer.row and not has_runs(store, thread.id)):
            hook.report_no_turn()

    hook.catch_up(check)


def _await_answer(hook: HookCall, payload: Json) -> Answer | None:
    """The flush barrier: Claude often fires Stop before its answer has reached the transcript."""
    prompt, text = label(payload.get("prompt_id")), string(payload.get("last_assistant_message")).strip()
    began, size_seen = time.monotonic(), -1
    while True:
        size = os.path.getsize(hook.path) if os.path.exists(hook.path) else None
        if size is not None and size != size_seen:
            size_seen = size
            if found := find_answer(
                hook.path, prompt, text, repeated=payload.get("stop_hook_active") is True
            ):
                return found
        waited = time.monotonic() - began
        if prompt and text and subagent_has_answer(hook.path, prompt, text):
            return Answer.of_no_row()
        if size is None and (waited >= MISSING_FILE_SECONDS or not text):
            return Answer.of_no_row()
        if waited >= FLUSH_SECONDS or not text:
            return None
        time.sleep(max(_POLL_SECONDS, waited / 16))
