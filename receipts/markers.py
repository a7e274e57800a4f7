"""What the hosts' files cannot tell again, in an append-only, text-free file beside the database.

A marker is written before the database is touched and applied by the next catch-up, so a held lock,
a broken config or a rebuilt database loses none. Each is one JSON line, by its `mark`:

    bind    host, thread, path, project   a hook ran in this thread
    hide    host, thread                  it ran under TURNFEED_DISABLE
    stop    host, thread, row             a host that writes no closing record stopped at this row
    exit    host, thread, at              the host left while a turn may have been open
    home    host, path                    another config folder to catch up with
    forget  runs, and a span of project, thread and before; pruned, if prune wrote it
    clock   before, earlier               that span was made under a fast clock
"""

from __future__ import annotations

import json
import os

from .. import hosts
from ..model.errors import StoreUnwritable
from .paths import MARKERS, make_private, private
from .store import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..model.saved import Json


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
    from ..hosts.lines import salvage

    with store.writing(), open(path, "rb") as file:
        offset = store.meta("markers")
        offset = file.seek(offset if offset <= os.fstat(file.fileno()).st_size else 0)
        for line in file:
            if not line.endswith(b"\n"):
                break
            offset += len(line)
            for marker in salvage(line, "mark")[0]:
                apply_marker(store, marker, offset)
        store.set_meta("markers", offset)
    return True


def correct_fast_clock(store: Store) -> None:
    """Call it before storing: a span that ends in the future would swallow new turns."""
    from . import forgotten

    for before, earlier in forgotten.spans_ahead_of_the_clock(store):
        if store.on_disk:
            write_marker(store.home, "clock", before=before, earlier=earlier)
        with store.writing():
            forgotten.move_span(store, before, earlier)


def apply_marker(store: Store, marker: Json, offset: int) -> None:
    from . import discovery, erasure, forgotten, sources, window
    from .threads import ensure_thread

    match marker:
        case {"mark": "bind", "host": str(host), "thread": str(name), "path": str(path)} if (
            host in hosts.NAMES
        ):
            window.publish(store, sources.register_hooked(store, host, name, path, marker.get("project")))
        case {"mark": "hide", "host": str(host), "thread": str(name)}:
            erasure.hide(store, host, name)
        case {"mark": "stop", "thread": str(name), "row": str(row)}:
            # Format 1 had these for its first host alone, and did not name it.
            thread = ensure_thread(store, marker.get("host", hosts.NAMES[0]), name, None)
            store.run("INSERT OR IGNORE INTO stops (thread, row) VALUES (?, ?)", thread, row)
            look_again = (
                "UPDATE sources SET size = NULL, commits = commits + 1 WHERE thread = ? AND part = ''"
            )
            store.run(look_again, thread)
        case {"mark": "exit", "host": str(host), "thread": str(name), "at": int(at)}:
            store.run(
                "UPDATE threads SET exited_at = ? WHERE id = ?", at, ensure_thread(store, host, name, None)
            )
        case {"mark": "home", "host": str(host), "path": str(path)} if host in hosts.NAMES:
            discovery.add_home(store, host, path)
        case {"mark": "forget", "runs": list(runs)}:
            if before := marker.get("before"):
                erasure.forget_span(
                    store, forgotten.Span((marker.get("project"), marker.get("thread"), before))
                )
            if marker.get("pruned"):
                erasure.erase(store, runs, before=before, pruned=offset)
            else:
                erasure.erase(store, runs)
        case {"mark": "clock", "before": int(before), "earlier": int(earlier)}:
            forgotten.move_span(store, before, earlier)
