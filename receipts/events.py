"""What `follow` delivers: one event for each ending, in the order that the store learnt of them."""

from __future__ import annotations

from ..model.clock import now
from ..model.draft import FOLLOW
from .store import NEWS_FROM, Store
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
    if (
        run.imported
        or ended_at < min(store.meta("surveyed_at"), moment) - _LATE_MS
        or _was_unread(store, run, ended_at)
    ):
        ended_at = HISTORY
    insert = "INSERT INTO events (run, kind, stored_at, ended_at) VALUES (?, ?, ?, ?)"
    store.run(insert, run.id, kind, moment, ended_at)
    store.run("UPDATE runs SET announced = ? WHERE id = ?", kind, run.id)
    run.announced = kind
    return True


def _was_unread(store: Store, run: StoredRun, ended_at: int) -> bool:
    """Whether it ended while the store did not read its host, as before the upgrade that added that."""
    since = "SELECT m.value FROM threads t JOIN meta m ON m.key = ? || t.host WHERE t.id = ?"
    # A time that is still to come was taken from a fast clock.
    return bool(run.source) and ended_at < (store.value(since, NEWS_FROM, run.thread) or 0) <= now()


def note_survey(store: Store, began_at: int) -> None:
    """All that the hosts' folders held at this time is stored."""
    if abs(began_at - store.meta("surveyed_at")) > _SURVEY_STEP_MS:
        # An older time only lets more count as news.
        store.write_if_free(lambda: store.set_meta("surveyed_at", began_at))
