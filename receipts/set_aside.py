"""The damaged databases that repairs set aside. They hold text, which erasing and redacting must reach.

0.9.0's repair left runs behind in them, which are taken over before one is deleted.
"""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from ..model.draft import Draft
from ..model.errors import StoreUnwritable
from ..model.redact import REVISION as REDACTION
from . import events
from .forgotten import Erasures
from .layouts import insert_row, tables_with
from .mending import Mending
from .pages import Pages, Value
from .paths import SET_ASIDE
from .redaction import redact_again
from .salvage import salvage
from .store import Store
from .stored_runs import UNLISTED, StoredRun, find_run
from .threads import Thread, may_be_stored, thread_by_digest, thread_by_id
from .writer import interrupt

# These tables place a run among the others of its own store.
_NOT_DETAILS = ("receipts", "unpublished", "events", "unseen", "unlinked")
# SQLite's name for a database in a temporary file that no other process can open, and no kill leaves behind.
_PRIVATE = ""


@contextmanager
def pages_of(path: str) -> Iterator[Pages]:
    with ExitStack() as stack:
        database, wal = stack.enter_context(open(path, "rb")), None
        with suppress(FileNotFoundError):
            wal = stack.enter_context(open(path + "-wal", "rb"))
        yield Pages(database, wal)


def note_salvaged(store: Store, path: str, redaction: int) -> None:
    """The store has all that can be read of this database, which has passed that revision of the redactor."""
    store.set_meta(os.path.basename(path), redaction)


def _take_over(store: Store) -> None:
    """Store the runs that only a database set aside has."""
    for path in _databases(store.home):
        if store.meta(os.path.basename(path)) is None:
            with _writable(store.home), pages_of(path) as pages, Store(store.home, _PRIVATE, None, 0) as old:
                old.config = store.config
                mending = Mending(old, salvage(pages, old))
                mending.run()
                mending.settle_homeless_runs()
                redact_again(old, lambda _: None)
                with store.writing():
                    _Transfer(old, store).run()
                    note_salvaged(store, path, 0)


def delete(store: Store, *, only_unredacted: bool = False) -> None:
    """Call it after a catch-up. `only_unredacted` spares those that have passed today's redactor."""
    _take_over(store)
    spared = [
        os.path.basename(path)
        for path in _databases(store.home)
        if only_unredacted and store.meta(os.path.basename(path)) == REDACTION
    ]
    for name in os.listdir(store.home):
        if name.startswith(SET_ASIDE) and not name.startswith(tuple(spared)):
            store.sync()
            with _writable(store.home), suppress(FileNotFoundError):
                os.remove(os.path.join(store.home, name))


def _databases(home: str) -> list[str]:
    names = [name for name in os.listdir(home) if re.fullmatch(rf"{re.escape(SET_ASIDE)}\d+", name)]
    return [os.path.join(home, name) for name in sorted(names, reverse=True)]


@contextmanager
def _writable(home: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"a database that a repair set aside cannot be read or deleted: {error.strerror}"
        raise StoreUnwritable(cause, home) from None


class _Transfer:
    """Copies runs from one store to another, where they are history. Needs a transaction in the new one."""

    def __init__(self, old: Store, store: Store) -> None:
        self._old, self._store = old, store
        self._details = [table for table in tables_with(old, "run") if table not in _NOT_DETAILS]

    def run(self) -> None:
        old, copied = self._old, []
        with old.writing():
            for run in old.all(StoredRun, "WHERE status = 'open'"):
                interrupt(old, run, None, events.HISTORY)
        for thread in old.all(Thread, "WHERE NOT hidden"):
            listed = old.all(StoredRun, f"WHERE thread = ? AND status NOT IN {UNLISTED}", thread.id)
            if lacking := [run for run in listed if not find_run(self._store, run.digest)]:
                copied += self._copy_thread(thread, lacking)
        for run in sorted(copied, key=lambda run: run.at):
            self._link_and_announce(run)

    def _copy_thread(self, old: Thread, runs: list[StoredRun]) -> list[StoredRun]:
        store = self._store
        [row] = self._rows("threads", "id = ?", old.id)
        insert_row(store, "threads", row | {"length": 0, "tip_at": None, "title": None})
        thread = thread_by_digest(store, old.host, old.digest)
        assert thread
        if thread.project is None and old.project:
            # A marker has named it, and no file says where it was.
            place = "UPDATE threads SET project = ?, repo = ?, worktree = ?, remote = ? WHERE id = ?"
            store.run(place, old.project, old.repo, old.worktree, old.remote, thread.id)
            thread = thread_by_id(store, thread.id)
        erasures = Erasures(store, thread)
        wanted = [run for run in runs if may_be_stored(store, thread) and not erasures.cover(_outline(run))]
        for run in wanted:
            self._copy_run(run, thread)
        if wanted == runs:
            store.run("UPDATE threads SET title = coalesce(title, ?) WHERE id = ?", old.title, thread.id)
        return wanted

    def _copy_run(self, run: StoredRun, thread: Thread) -> None:
        store = self._store
        [row] = self._rows("runs", "id = ?", run.id)
        unplaced = dict.fromkeys(("source", "parent", "root", "announced"))
        insert_row(store, "runs", row | unplaced | {"thread": thread.id})
        id = store.db.last_insert_rowid()
        for table in self._details:
            for detail in self._rows(table, "run = ?", run.id):
                insert_row(store, table, detail | {"run": id})
        of_run = """call IN (SELECT value FROM tags WHERE run = ?1 AND kind = 'call')
            OR (launch = ?2 AND at BETWEEN ?3 AND ?4)"""
        for read in self._rows("reads", of_run, run.id, run.launch, run.started_at, run.at):
            insert_row(store, "reads", read)

    def _rows(self, table: str, condition: str, *values: Value) -> list[dict[str, Value]]:
        """Without their ids, which are taken in the other store."""
        names = self._old.column("SELECT name FROM pragma_table_info(?) WHERE name != 'id'", table)
        columns = ", ".join(f'"{name}"' for name in names)
        rows = self._old.rows(f"SELECT {columns} FROM {table} WHERE {condition}", *values)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def _link_and_announce(self, old: StoredRun) -> None:
        store, run = self._store, find_run(self._store, old.digest)
        assert run
        for column in ("parent", "root"):
            above = f"SELECT a.digest FROM runs r JOIN runs a ON a.id = r.{column} WHERE r.id = ?"
            link = f"UPDATE runs SET {column} = (SELECT id FROM runs WHERE digest = ?) WHERE id = ?"
            store.run(link, self._old.value(above, old.id), run.id)
        events.announce(store, run, run.status, events.HISTORY)


def _outline(run: StoredRun) -> Draft:
    """As much of a draft as shows whether it was forgotten."""
    draft = Draft(run.digest)
    draft.started_at, draft.active_at, draft.completed_at = run.started_at, run.active_at, run.at
    return draft
