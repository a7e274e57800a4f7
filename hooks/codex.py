"""Codex's Stop and SessionEnd hook. Codex writes the answer before Stop, so there is nothing to await."""

from __future__ import annotations

import os

from ..model.errors import InputError
from ..model.turn import run_id
from ..receipts import discovery
from ..receipts.activity import log_failure
from ..receipts.catchup import CatchUp
from ..receipts.markers import apply_markers
from ..receipts.threads import find_thread
from ..transcripts.fields import label
from .capture import Hook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..model.turn import Json


def capture(hook: Hook, payload: Json) -> None:
    if not hook.stopping and not os.path.exists(hook.path):
        return
    with hook.bind(None) as store:
        known = hook.source(store)
        apply_markers(store)
        if not known and ("_" in os.path.basename(hook.path) or not os.path.exists(hook.path)):
            # The thread has an earlier file, or this one was moved.
            discovery.discover(store, "codex", home=discovery.home_of("codex", hook.path))
        ids, named = hook.source(store), find_thread(store, "codex", hook.thread)
        thread = ids[1] if ids else named["id"] if named else 0
        if not store.value("SELECT 1 FROM sources WHERE thread = ?", thread):
            raise InputError("the rollout is missing, or does not start with session_meta", hook.path)
        catch_up = CatchUp(store)
        if not catch_up.wanted(thread):
            return
        catch_up.thread(thread)
        for path, reason in catch_up.unreadable.items():
            raise InputError(f"the rollout cannot be read: {reason}", path)
        turn = label(payload.get("turn_id"))
        stored = (
            "SELECT 1 FROM runs LEFT JOIN texts ON run = id WHERE digest = ? AND (assistant IS NOT '' OR ?)"
        )
        silent = not payload.get("last_assistant_message")
        if hook.stopping and turn and not store.value(stored, run_id("codex", turn), silent):
            log_failure(hook.home, "codex", "HOOK_NO_TURN", f"{hook.path}: a Stop gave no turn")
