"""What the ACP recorder added to a run from a host's file. Reading the file again cannot bring it back."""

from ..model.draft import METERED, PARTLY_METERED
from .prepared import Prepared
from .steps import pack, unpack
from .store import Store
from .stored_runs import StoredRun


def keep_recorded(store: Store, run: StoredRun, prepared: Prepared) -> None:
    """Carry it over to the run's new reading. Its requests are marked, and stay where they are."""
    draft = prepared.draft
    [(stop_reason, metered)] = store.rows("SELECT stop_reason, metered FROM runs WHERE id = ?", run.id)
    draft.stop_reason = draft.stop_reason or stop_reason
    if (metered, draft.metered) == (PARTLY_METERED, METERED):
        draft.metered = PARTLY_METERED
    in_file = unpack(prepared.chunks)
    has_plan = any(step["type"] == "plan" for step in in_file)
    calls = {step["id"] for step in in_file if step["type"] == "tool"}
    was_cut_short = draft.status == "open" and run.status != "open"
    kept = [
        step
        for step in unpack(store.column("SELECT events FROM chunks WHERE run = ? ORDER BY id", run.id))
        if (step["type"] == "plan" and not has_plan)
        or (step["type"] == "tool" and was_cut_short and step["id"] not in calls)
    ]
    if kept:
        prepared.chunks.append(pack(kept, store.config.redactor, is_cut=True))
