"""A follower's cursor, and whether a store can go on from it."""

import re
from typing import NamedTuple

from ..model.errors import CursorError
from ..receipts.store import Store
from ..runs.stream import run_at


class Place(NamedTuple):
    """A follow cursor. `run` is the start of the id of event `seq`'s run.

    History from before `since` is passed over, and so is what was pruned before `markers`.
    """

    store: str
    seq: int
    run: str
    since: int
    markers: int

    def __str__(self) -> str:
        return ".".join(map(str, ("tff1", *self)))


def resume(store: Store, cursor: str) -> Place:
    parts = re.fullmatch(
        r"tff1\.(\w{16})\.(\d{1,18})\.(\w{0,8})\.(\d{1,18})\.(\d{1,18})", cursor.strip(), re.ASCII
    )
    if parts is None:
        raise CursorError("that is not a follow cursor; `turnfeed follow --print-cursor` gives one")
    place = Place(parts[1], int(parts[2]), parts[3], int(parts[4]), int(parts[5]))
    place = claimed(store, place)
    if place.run != run_at(store, place.seq)[:8] or (place.seq and not place.run):
        raise CursorError("the cursor is ahead of this store, as after restoring a backup")
    return place


def claimed(store: Store, place: Place) -> Place:
    """A repair gives the store another id if it lost events, or if it lost the id and kept the events."""
    id = store.meta("store")
    if place.store != id and not 0 < place.seq <= (store.meta("inherited_events") or 0):
        raise CursorError("the cursor is from another store, or from this one before it was rebuilt")
    return place._replace(store=id)
