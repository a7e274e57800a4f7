"""Which endings are news to a follower, and which are history that the store has only now come to read."""

from .. import hosts
from ..model.clock import now
from .store import Store
lazy from .stored_runs import StoredRun

# With a host's name, the key in `meta` of the time from which the store has been reading that host.
_NEWS_FROM = "news_from:"
# A turn that ended this long before a look at everything, and was not there then, has come from elsewhere.
_LATE_MS = 24 * 60 * 60 * 1000
_SURVEY_STEP_MS = 60 * 60 * 1000


def is_history(store: Store, run: StoredRun, ended_at: int) -> bool:
    is_late = ended_at < min(store.meta("surveyed_at"), now()) - _LATE_MS
    return bool(run.imported) or is_late or _was_unread(store, run, ended_at)


def _was_unread(store: Store, run: StoredRun, ended_at: int) -> bool:
    """Whether it ended while the store did not read its host, as before the upgrade that added that."""
    since = "SELECT m.value FROM threads t JOIN meta m ON m.key = ? || t.host WHERE t.id = ?"
    # A time that is still to come was taken from a fast clock.
    return bool(run.source) and ended_at < (store.value(since, _NEWS_FROM, run.thread) or 0) <= now()


def note_survey(store: Store, began_at: int) -> None:
    """All that the hosts' folders held at this time is stored."""
    if abs(began_at - store.meta("surveyed_at")) > _SURVEY_STEP_MS:
        # An older time only lets more count as news.
        store.write_if_free(lambda: store.set_meta("surveyed_at", began_at))


def meet_hosts(store: Store) -> None:
    """Call it before looking at all hosts. What a new one has done so far is history."""
    if any(store.meta(_NEWS_FROM + host) is None for host in hosts.NAMES):
        with store.writing():
            note_new_hosts(store)


def note_new_hosts(store: Store) -> None:
    insert = "INSERT OR IGNORE INTO meta (key, value) VALUES (?, ?)"
    store.run_many(insert, [(_NEWS_FROM + host, now()) for host in hosts.NAMES])


def passes_over(store: Store, host: str) -> bool:
    """Ask when a host has something new. If the config leaves it out, that is history once it is read."""
    if host in store.config.hosts:
        return False
    store.write_if_free(lambda: store.set_meta(_NEWS_FROM + host, now()))
    return True
