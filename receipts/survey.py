"""Finds the threads that a catch-up has to read: those with new records, or with a turn that may be over."""

import os
lazy from collections.abc import Callable

from .. import hosts
from ..model.paths import is_within, native
from ..model.text import json_line
from . import discovery
from .sources import MISSING, VISIBLE, Finding, Source, register
from .store import LISTED, Store, json_ids
from .threads import IN_PROJECT, Thread, find_thread, is_wanted, may_be_stored, thread_by_id, within
lazy from .endings import Endings
lazy from .folders import is_gone, resolved
lazy from .kept_open import kept_open
lazy from .news import meet_hosts, passes_over

# A look at a few paths also takes in the sources that are expected to have something.
_NAMED = f"(s.path IN {LISTED} OR s.size IS NULL OR s.due IS NOT NULL)"
# Discovery has marked the threads of a database that have news.
_UNLESS_AT_REST_IN_A_DATABASE = (
    "(s.size IS NULL OR s.due IS NOT NULL OR s.host NOT IN (SELECT host FROM databases))"
)


class Survey:
    def __init__(self, store: Store, endings: Endings | None) -> None:
        self._store, self._endings = store, endings
        self._looked_around: set[tuple[str, str | None]] = set()

    def machine(self, changed: set[str] | None) -> dict[int, int]:
        if changed is None:
            meet_hosts(self._store)
        for host in hosts.NAMES:
            discovery.discover(self._store, host, changed)
        rest, values = _narrowed(f"{VISIBLE} AND {_UNLESS_AT_REST_IN_A_DATABASE}", changed)
        with kept_open():
            return self._threads(lambda: self._not_excluded(self._store.all(Source, rest, *values)))

    def project(self, project: str, changed: set[str] | None) -> dict[int, int]:
        for host in unhooked_wire_hosts():
            discovery.discover(self._store, host, changed)
        threads = self._threads(lambda: wire_sources(self._store, project, changed))
        return threads | self._moved_into(project, changed)

    def look_around(self, source: Source) -> bool:
        """List the host's folders around a source, once. Returns whether this was the first time."""
        home = hosts.host_named(source.host).home_of(native(source.path))
        is_first = (source.host, home) not in self._looked_around
        if is_first:
            self._looked_around.add((source.host, home))
            discovery.discover(self._store, source.host, home=home)
        return is_first

    def _not_excluded(self, sources: list[Source]) -> list[Source]:
        """An excluded thread's sources stay unread for good, and are not worth a stamp at every look."""
        store = self._store
        return [
            source
            for source in sources
            if source.size is not None
            or not source.thread
            or may_be_stored(store, thread_by_id(store, source.thread))
        ]

    def _threads(self, sources: Callable[[], list[Source]]) -> dict[int, int]:
        stamped = [(source, source.stamp()) for source in sources()]
        with_news = {source.host for source, stamp in stamped if stamp and source.has_news(stamp)}
        left_out = {host for host in with_news if passes_over(self._store, host)}
        stamped = [(source, stamp) for source, stamp in stamped if source.host not in left_out]
        lost = [source for source, stamp in stamped if stamp is None and source.size != MISSING]
        nameless = [s for s, stamp in stamped if stamp and s.thread is None and s.has_news(stamp)]
        if lost or nameless:
            self._note_lost(lost)
            _identify(self._store, nameless)
            stamped = [(source, source.stamp()) for source in sources()]
        stale = [
            (source, stamp)
            for source, stamp in stamped
            if source.thread and source.needs_reading(stamp, self._endings)
        ]
        threads: dict[int, int] = {}
        for source, stamp in sorted(stale, key=lambda pair: pair[1].written_at if pair[1] else 0):
            assert source.thread
            new_bytes = max(stamp.size - max(source.size or 0, 0), 0) if stamp else 0
            threads[source.thread] = threads.get(source.thread, 0) + new_bytes
        store = self._store
        return {id: size for id, size in threads.items() if is_wanted(store, thread_by_id(store, id))}

    def _note_lost(self, lost: list[Source]) -> None:
        """Their runs stay. One that was only moved is found again, and keeps its checkpoint."""
        if lost:
            with self._store.writing():
                gone = f"UPDATE sources SET size = ?, problem = NULL WHERE id IN {LISTED}"
                self._store.run(gone, MISSING, json_ids(source.id for source in lost))
        for source in lost:
            self.look_around(source)

    def _moved_into(self, project: str, changed: set[str] | None) -> dict[int, int]:
        """The threads that were resumed in this project after their own had been renamed or moved.

        Only the end of each file is looked at, and only once for each change of it.
        """
        store, threads, peeks = self._store, {}, []
        for source in uprooted_sources(store, changed):
            stamp = source.stamp()
            if not (stamp and source.thread and source.has_news(stamp)):
                continue
            known = "SELECT latest_folder FROM sources WHERE id = ? AND peeked = ?"
            folder = store.value(known, source.id, stamp.changed)
            if folder is None:
                folder = _latest_folder(source)
                peeks.append((folder, stamp.changed, source.id))
            if folder and is_within(folder, project):
                threads[source.thread] = 0
        if peeks:
            remember = "UPDATE sources SET latest_folder = ?, peeked = ? WHERE id = ?"
            store.write_if_free(lambda: store.run_many(remember, peeks))
        return threads


