"""A store with a history, ways to damage it, and what it shows."""

import random
import shutil
from contextlib import closing
from pathlib import Path

import apsw

from tests.hosts import Claude, Codex
from tests.stores import database, runs
from turnfeed.feed import Feed
from turnfeed.receipts import health
from turnfeed.receipts.markers import write_marker
from turnfeed.receipts.opening import open_store
from turnfeed.receipts.paths import store_home
from turnfeed.runs import forget

PAGE = 4096
FORGOTTEN = "words that were forgotten"
HIDDEN = "words of a hidden thread"


def prose(seed, words):
    chance = random.Random(seed)
    return " ".join("".join(chance.choices("abcdefghijklmnop", k=6)) for _ in range(words))


def bind(claude):
    write_marker(store_home(), "bind", host="claude", thread=claude.id, path=str(claude.path), project=None)


def history(home, turns):
    """Two threads with a project and a long turn each, one forgotten run, and a hidden thread."""
    threads = []
    for kind in (Claude, Codex):
        (home / kind.__name__).mkdir()
        threads.append(kind(home / kind.__name__))
    claude, codex = threads
    for number in range(turns):
        answer = prose(number, 1500 if number == 2 else 10)
        claude.ask(FORGOTTEN if number == 1 else f"claude {number}")
        claude.tool("Bash", {"command": f"echo {number}"}, prose(-number, 10))
        claude.answer(answer)
        claude.summary()
        codex.turn(f"codex {number}", answer)
    bind(claude)
    hidden = Codex(codex.project)
    write_marker(store_home(), "hide", host="codex", thread=hidden.id)
    hidden.turn(HIDDEN, "1")
    [doomed] = [run.id for run in runs() if run.user == FORGOTTEN]
    with open_store(store_home()) as store:
        forget.carry_out(store, forget.of_run(store, doomed))
    return threads


def delete_host_files():
    for name in (".claude", ".codex"):
        shutil.rmtree(Path.home() / name)


def owners():
    """By page number: its table or index, and whether it is a leaf, internal or an overflow page."""
    with closing(apsw.Connection(str(database()))) as db:
        return {
            page: (name, kind) for page, name, kind in db.execute("SELECT pageno, name, pagetype FROM dbstat")
        }


def page_of(name, kind="leaf", place=0):
    return [page for page, owner in owners().items() if owner == (name, kind)][place]


def spoil(*pages, filling=b"\xa5" * PAGE):
    with database().open("r+b") as file:
        for page in pages:
            file.seek((page - 1) * PAGE)
            file.write(filling)


def repair():
    done = health.repair(store_home())
    assert health.inspect(store_home()).problem is None
    return done


def events(after=None):
    return list(Feed().follow(after, from_start=after is None, wait=False))


def wire_cursor(thread):
    return Feed(thread.project).read().through_cursor


class Snapshot:
    """The store's folder, to start from again and again."""

    def __init__(self):
        self._files = {path.name: path.read_bytes() for path in Path(store_home()).iterdir()}

    def restore(self):
        for path in Path(store_home()).iterdir():
            path.unlink()
        for name, data in self._files.items():
            Path(store_home(), name).write_bytes(data)
