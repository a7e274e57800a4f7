"""Codex's hook. Codex writes the answer before Stop, so there is nothing to await."""

import os

from ..hosts.codex.parser import run_id_of
from ..hosts.fields import label
from ..model.errors import InputError
from ..receipts.sources import sources_of
from ..receipts.stored_runs import find_run
from ..receipts.texts import texts_of
from .capture import HookCall
lazy from ..model.saved import Json
lazy from ..receipts.store import Store
lazy from ..receipts.threads import Thread


def capture(hook: HookCall, payload: Json) -> None:
    if not hook.is_stop and not os.path.exists(hook.path):
        return

    def check(store: Store, thread: Thread) -> None:
        sources = sources_of(store, thread.id)
        if not sources:
            raise InputError("the rollout is missing, or does not start with session_meta", hook.path)
        for source in sources:
            if source.problem and not source.is_copy:
                raise InputError(f"the rollout cannot be read: {source.problem}", source.path)
        if id := run_id_of(label(payload.get("turn_id"))):
            run = find_run(store, id)
            is_silent = run and payload.get("last_assistant_message") and not texts_of(store, run).assistant
            if run is None or (is_silent and not run.is_erased):
                hook.report_no_turn()

    hook.bind(None)
    hook.catch_up(check)
