"""The ACP recorder stores a run of its own where it does not read the host's file.

The file may turn up later, or an upgrade may add its host. What writes here needs a transaction.
"""

from ..model.draft import FOLLOW, Draft
from . import family
from .store import Store
from .stored_runs import StoredRun

_MOST_DELAY_MS = 10_000


def stand_in_for(store: Store, thread: int, draft: Draft) -> StoredRun | None:
    """The recorder's run of a turn that a file has given."""
    if draft.audience < FOLLOW:
        return None
    # One whose recorder was killed has no length. Its turn is the first that the host began soon after it.
    is_next = f"""at = started_at AND ?2 < at + {_MOST_DELAY_MS} AND NOT EXISTS (
        SELECT 1 FROM runs other WHERE other.thread = ?1 AND other.id != r.id
        AND other.started_at >= r.started_at AND other.started_at < ?2)"""
    during = f"""WHERE thread = ?1 AND started_at <= ?2 AND audience = ?3
        AND launch IS NOT NULL AND source IS NULL AND parent IS NULL AND (at >= ?2 OR ({is_next}))"""
    return store.first(StoredRun, during, thread, draft.started_at, FOLLOW)


def absorb_stand_in(store: Store, run: StoredRun, draft: Draft) -> bool:
    """Put the recorder's run of the same turn under the file's. Followers have had it.

    Returns whether there was one.
    """
    stand_in = stand_in_for(store, run.thread, draft)
    if stand_in:
        family.adopt(store, stand_in.id, run.id)
        _take_over(store, run, stand_in)
    if stand_in or run.parent:
        _drop_doubled_requests(store, run)
    return stand_in is not None


def _take_over(store: Store, run: StoredRun, stand_in: StoredRun) -> None:
    """A file may show of any ending only that no answer came. The recorder was told which it was."""
    reason = "(SELECT stop_reason FROM runs WHERE id = ?2)"
    launch = f"UPDATE runs SET launch = ?3, stop_reason = coalesce({reason}, stop_reason) WHERE id = ?1"
    store.run(launch, run.id, stand_in.id, stand_in.launch)
    if run.status == "interrupted" and stand_in.status in ("failed", "interrupted") and not stand_in.guessed:
        store.run("UPDATE runs SET status = ?, guessed = 0 WHERE id = ?", stand_in.status, run.id)
        told = "UPDATE texts SET (error, assistant) = (SELECT error, assistant FROM texts WHERE run = ?2)"
        store.run(f"{told} WHERE run = ?1", run.id, stand_in.id)


def _drop_doubled_requests(store: Store, run: StoredRun) -> None:
    """A stand-in keeps only the single requests that no file has, such as those that chose a model.

    What the agent reported as a sum has no time within the turn.
    """
    root = store.value("SELECT coalesce(root, id) FROM runs WHERE id = ?", run.id)
    for stand_in in store.all(StoredRun, "WHERE parent = ? AND source IS NULL AND launch IS NOT NULL", root):
        store.run(
            """DELETE FROM requests WHERE run = ?1 AND (at <= ?2 OR at >= ?3
                OR (input, cache_read, output) IN (
                    SELECT input, cache_read, output FROM requests WHERE run = ?4))""",
            *(stand_in.id, stand_in.started_at, stand_in.at, run.id),
        )
        store.run("INSERT OR IGNORE INTO unpriced (run) VALUES (?)", stand_in.id)
