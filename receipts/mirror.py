"""A catch-up that stays in memory, for readers that cannot or may not write.

The mirror is a database with the store's schema, and a copy of its rows but for steps, tokens and ended
runs' texts. The same catch-up runs on it, so it yields the same receipts and cursors as the store will.
"""

from collections.abc import Collection

from .opening import empty_store
from .store import LISTED, Store, json_ids
from .survey import uprooted_sources
from .threads import IN_PROJECT, within

# All runs, since a fork in this project may have copied turns of any other.
_WHOLE = (
    "meta",
    "threads",
    "listings",
    "databases",
    "sources",
    "projects",
    "forgotten_runs",
    "forgotten_spans",
    "stops",
    "runs",
)
# Without its checkpoint, another project's source would only be read again from its start.
_OF_SOURCES = ("checkpoints", "held", "open_texts", "unseen")
_OF_THREADS = ("receipts", "unpublished")
_FOR_STATUS = ("databases", "launches", "recorded", "sightings", "tariffs", "unlinked")
_OF_RUNS = ("texts", "chunks", "requests", "costs", "unpriced")


def mirror_of(disk: Store | None, home: str, project: str | None, in_full: Collection[int] = ()) -> Store:
    """For a project's wire. Without one it is for `status`, which needs some threads `in_full`.

    A store that is in memory already is its own mirror.
    """
    if disk and not disk.on_disk:
        return disk
    mirror = empty_store(home)
    mirror.keeps_details = project is None
    if disk is None:
        return mirror
    mirror.patience = disk.patience
    mirror.run("ATTACH ? AS disk", disk.uri)
    with mirror.reading():
        for table in _WHOLE:
            _copy(mirror, table, "1")
        if project is None:
            ids = json_ids(in_full)
            for table in _FOR_STATUS:
                _copy(mirror, table, "1")
            for table in _OF_RUNS:
                _copy(mirror, table, f"run IN (SELECT id FROM runs WHERE thread IN {LISTED})", ids)
        else:
            threads = mirror.column(f"SELECT id FROM threads t WHERE {IN_PROJECT}", *within(project))
            ids = json_ids([*threads, *(source.thread or 0 for source in uprooted_sources(mirror))])
        for table in _OF_THREADS:
            _copy(mirror, table, f"thread IN {LISTED}", ids)
        for table in _OF_SOURCES:
            _copy(mirror, table, f"source IN (SELECT id FROM sources WHERE thread IN {LISTED})", ids)
    mirror.run("DETACH disk")
    return mirror


def _copy(mirror: Store, table: str, condition: str, *values: str) -> None:
    columns = ", ".join(mirror.column("SELECT name FROM pragma_table_info(?, 'main')", table))
    copy = f"""INSERT OR REPLACE INTO main.{table} ({columns}) SELECT {columns} FROM disk.{table}
        WHERE {condition}"""
    mirror.run(copy, *values)
