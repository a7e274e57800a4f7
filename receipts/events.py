"""What `follow` delivers: one event for each ending, in the order that the store learnt of them."""

from __future__ import annotations

from ..model.clock import now
from ..model.draft import FOLLOW
from ..model.errors import StoreUnwritable
from .store import Store
from .stored_runs import StoredRun

# The time of an event that only a follower from the start is given.
HISTORY = 0
# A turn that ended this long before a look at everything, and was not there then, has come from elsewhere.
_LATE_MS = 24 * 60 * 60 * 1000
_SURVEY_STEP_MS = 60 * 60 * 1000


def announce(store: Store, run: StoredRun, kind: str, ended_at: int) -> bool:
    """Returns whether there is a new event. Needs a transaction."""
    if run.audience < FOLLOW or kind == run.announced:
        return False
    moment = now()
    if ended_at < min(store.meta("surveyed_at"), moment) - _LATE_MS:
        ended_at = HISTORY
    insert = "INSERT INTO events (run, kind, stored_at, ended_at) VALUES (?, ?, ?, ?)"
    store.run(insert, run.id, kind, moment, ended_at)
    store.run("UPDATE runs SET announced = ? WHERE id = ?", kind, run.id)
    run.announced = kind
    return True


def note_survey(store: Store, began_at: int) -> None:
    """All that the hosts' folders held at this time is stored."""
    if abs(began_at - store.meta("surveyed_at")) > _SURVEY_STEP_MS:
        try:
            with store.writing(wait=False):
                store.set_meta("surveyed_at", began_at)
        except StoreUnwritable:
            pass  # An older time only lets more count as news.
