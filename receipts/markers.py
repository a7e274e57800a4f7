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

import json
import os

from ..model.errors import StoreUnwritable
from .paths import MARKERS, make_private, private
from .store import Store
lazy from ..hosts.lines import salvage
lazy from .marker_effects import apply_marker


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
    except FileNotFoundError, NotADirectoryError:
        return False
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
