"""What has been forgotten, and so must not be stored again."""

from ..model.clock import now
from .markers import write_marker
from .rows import Row
from .store import Store
from .stored_runs import ERASED, FORGOTTEN_OPEN
from .threads import Thread
lazy from ..model.draft import Draft
lazy from .scope import Scope

_DAY_MS = 24 * 60 * 60 * 1000
_THREADS_ALIKE = """SELECT t.id FROM sources s JOIN threads own ON own.id = s.thread
    JOIN threads t ON t.host = own.host AND t.project IS own.project WHERE s.id = :source"""


class Span(Row):
    """What a project or a thread began before a time. With neither, what was over before it anywhere."""

    TABLE = "forgotten_spans f"

    project: str | None
    thread: str | None
    before: int

    def reaches(self, thread: Thread) -> bool:
        if self.project:
            return Scope(self.project).covers(thread.project, thread.repo, thread.remote, thread.machine)
        return self.thread in (None, thread.name, thread.family)


class Erasures:
    """What has been forgotten of one thread, for the runs that its files give."""

    def __init__(self, store: Store, thread: Thread) -> None:
        self._store = store
        self._spans = [span for span in store.all(Span, "") if span.reaches(thread)]

    def cover(self, draft: Draft) -> bool:
        last_at_work = max(draft.active_at, draft.completed_at or 0)
        for (before,) in self._store.rows("SELECT before FROM forgotten_runs WHERE digest = ?", draft.id):
            if before is None or last_at_work < before:
                return True
        return any(
            0 < ((draft.started_at or 0) if span.project or span.thread else last_at_work) < span.before
            for span in self._spans
        )

    def cover_held(self, source: int, at: int) -> bool:
        return any(at < span.before for span in self._spans) or is_of_erased_run(self._store, source, at)


def is_of_erased_run(store: Store, source: int, at: int) -> bool:
    """Whether what a source says at this time is part of an erased run.

    What it says before any run of its own began is a copy, as in a fork, and may be of any thread of the
    same host and project.
    """
    has_begun = store.value("SELECT 1 FROM runs WHERE source = ? AND started_at <= ? LIMIT 1", source, at)
    whose = "source = :source" if has_begun else f"at >= :at AND thread IN ({_THREADS_ALIKE})"
    # The next prompt can have the very time of a run's end.
    during = f"started_at <= :at AND :at < active_at + (status = '{FORGOTTEN_OPEN}')"
    query = f"SELECT 1 FROM runs WHERE {whose} AND status IN {ERASED} AND {during} LIMIT 1"
    return bool(store.value(query, {"source": source, "at": at}))


def correct_fast_clock(store: Store) -> None:
    """Call it before storing: a span that ends in the future would swallow new turns."""
    for before, earlier in _spans_ahead_of_the_clock(store):
        if store.on_disk:
            write_marker(store.home, "clock", before=before, earlier=earlier)
        with store.writing():
            move_span(store, before, earlier)


def _spans_ahead_of_the_clock(store: Store) -> list[tuple[int, int]]:
    """The times of the spans that were made under a fast clock, each with a time that is surely earlier.

    What was stored then is erased by its id. A span serves only for old history that turns up later.
    """
    ahead = store.column("SELECT DISTINCT before FROM forgotten_spans WHERE before > ?", now())
    if not ahead:
        return []
    newest = f"SELECT coalesce(max(at) + 1, 0) FROM runs WHERE status IN {ERASED} AND at < ?"
    return [(before, store.value(newest, now() - _DAY_MS)) for before in ahead]


def move_span(store: Store, before: int, earlier: int) -> None:
    """Needs a transaction."""
    store.run("UPDATE forgotten_spans SET before = ? WHERE before = ?", earlier, before)
