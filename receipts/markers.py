"""What the hosts' files cannot tell again, in an append-only, text-free file beside the database.

A marker is written before the database is touched and applied by the next catch-up, so a held lock,
a broken config or a rebuilt database loses none. Each is one JSON line, by its `mark`:

    bind    host, thread, path, project   a hook ran in this thread
    hide    host, thread                  it ran under TURNFEED_DISABLE
    stop    thread, row                   a Claude that writes no closing record stopped at this row
    home    host, path                    another config folder to catch up with
    forget  runs, and a span of project, thread and before; pruned, if prune wrote it
"""

from __future__ import annotations

import json
import os

from ..model.errors import StoreUnwritable
from .paths import MARKERS, make_private, private
from .store import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..model.turn import Json


def write_marker(home: str, mark: str, **fields: object) -> None:
    # The leading newline keeps this marker apart from one that a full disk cut short.
    line = f"\n{json.dumps({'mark': mark, **fields})}\n".encode()
    try:
        make_private(home)
        with open(os.path.join(home, MARKERS), "ab", opener=private) as file:
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise StoreUnwritable(f"the store cannot be written: {error.strerror}", home) from None


def apply_markers(store: Store) -> bool:
    """Bring the database up to date with the markers. Returns whether there were new ones."""
    path = os.path.join(store.home, MARKERS)
    try:
        if os.path.getsize(path) == store.meta("markers"):
            return False
    except (FileNotFoundError, NotADirectoryError):
        return False
    from ..transcripts.lines import salvage

    with store.writing(), open(path, "rb") as file:
        offset = store.meta("markers")
        offset = file.seek(offset if offset <= os.fstat(file.fileno()).st_size else 0)
        for line in file:
            if not line.endswith(b"\n"):
                break
            offset += len(line)
            for marker in salvage(line, "mark")[0]:
                _apply(store, marker, offset)
        store.run("UPDATE meta SET value = ? WHERE key = 'markers'", offset)
    return True


def _apply(store: Store, marker: Json, offset: int) -> None:
    from . import discovery, erasure, window
    from .threads import ensure_thread

    match marker:
        case {"mark": "bind", "host": str(host), "thread": str(name), "path": str(path)}:
            thread = discovery.register_bound(store, host, name, path, marker.get("project"))
            window.publish(store, thread)
        case {"mark": "hide", "host": str(host), "thread": str(name)}:
            ensure_thread(store, host, name, None)
            family = "UPDATE threads SET hidden = 1 WHERE host = ? AND ? IN (name, family) AND NOT hidden"
            for (thread,) in store.rows(f"{family} RETURNING id", host, name):
                # A reader may have stored the turn's start before the hook could hide it.
                begun = store.rows("SELECT digest FROM runs WHERE thread = ? AND status = 'open'", thread)
                erasure.erase(store, [run["digest"] for run in begun])
                erasure.drop_open_text(store, thread)
        case {"mark": "stop", "thread": str(name), "row": str(row)}:
            thread = ensure_thread(store, "claude", name, None)
            store.run("INSERT OR IGNORE INTO stops VALUES (?, ?)", thread, row)
            store.run(
                "UPDATE sources SET due = 0, version = version + 1 WHERE thread = ? AND rank = ''", thread
            )
        case {"mark": "home", "host": str(host), "path": str(path)}:
            roots = [(root, host) for root in discovery.roots(host, path)]
            store.run_many("INSERT OR IGNORE INTO folders VALUES (?, ?, 0, NULL)", roots)
        case {"mark": "forget", "runs": list(runs)}:
            if before := marker.get("before"):
                erasure.forget_span(store, marker.get("project"), marker.get("thread"), before)
            erasure.erase(store, runs, offset if marker.get("pruned") else None)
