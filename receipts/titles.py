"""Threads' titles. A title tells what a thread was about, so it goes when any of the thread's runs does."""

import os
lazy from contextlib import suppress

from .. import hosts
from ..hosts.protocol import file_stamp
from ..model.paths import native
from ..model.text import digest
from .store import LISTED, Store, json_ids
from .stored_runs import ERASED
from .threads import find_thread, may_be_stored, thread_by_id

_MAX_TITLE = 300


def set_title(store: Store, thread: int, title: str) -> None:
    """Needs a transaction."""
    if store.keeps_details and may_be_stored(store, thread_by_id(store, thread)):
        store.run(
            f"""UPDATE threads SET title = ?1 WHERE id = ?2
            AND NOT EXISTS (SELECT 1 FROM runs WHERE thread = ?2 AND status IN {ERASED})""",
            " ".join(store.config.redactor.capped(title, _MAX_TITLE).split()) or None,
            thread,
        )


def drop_titles(store: Store, threads: set[int]) -> None:
    """Needs a transaction."""
    store.run(f"UPDATE threads SET title = NULL WHERE id IN {LISTED}", json_ids(threads))


def refresh_titles(store: Store) -> None:
    """Take the titles that hosts keep apart from their threads' sources."""
    files = []
    for name, root in store.rows("SELECT host, path FROM listings WHERE depth = 0 ORDER BY path"):
        if name in hosts.NAMES and (file := hosts.host_named(name).title_file(os.path.dirname(native(root)))):
            with suppress(OSError):
                files.append((name, file, file_stamp(file).changed))
    # A thread may be stored after its title was written.
    state = digest(repr((files, store.value("SELECT max(id) FROM threads"))))
    if not files or state == store.value("SELECT value FROM meta WHERE key = 'titles'"):
        return
    titles: dict[tuple[str, str], str] = {}
    for name, file, _ in dict.fromkeys(files):
        with suppress(OSError):
            titles |= {(name, thread): title for thread, title in hosts.host_named(name).titles(file)}
    with store.writing():
        for (name, thread_name), title in titles.items():
            thread = find_thread(store, name, thread_name)
            if thread and thread.title != title:
                set_title(store, thread.id, title)
        store.run("INSERT OR REPLACE INTO meta (key, value) VALUES ('titles', ?)", state)
