"""A catch-up of only the threads that are live, or were lately. Its work does not grow with the history."""

import os
from collections.abc import Callable, Iterable

from .. import hosts
from ..model.clock import now
from ..model.paths import native
from ..model.text import json_line
from . import discovery
from .catchup import CatchUp
from .markers import apply_markers
from .news import meet_hosts
from .sources import MISSING, VISIBLE, Source, sources_of
from .store import LISTED, Store
from .survey import identify_nameless
from .threads import find_thread, subagent_threads, thread_by_id
from .titles import refresh_titles

# How long a thread is still shown after its host has exited.
RECENT_MS = 60 * 60 * 1000
# An old thread can be resumed, and left again, with no hook and no reader to see it. So many are checked.
_NEWEST_SOURCES = 200


class Recent:
    """Keep one for as long as the store is open. `check` is called during long reads, and may raise."""

    def __init__(self, store: Store, check: Callable[[], None]) -> None:
        self._store, self._check = store, check
        # By thread: when a source of it was last written.
        self._written: dict[int, int] = {}

    def catch_up(self, live: Iterable[tuple[str, str]], changed: set[str] | None) -> set[int]:
        """Returns the threads that were read. `live` has hosts' and threads' names.

        `changed` narrows the search for others to these files and folders.
        """
        store, live = self._store, list(live)
        changed = None if apply_markers(store) else changed
        meet_hosts(store)
        unfound = {host for host, name in live if not _has_sources(store, host, name)}
        for host in store.config.hosts:
            everywhere = changed is None or host in unfound
            folders = thread_folders(store, host) | database_files(store) if everywhere else changed
            discovery.discover(store, host, folders, between=self._check)
        identify_nameless(store)
        self._note_writes(changed)
        threads = recent_threads(store, live) | set(self._written)
        catch_up = CatchUp(store, lambda _: self._check())
        for thread in sorted(threads, key=lambda id: self._written.get(id, 0)):
            for source in sources_of(store, thread)[:1]:
                discovery.discover_beside(store, source.host, native(source.path), self._check)
            catch_up.thread(thread)
        catch_up.finish(None)
        if changed is None:
            refresh_titles(store)
        return threads

    def _note_writes(self, changed: set[str] | None) -> None:
        store, oldest = self._store, now() - RECENT_MS
        self._date_unread_sources()
        named = f"{VISIBLE} AND s.thread IS NOT NULL AND s.size IS NOT {MISSING}"
        unread = "s.size IS NULL AND (s.mtime >= ? OR s.revision IS NOT NULL)"
        sources = store.all(Source, f"{named} AND {unread}", oldest * 10**6)
        if changed is None:
            # Discovery has marked the threads of a database that have news.
            files = f"{named} AND s.host NOT IN (SELECT host FROM databases)"
            sources += store.all(Source, f"{files} ORDER BY s.mtime DESC LIMIT {_NEWEST_SOURCES}")
        elif changed:
            sources += store.all(Source, f"{named} AND s.path IN {LISTED}", json_line(list(changed)))
        for source in sources:
            if source.thread and (stamp := source.stamp()):
                self._written[source.thread] = max(stamp.written_at, self._written.get(source.thread, 0))
        self._written = {thread: at for thread, at in self._written.items() if at >= oldest}

    def _date_unread_sources(self) -> None:
        """So that a history which no one has imported is not looked at again and again."""
        store = self._store
        if undated := store.all(Source, "WHERE mtime IS NULL AND thread IS NOT NULL"):
            dates = [(stamp.written_at * 10**6 if (stamp := s.stamp()) else 0, s.id) for s in undated]
            with store.writing():
                store.run_many("UPDATE sources SET mtime = ? WHERE id = ? AND mtime IS NULL", dates)


def recent_threads(store: Store, live: Iterable[tuple[str, str]]) -> set[int]:
    """The live ones and those that the store knows to have been active lately, with their sub-agents'."""
    known = store.column(
        """SELECT thread FROM runs WHERE at >= ?1 AND (source IS NOT NULL OR launch IS NOT NULL)
            AND imported IS NULL
        UNION ALL SELECT thread FROM runs WHERE status = 'open' AND imported IS NULL
        UNION ALL SELECT thread FROM sightings WHERE seen_at >= ?1
        UNION ALL SELECT thread FROM recorded
        UNION ALL SELECT id FROM threads WHERE exited_at >= ?1""",
        now() - RECENT_MS,
    )
    found = {*known, *(thread.id for key in live if (thread := find_thread(store, *key)))}
    return found.union(*(subagent_threads(store, thread_by_id(store, id)) for id in found))


def thread_folders(store: Store, host: str) -> set[str]:
    """Those in which a new thread of the host may appear."""
    deepest = hosts.host_named(host).side_depth
    listed = store.column(
        "SELECT path FROM listings WHERE host = ?1 AND (?2 IS NULL OR depth < ?2)", host, deepest
    )
    return {*discovery.roots(host), *listed}


def database_files(store: Store) -> set[str]:
    return {path + suffix for path in store.column("SELECT path FROM databases") for suffix in ("", "-wal")}


def homes(store: Store, name: str) -> set[str]:
    """The host's folder, and the others of it that hooks or imports have named."""
    host = hosts.host_named(name)
    roots = store.column("SELECT path FROM listings WHERE host = ? AND depth = 0", name)
    named = (host.home_of(os.path.join(native(root), "source")) for root in roots)
    return {host.home(os.environ), *filter(None, named)}


def _has_sources(store: Store, host: str, name: str) -> bool:
    thread = find_thread(store, host, name)
    return bool(thread and store.value("SELECT 1 FROM sources WHERE thread = ? LIMIT 1", thread.id))
