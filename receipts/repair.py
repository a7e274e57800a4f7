"""Rebuilds a damaged database from its own pages, the markers and the hosts' files.

The new one is built apart, under the old one's write lock, and then takes its place in one step. So a repair
that is killed has changed nothing, and a hook that runs meanwhile leaves its turn to the next catch-up.
"""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from glob import escape, glob
from typing import BinaryIO, NamedTuple

import apsw

from ..model.clock import now
from ..model.errors import StoreDamaged, StoreUnwritable
from ..model.redact import REVISION as REDACTION
from . import relinking, set_aside
from .catchup import CatchUp
from .mending import Mending
from .opening import file_uri
from .pages import PAGE_SIZE
from .paths import DATABASE, SET_ASIDE, private
from .salvage import Losses, salvage
from .sources import Source
from .store import LISTED, Store, explain, json_ids
from .stored_runs import UNLISTED
from .upgrade import Upgrade

_PATIENCE = 10
_UNFINISHED = "-new"


class Repair(NamedTuple):
    """What became of the runs."""

    # Where the damaged database is now. None if it was deleted, since an older redactor had been over it.
    set_aside: str | None
    kept: int
    # Those of which neither the database nor the hosts' files have the prompt and the answer.
    lost: int
    # Those that are kept, but lack tool calls, tokens or other details.
    incomplete: int
    # False if the damage also hides how many runs there were.
    is_exact: bool
    keeps_follow_cursors: bool


def rebuild(home: str, config_path: str | None) -> Repair:
    """No other repair may be running."""
    path, aside = os.path.join(home, DATABASE), os.path.join(home, f"{SET_ASIDE}{time.time_ns()}")
    for leftover in glob(os.path.join(escape(home), f"{SET_ASIDE}*{_UNFINISHED}*")):
        os.remove(leftover)
    try:
        with (
            # This file is closed last, since closing it drops the locks that SQLite holds on it.
            open(path, "rb") as damaged,
            _new_store(home, aside + _UNFINISHED, config_path) as store,
            _replacing(store, path, aside + _UNFINISHED),
        ):
            _copy_aside(damaged, path, aside)
            with set_aside.pages_of(aside) as pages:
                losses = salvage(pages, store)
            repair = _restore(store, losses, aside)
    except OSError as error:
        raise StoreUnwritable(f"the store cannot be rebuilt: {error.strerror}", home) from None
    store.ring()
    return repair


@contextmanager
def _new_store(home: str, path: str, config_path: str | None) -> Iterator[Store]:
    os.close(private(path, os.O_CREAT | os.O_EXCL))
    try:
        with Store(home, file_uri(path, "mode=rw"), config_path, _PATIENCE) as store:
            # Until it is in place, a crash only means starting again.
            store.run("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")
            yield store
    finally:
        with suppress(FileNotFoundError):
            os.remove(path)


@contextmanager
def _replacing(store: Store, path: str, new_path: str) -> Iterator[None]:
    """Keeps writers out of the database at `path`, and then gives it the store's content."""
    with ExitStack() as stack:
        old = stack.enter_context(Store(store.home, file_uri(path, "mode=rw"), None, _PATIENCE))
        try:
            # A backup into it is one transaction, which open connections see like any other.
            backup = stack.enter_context(closing(old.db.backup("main", store.db, "main")))
            store.run("PRAGMA user_version = 0")  # A backup of no pages would be finished at once.
            backup.step(0)
        except apsw.Error as error:
            if not isinstance(problem := explain(error, store.home), StoreDamaged):
                raise problem from error
            with suppress(apsw.Error):
                stack.close()
            yield
            _put_in_place(store, path, new_path)
            return
        yield
        try:
            backup.step()
            backup.finish()
        except apsw.Error as error:
            raise explain(error, store.home) from error
        old.run("PRAGMA wal_checkpoint(TRUNCATE)")


