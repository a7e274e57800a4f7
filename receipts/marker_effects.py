"""What each kind of marker does to the database. `markers.py` lists the kinds."""

from .. import hosts
from . import discovery, erasure, forgotten, sources, window
from .store import Store
from .threads import ensure_thread
lazy from ..model.saved import Json


def apply_marker(store: Store, marker: Json, offset: int) -> None:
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