def find_in_home(store: Store, host: str, home: str, name: str) -> Thread | None:
    """A thread whose sources lie in a given folder of the host's, once they are there."""
    discovery.discover(store, host, home=home)
    identify_nameless(store)
    return find_thread(store, host, name)


def identify_nameless(store: Store) -> None:
    nameless = store.all(Source, "WHERE thread IS NULL")
    _identify(store, [source for source in nameless if (stamp := source.stamp()) and source.has_news(stamp)])


def _identify(store: Store, nameless: list[Source]) -> None:
    """These were found before they said whose they are."""
    if findings := [Finding(source.host, native(source.path)) for source in nameless]:
        with store.writing():
            for finding in findings:
                register(store, finding)


def unhooked_wire_hosts() -> list[str]:
    """The hosts whose new threads a reader of the wire must find by itself."""
    return list(filter(hosts.is_bound_without_hook, hosts.ON_WIRE))


def wire_sources(store: Store, project: str, changed: set[str] | None = None) -> list[Source]:
    """The sources that can put a turn on a project's wire, and those that have yet to say whose they are."""
    bound = f"{VISIBLE} AND s.thread IN (SELECT id FROM threads t WHERE {IN_PROJECT} AND t.bound)"
    rest, values = _narrowed(bound, changed)
    found = store.all(Source, rest, *within(project), *values)
    rest, values = _narrowed(f"WHERE s.thread IS NULL AND s.host IN {LISTED}", changed)
    found += store.all(Source, rest, json_line(unhooked_wire_hosts()), *values)
    return [
        source for source in found if not source.part or hosts.host_named(source.host).feeds_wire(source.part)
    ]


def uprooted_sources(store: Store, changed: set[str] | None = None) -> list[Source]:
    """The sources of the bound threads whose project is gone."""
    if changed == set():
        return []
    projects = store.column("SELECT DISTINCT project FROM threads WHERE project IS NOT NULL")
    if not (gone := [project for project in projects if is_gone(project)]):
        return []
    uprooted = f"{VISIBLE} AND s.thread IN (SELECT id FROM threads WHERE bound AND project IN {LISTED})"
    found = store.all(Source, f"{uprooted} AND s.size IS NOT {MISSING}", json_line(gone))
    return [
        source
        for source in found
        if (changed is None or source.path in changed)
        and hosts.host_named(source.host).feeds_wire(source.part)
    ]


def source_folders(store: Store, after: int) -> tuple[set[str], int]:
    """The folders of the sources that were registered after the given one, and the last of those."""
    rows = store.rows("SELECT id, path FROM sources WHERE id > ? ORDER BY id", after)
    return {os.path.dirname(path) for _, path in rows}, rows[-1][0] if rows else after


def _narrowed(rest: str, changed: set[str] | None) -> tuple[str, list[str]]:
    return (rest, []) if changed is None else (f"{rest} AND {_NAMED}", [json_line(list(changed))])


def _latest_folder(source: Source) -> str:
    try:
        folder = hosts.host_named(source.host).latest_folder(native(source.path))
    except OSError:
        return ""
    return resolved(folder) if folder else ""