def _put_in_place(store: Store, path: str, new_path: str) -> None:
    """For a database that SQLite cannot even lock. No one else can be writing to it either."""
    store.run("PRAGMA journal_mode = WAL")
    store.close()
    with open(new_path, "r+b") as file:
        os.fsync(file.fileno())
    # The new database must never meet the old one's WAL, which has been copied aside.
    for suffix in ("-wal", "-shm"):
        with suppress(FileNotFoundError):
            os.remove(path + suffix)
    os.replace(new_path, path)


def _copy_aside(damaged: BinaryIO, path: str, aside: str) -> None:
    _copy(damaged, aside)
    with suppress(FileNotFoundError), open(path + "-wal", "rb") as wal:
        if os.fstat(wal.fileno()).st_size:
            _copy(wal, aside + "-wal")


def _copy(source: BinaryIO, path: str) -> None:
    with open(path, "xb", opener=private) as copy:
        for place in range(0, os.fstat(source.fileno()).st_size, PAGE_SIZE):
            try:
                source.seek(place)
                page = source.read(PAGE_SIZE)
            except OSError:
                page = bytes(PAGE_SIZE)  # A bad sector is one more damaged page.
            copy.write(page)
        copy.flush()
        os.fsync(copy.fileno())


def _restore(store: Store, losses: Losses, aside: str) -> Repair:
    redaction = store.value("SELECT min(redaction) FROM runs WHERE redaction") or REDACTION
    mending = Mending(store, losses)
    mending.run()
    has_events = relinking.has_all_events(store, may_lack_the_last="events" in losses.tables)
    broken = relinking.broken_chains(store)
    newest = store.value("SELECT coalesce(max(id), 0) FROM runs")
    stored_until = store.value("SELECT max(stored_at) FROM events") or now()
    with store.writing():
        if has_events and "meta" in losses.tables:
            # The store's id may be lost. A cursor at one of these events shows by its run that it is ours.
            store.set_meta("inherited_events", store.value("SELECT coalesce(max(seq), 0) FROM events"))
        set_aside.note_salvaged(store, aside, redaction)
    if mending.needs_refill:
        _refill(store)
    # A turn that began after the last that was stored is new, and stands for none that is lost.
    found_again = store.value(
        "SELECT count(*) FROM runs WHERE id > ? AND started_at <= ?", newest, stored_until
    )
    with store.writing():
        mending.settle_homeless_runs()
        relinking.relink(store, broken, lost_the_line=bool(losses.tables & {"unpublished", "receipts"}))
        if not has_events:
            relinking.renew_events(store)
    textless = store.column(
        f"""SELECT id FROM runs WHERE status NOT IN {UNLISTED} AND status != 'open'
        AND id NOT IN (SELECT run FROM texts)"""
    )
    listed = store.value(f"SELECT count(*) FROM runs WHERE status NOT IN {UNLISTED}")
    return Repair(
        aside,
        kept=listed - len(textless),
        lost=len(textless) + max(len(mending.unknown) - found_again, 0),
        incomplete=_without_files(store, mending.incomplete - set(textless)),
        is_exact="runs" not in losses.tables - losses.counted,
        keeps_follow_cursors=has_events,
    )


def _refill(store: Store) -> None:
    """An upgrade corrects runs in place from the files that are still there, which is just what is needed."""
    Upgrade(store).identify_again()
    CatchUp(store).machine()
    # Only now, since the catch-up has found the sources again whose rows were lost.
    with store.writing():
        store.run("UPDATE sources SET revision = 0 WHERE revision IS NOT NULL")
    Upgrade(store).run(lambda _: None)


def _without_files(store: Store, runs: set[int]) -> int:
    sources = store.all(Source, f"WHERE id IN (SELECT source FROM runs WHERE id IN {LISTED})", json_ids(runs))
    return int(
        store.value(
            f"""SELECT count(*) FROM runs WHERE id IN {LISTED} AND status NOT IN {UNLISTED}
            AND coalesce(source, 0) NOT IN {LISTED}""",
            *(json_ids(runs), json_ids(source.id for source in sources if source.stamp())),
        )
    )
