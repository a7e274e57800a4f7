"""Ends the open runs that no parser will ever end."""

from ..hosts.protocol import BUSY, GONE, UNANSWERED_SILENCE_MS, UNKNOWN
from ..model.clock import now
from .events import HISTORY
from .sources import Source
from .store import Store
from .stored_runs import StoredRun
from .threads import is_wanted, thread_by_id
lazy from ..hosts import processes
lazy from .writer import interrupt

_WITHOUT_SOURCE = "WHERE status = 'open' AND source IS NULL"


def end_stranded_runs(store: Store) -> None:
    """A killed recorder's end at once, and the others after their silence."""
    for source in store.all(Source, "WHERE due <= ?", now()):
        if source.thread and not is_wanted(store, thread_by_id(store, source.thread)):
            _give_up(store, source)
    for run in store.all(StoredRun, _WITHOUT_SOURCE):
        state, due = _recorder_state(store, run), run.active_at + UNANSWERED_SILENCE_MS
        if state == GONE or (state == UNKNOWN and due <= now()):
            reason, at = ("host_exited", now()) if state == GONE else (None, due)
            with store.writing():
                is_still_open = store.first(StoredRun, f"{_WITHOUT_SOURCE} AND id = ?", run.id)
                announced = is_still_open and interrupt(store, run, reason, at)
            if announced:
                store.ring()


def _give_up(store: Store, source: Source) -> None:
    """The config has come to leave it out. Should it be wanted again, it is read from its start."""
    with store.writing():
        for run in store.all(StoredRun, "WHERE status = 'open' AND source = ?", source.id):
            interrupt(store, run, None, HISTORY)
        for table in ("checkpoints", "held", "open_texts"):
            store.run(f"DELETE FROM {table} WHERE source = ?", source.id)
        store.run("UPDATE sources SET size = NULL, due = NULL, commits = commits + 1 WHERE id = ?", source.id)


def _recorder_state(store: Store, run: StoredRun) -> str:
    launch = "SELECT domain, pid, tick, seen_at FROM launches WHERE id = ?"
    for domain, pid, tick, seen_at in store.rows(launch, run.launch):
        if processes.is_own_domain(domain):
            return BUSY if processes.is_running(pid, tick, seen_at) else GONE
    return UNKNOWN
