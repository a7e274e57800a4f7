"""Chooses what `forget` and `prune` erase, and erases it from every file of the database."""

from __future__ import annotations

from typing import NamedTuple

from ..model.clock import now
from ..model.errors import StoreUnwritable
from ..receipts.erasure import GONE
from ..receipts.markers import apply_markers, write_marker
from ..receipts.store import Store
from ..receipts.threads import IN_PROJECT, storable, within
from .load import children
from .queries import by_prefix
from .selection import real_path


class Erasure(NamedTuple):
    """The stored runs to erase, and the span that also covers history which is found later."""

    runs: list[str]
    span: dict[str, object]


def of_project(store: Store, project: str) -> Erasure:
    project = real_path(project)
    return Erasure(_runs(store, IN_PROJECT, *within(project)), {"project": project, "before": now()})


def of_thread(store: Store, thread: str) -> Erasure:
    thread = storable(thread)
    return Erasure(_runs(store, "? IN (t.name, t.family)", thread), {"thread": thread, "before": now()})


def of_run(store: Store, prefix: str) -> Erasure:
    return Erasure(_runs(store, "r.id = ?", by_prefix(store, prefix, forgotten_too=True)), {})


def older_than(store: Store, before: int) -> Erasure:
    at_work = "r.status = 'open' AND EXISTS (SELECT 1 FROM requests WHERE run = r.id AND at >= ?1)"
    runs = _runs(store, f"r.at < ?1 AND NOT ({at_work})", before)
    # A date in the future must not go on to swallow turns that have yet to happen.
    return Erasure(runs, {"before": min(before, now()), "pruned": True})


def carry_out(store: Store, erasure: Erasure) -> None:
    write_marker(store.home, "forget", runs=erasure.runs, **erasure.span)
    apply_markers(store)
    # Deleted rows linger in free pages and in the WAL until both files are written anew.
    store.run("VACUUM")
    if store.value("PRAGMA wal_checkpoint(TRUNCATE)"):
        raise StoreUnwritable(
            "the runs are erased, but a reader keeps their bytes in the WAL; run this again"
        )


def _runs(store: Store, condition: str, *values: object) -> list[str]:
    """The ids of the runs that meet the condition, and of their sub-agents."""
    query = f"""SELECT r.id FROM runs r JOIN threads t ON t.id = r.thread
        WHERE r.status NOT IN {GONE} AND {condition}"""
    with store.reading():
        rowids = {rowid for (run,) in store.rows(query, *values) for rowid in (run, *children(store, run))}
        found = store.rows(
            "SELECT digest FROM runs WHERE id IN (SELECT value FROM json_each(?))", str([*rowids])
        )
    return [row["digest"] for row in found]
