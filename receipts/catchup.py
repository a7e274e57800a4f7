"""Catch-up: the only way from the hosts' files into the store. Repeating it changes nothing."""

from __future__ import annotations

import os

from ..model.clock import now
from ..model.text import json_line
from . import discovery
from .markers import apply_markers
from .paths import file_stamp
from .store import Row, Store
from .threads import BOUND, IN_PROJECT, find_thread, thread_by_id, within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .reading import Reading

_MISSING = -1
_SOURCES = """SELECT s.id, s.path, s.host, s.thread, s.size, s.mtime, s.due
    FROM sources s LEFT JOIN threads t ON t.id = s.thread WHERE NOT coalesce(t.hidden, 0)"""
_ON_WIRE = f"""{_SOURCES} AND s.thread IN (SELECT id FROM threads t WHERE {IN_PROJECT} AND {BOUND})
    AND (s.host = 'codex' OR s.rank = '') UNION ALL {_SOURCES} AND s.thread IS NULL AND s.host = 'codex'"""


class CatchUp:
    """`progress` is told the number of bytes after each batch, and may raise to stop the work."""

    def __init__(self, store: Store, progress: Callable[[int], None] | None = None) -> None:
        self._store, self._progress = store, progress
        self._reading: set[int] = set()
        # Files that could not be read, with the reason. They are tried again next time.
        self.unreadable: dict[str, str] = {}

    def project(self, project: str, changed: set[str] | None = None) -> None:
        """The threads on a project's wire. `changed` narrows the look to these files and folders."""
        changed = None if apply_markers(self._store) else changed
        discovery.discover(self._store, "codex", changed)
        self.threads(self._stale(lambda: wire_sources(self._store, project), changed))

    def machine(self, changed: set[str] | None = None) -> None:
        self.threads(self.survey(changed))

    def survey(self, changed: set[str] | None = None) -> dict[int, int]:
        """Every thread with something new, oldest first, and about how many bytes."""
        store = self._store
        changed = None if apply_markers(store) else changed
        for host in discovery.HOSTS:
            discovery.discover(store, host, changed)
        if changed is None:
            return self._stale(lambda: store.rows(_SOURCES), None)
        named = f"{_SOURCES} AND (s.path IN (SELECT value FROM json_each(?)) OR s.due <= ? OR s.size IS NULL)"
        return self._stale(lambda: store.rows(named, json_line(list(changed)), now()), changed)

    def threads(self, threads: dict[int, int] | list[int]) -> None:
        for thread in threads:
            self.thread(thread)

    def thread(self, id: int) -> None:
        """Read what is new in a thread's files, base files first."""
        if id in self._reading or not self.wanted(id):
            return
        self._reading.add(id)
        try:
            sources = self._store.rows(f"{_SOURCES} AND s.thread = ? ORDER BY s.rank, s.id", id)
            first_look = all(source["mtime"] is None for source in sources)
            for source in sources:
                status = _stat(source["path"])
                if status and _has_news(source, status) and not self._read(source, first_look):
                    # A revert must not be applied before the turns that it undoes are stored.
                    if source["host"] == "codex":
                        break
        finally:
            self._reading.remove(id)

    def wanted(self, id: int) -> bool:
        thread = thread_by_id(self._store, id)
        return not thread["hidden"] and not self._store.config.excludes(thread["project"], thread["repo"])

    def commit(self, reading: Reading) -> bool:
        """Commit a batch, after the thread that it copies turns from."""
        if base := reading.parser.base:
            reading.parser.base = None
            host = reading.source["host"]
            if not find_thread(self._store, host, base):
                discovery.discover(self._store, host, home=discovery.home_of(host, reading.source["path"]))
            if origin := find_thread(self._store, host, base):
                self.thread(origin["id"])
        return reading.commit()

    def _read(self, source: Row, first_look: bool) -> bool:
        from .files import READ_ERRORS
        from .reading import Reading

        while True:
            reading = Reading(self._store, source["id"], first_look=first_look)
            try:
                while not reading.at_end:
                    before = reading.offset
                    try:
                        reading.advance()
                    except READ_ERRORS as error:
                        self.unreadable[source["path"]] = getattr(error, "strerror", None) or str(error)
                        return isinstance(error, FileNotFoundError | EOFError) or not isinstance(
                            error, OSError
                        )
                    if not self.commit(reading):
                        break
                    if self._progress:
                        self._progress(max(reading.offset - before, 0))
                else:
                    return True
            finally:
                reading.close()
            # Someone else moved the checkpoint, most often to the very end.
            latest = self._store.row(f"{_SOURCES} AND s.id = ?", source["id"])
            if not (latest and (status := _stat(latest["path"])) and _has_news(latest, status)):
                return True

    def _stale(self, sources: Callable[[], list[Row]], changed: set[str] | None) -> dict[int, int]:
        stale: list[tuple[int, int, int]] = []
        again = False
        for source in sources():
            expected = source["size"] is None or source["due"] is not None
            if not (changed is None or expected or source["path"] in changed):
                continue
            status = _stat(source["path"])
            if status is None:
                again |= source["size"] != _MISSING and self._lost(source)
            elif source["thread"] is None and _has_news(source, status):
                again |= self._identify(source, status)
            elif _has_news(source, status):
                stale.append(
                    (status.st_mtime_ns, source["thread"], status.st_size - max(source["size"] or 0, 0))
                )
        if again:
            return self._stale(sources, changed)
        threads: dict[int, int] = {}
        for _, thread, size in sorted(stale):
            threads[thread] = threads.get(thread, 0) + max(size, 0)
        return threads

    def _identify(self, source: Row, status: os.stat_result) -> bool:
        identity, lost = discovery.identify(source["host"], source["path"])
        with self._store.writing():
            if identity:
                discovery.register(self._store, source["host"], source["path"], identity)
            else:
                unknown = (
                    "UPDATE sources SET size = ?, mtime = ?, skipped = ? WHERE id = ? AND thread IS NULL"
                )
                self._store.run(unknown, *file_stamp(status), lost, source["id"])
        return bool(identity)

    def _lost(self, source: Row) -> bool:
        """A file is gone. Its runs stay. Returns whether it may have been found somewhere else."""
        store, host, moved = self._store, source["host"], None
        if host == "claude" and source["thread"]:
            name = thread_by_id(store, source["thread"])["name"]
            if os.path.basename(source["path"]) == f"{name}.jsonl":
                moved = discovery.locate_transcript(name, source["path"])
        with store.writing():
            store.run("UPDATE sources SET size = ?, due = NULL WHERE id = ?", _MISSING, source["id"])
            if moved:
                discovery.register(store, host, moved, (name, None, None))
        if host == "codex":
            discovery.discover(store, host, home=discovery.home_of(host, source["path"]))
        return bool(moved) or host == "codex"


def wire_sources(store: Store, project: str) -> list[Row]:
    """The files that can put a turn on a project's wire."""
    return store.rows(_ON_WIRE, *within(project))


def _stat(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError:
        return None


def _has_news(source: Row, status: os.stat_result) -> bool:
    if file_stamp(status) != (source["size"], source["mtime"]):
        return True
    return source["due"] is not None and source["due"] <= now()
