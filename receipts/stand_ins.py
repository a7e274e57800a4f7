"""The ACP recorder stores a run of its own where it cannot find the host's file.

The file may turn up later.
"""

from __future__ import annotations

from ..model.draft import FOLLOW, Draft
from . import details, family
from .store import Store
from .stored_runs import StoredRun


def absorb_stand_in(store: Store, run: StoredRun, draft: Draft) -> bool:
    """Put the recorder's run of the same turn under the file's, without its tokens. Followers have had it.

    Returns whether there was one. Needs a transaction.
    """
    during = """WHERE thread = ?1 AND at >= ?2 AND started_at <= ?2 AND audience = ?3
        AND launch IS NOT NULL AND source IS NULL AND parent IS NULL"""
    stand_in = store.first(StoredRun, during, run.thread, draft.started_at, FOLLOW)
    if stand_in:
        family.adopt(store, stand_in.id, run.id)
        store.run("UPDATE runs SET launch = ? WHERE id = ?", stand_in.launch, run.id)
        details.drop_requests(store, stand_in.id)
    return stand_in is not None
