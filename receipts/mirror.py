"""A catch-up that stays in memory, for readers that cannot or may not write.

The mirror is a database with the store's schema and a copy of one project's text-free rows. The same
catch-up runs on it, so it yields the same receipts and cursors as the store will.
"""

from __future__ import annotations

from .store import Store
from .threads import IN_PROJECT, within

_WHOLE = ("meta", "threads", "folders", "sources", "projects", "forgotten_runs", "forgotten_spans")
_BY_THREAD = ("stops", "runs", "receipts", "unpublished")


def mirror_of(disk: Store | None, home: str, project: str) -> Store:
    mirror = Store(home, ":memory:", None, disk.patience if disk else 0)
    mirror.migrate()
    if disk:
        mirror.run("ATTACH ? AS disk", disk.uri)
        threads = f"(SELECT id FROM threads t WHERE {IN_PROJECT})"
        with mirror.reading():
            for table in _WHOLE:
                mirror.run(f"INSERT OR REPLACE INTO main.{table} SELECT * FROM disk.{table}")
            for table in _BY_THREAD:
                copy = f"INSERT INTO main.{table} SELECT * FROM disk.{table} WHERE thread IN {threads}"
                mirror.run(copy, *within(project))
            mirror.run(
                f"""INSERT INTO main.checkpoints SELECT * FROM disk.checkpoints
                WHERE source IN (SELECT id FROM sources WHERE thread IN {threads})""",
                *within(project),
            )
        mirror.run("DETACH disk")
    return mirror
