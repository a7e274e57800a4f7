"""Each page of a store is damaged in turn. `make stress` takes every page, and not only some of each kind."""

import random
import shutil
from pathlib import Path

import pytest

from tests.faults.checks import STRESS
from tests.repair.damage import (
    FORGOTTEN,
    HIDDEN,
    PAGE,
    Snapshot,
    delete_host_files,
    events,
    history,
    owners,
    repair,
    spoil,
    wire_cursor,
)
from tests.stores import database, runs, stored_bytes
from turnfeed.feed import CursorError, Feed
from turnfeed.receipts.paths import store_home

TURNS = 30
RELEASED = Path(__file__).parents[1] / "released"


def pages_to_damage():
    found = owners()
    last_of_each_kind = {owner: page for page, owner in found.items()}
    schema = {page for page, (name, _) in found.items() if name == "sqlite_schema"}
    return [
        (page, found[page]) for page in sorted(found if STRESS else {*last_of_each_kind.values(), *schema})
    ]


def fill_for(page):
    return (bytes(PAGE), b"\xa5" * PAGE, random.Random(page).randbytes(PAGE))[page % 3]


def words(found):
    return {(run.id, run.status, run.user, run.assistant) for run in found}


def test_with_the_hosts_files_nothing_is_lost(home):
    threads = history(home, TURNS)
    before, cursors, place = runs(), [wire_cursor(thread) for thread in threads], events()[-3].cursor
    delivered = [event.run.id for event in events()]
    snapshot, damaged = Snapshot(), pages_to_damage()
    for page, owner in damaged:
        snapshot.restore()
        spoil(page, filling=fill_for(page))
        done = repair()
        assert (done.kept, done.lost, done.incomplete) == (len(before), 0, 0), owner
        assert runs() == before, owner
        assert [wire_cursor(thread) for thread in threads] == cursors, owner
        assert sorted(event.run.id for event in events()) == sorted(delivered), owner
        assert done.keeps_follow_cursors == (owner != ("events", "leaf")), owner
        if done.keeps_follow_cursors:
            assert [event.run.id for event in events(place)] == delivered[-2:], owner
        else:
            with pytest.raises(CursorError):
                events(place)
        kept = stored_bytes()
        assert FORGOTTEN.encode() not in kept and HIDDEN.encode() not in kept, owner


def test_without_them_only_the_texts_on_the_damaged_page_are_lost(home):
    threads = history(home, TURNS)
    before, cursors = runs(), [wire_cursor(thread) for thread in threads]
    delete_host_files()
    snapshot, damaged = Snapshot(), pages_to_damage()
    for page, (name, kind) in damaged:
        snapshot.restore()
        spoil(page, filling=fill_for(page))
        done, after = repair(), runs()
        missing = words(before) - words(after)
        assert (done.kept, done.lost) == (len(before) - len(missing), len(missing)), (name, kind)
        assert bool(missing) == (name == "texts" and kind != "internal"), (name, kind)
        assert len(missing) <= (1 if kind == "overflow" else len(before) - 1)
        if name not in ("texts", "runs", "chunks", "requests", "threads") or kind == "internal":
            assert after == before, (name, kind)
        elif name in ("runs", "chunks", "requests"):
            assert done.incomplete >= max(sum(run not in before for run in after), 1), name
        for thread, cursor in zip(threads, cursors, strict=True):
            assert Feed(thread.project).read(cursor).status != "resync_required", (name, kind)


def test_a_store_of_the_first_format(home):
    shutil.unpack_archive(RELEASED / "format-1.zip", store_home())
    snapshot, damaged = Snapshot(), pages_to_damage()
    before = words(runs())
    for page, (name, kind) in damaged:
        snapshot.restore()
        spoil(page, filling=fill_for(page))
        done = repair()
        missing = before - words(runs())
        if name == "texts" and kind != "internal":
            assert done.lost >= len(missing) > 0
        elif name in ("runs", "checkpoints"):
            assert len(missing) <= 1, missing  # The turn that was open.
        else:
            assert not missing, (name, kind)


@pytest.mark.parametrize("has_files", [True, False])
def test_a_file_that_was_cut(home, has_files):
    threads = history(home, TURNS)
    before, cursors = runs(), [wire_cursor(thread) for thread in threads]
    snapshot, data = Snapshot(), database().read_bytes()
    if not has_files:
        delete_host_files()
    for size in (50, *range(5000, len(data), PAGE if STRESS else len(data) // 12), len(data) - 100):
        snapshot.restore()
        database().write_bytes(data[:size])
        done, after = repair(), runs()
        if has_files:
            assert (after, done.lost) == (before, 0), size
            assert [wire_cursor(thread) for thread in threads] == cursors, size
        else:
            assert done.kept == len(words(before) & words(after)), size
            assert done.kept + done.lost >= len(before) or not done.is_exact, size
    assert done.kept == len(before)
