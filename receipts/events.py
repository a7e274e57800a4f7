"""What `follow` delivers: one event for each ending, in the order that the store learnt of them."""

from ..model.clock import now
from ..model.draft import FOLLOW
from .news import is_history
from .store import Store
from .stored_runs import StoredRun

# The time of an event that only a follower from the start is given.
HISTORY = 0


def announce(store: Store, run: StoredRun, kind: str, ended_at: int) -> bool:
    """Returns whether there is a new event. Needs a transaction."""
    if run.audience < FOLLOW or kind == run.announced:
        return False
    insert = "INSERT INTO events (run, kind, stored_at, ended_at) VALUES (?, ?, ?, ?)"
    store.run(insert, run.id, kind, now(), HISTORY if is_history(store, run, ended_at) else ended_at)
    store.run("UPDATE runs SET announced = ? WHERE id = ?", kind, run.id)
    run.announced = kind
    return True
