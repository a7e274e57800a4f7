"""Chooses what `forget` and `prune` erase, and erases it from every file of the database."""

from typing import NamedTuple

from ..model.clock import now
from ..model.errors import StoreUnwritable
from ..model.paths import storable
from ..receipts.family import descendants
from ..receipts.folders import typed_path
from ..receipts.markers import apply_markers, write_marker
from ..receipts.scope import Scope
from ..receipts.store import LISTED, Store, json_ids
from ..receipts.stored_runs import ERASED
from .filter_checks import NoMatch, check_thread
from .places import threads_in, threads_named
from .queries import by_prefix


class Erasure(NamedTuple):
    """The stored runs to erase, and the span that also covers history which is found later."""

    runs: list[str]
    span: dict[str, object]


def of_project(store: Store, project: str) -> Erasure:
    scope = Scope(typed_path(project))
    runs = _runs(store, f"t.id IN {LISTED}", json_ids(threads_in(store, scope)))
    return Erasure(runs, {"project": scope.folder, "before": now()})


def of_thread(store: Store, thread: str) -> Erasure:
    problem = check_thread(store, thread)
    if problem and not isinstance(problem, NoMatch):  # Its files may turn up later.
        raise problem
    [thread] = threads_named(store, thread) or [storable(thread)]
    return Erasure(_runs(store, "? IN (t.name, t.family)", thread), {"thread": thread, "before": now()})


def of_run(store: Store, prefix: str) -> Erasure:
    return Erasure(_runs(store, "r.id = ?", by_prefix(store, prefix, forgotten_too=True)), {})


def older_than(store: Store, before: int) -> Erasure:
    # An open turn may only be waiting. If its host is gone, the catch-up has ended it.
    runs = _runs(store, "max(r.at, r.active_at) < ? AND r.status != 'open'", before)
    # A date in the future must not go on to swallow turns that have yet to happen.
    return Erasure(runs, {"before": min(before, now()), "pruned": True})


def carry_out(store: Store, erasure: Erasure) -> None:
    write_marker(store.home, "forget", runs=erasure.runs, **erasure.span)
    apply_markers(store)
    if not store.scrub():
        raise StoreUnwritable(
            "the runs are erased, but a reader keeps their bytes in the WAL; run this again"
        )


def _runs(store: Store, condition: str, *values: object) -> list[str]:
    """The ids of the runs that meet the condition, and of their sub-agents."""
    query = f"""SELECT r.id FROM runs r JOIN threads t ON t.id = r.thread
        WHERE r.status NOT IN {ERASED} AND {condition}"""
    with store.reading():
        ids = {id for run in store.column(query, *values) for id in (run, *descendants(store, run))}
        return store.column(f"SELECT digest FROM runs WHERE id IN {LISTED}", json_ids(ids))
