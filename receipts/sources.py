"""The hosts' files as the store knows them. What writes here needs a transaction."""

import os

from .. import hosts
from ..hosts.protocol import Identity, Stamp, UnknownFormat
from ..model.paths import native, storable
from .rows import Row
from .store import Store
from .threads import ensure_thread
lazy from ..hosts.protocol import Host
lazy from .databases import Threads
lazy from .endings import Endings

# The size of a source that is gone. Its runs stay.
MISSING = -1
VISIBLE = "LEFT JOIN threads t ON t.id = s.thread WHERE NOT coalesce(t.hidden, 0)"


class Source(Row):
    TABLE = "sources s"

    id: int
    path: str
    host: str
    # Null until the file says whose it is.
    thread: int | None
    part: str
    # Whether its name shows it to be a copy, and whether a hook has named it.
    is_copy: bool
    hooked: bool
    # Its stamp when it was last read to its end.
    size: int | None
    mtime: int | None
    # Set while it has an open turn: when silence alone will end that.
    due: int | None
    # Of the parser at the checkpoint, for `endings`.
    host_version: str
    exited: bool
    # Counts the commits, so that two readers never both store one batch.
    commits: int
    # That of the parser which its stored runs came from; null if it has never been read.
    revision: int | None
    # How many of its lines were damaged, and why it is set aside, if it is.
    skipped: int
    problem: str | None

    def repeats(self, parts_read: set[str]) -> bool:
        """Whether it is a copy. Of the sources of one part, the first that is there is the original."""
        return bool(self.is_copy) or self.part in parts_read

    def stamp(self) -> Stamp | None:
        """None if it is gone."""
        try:
            return reader_of(self.host).stamp(native(self.path))
        except OSError:
            return None

    def has_news(self, stamp: Stamp) -> bool:
        return (stamp.size, stamp.changed) != (self.size, self.mtime)

    def written_at(self, stamp: Stamp | None) -> int:
        """In epoch milliseconds. For one that is gone, as it was last seen."""
        return stamp.written_at if stamp else (self.mtime or 0) // 10**6

    def needs_reading(self, stamp: Stamp | None, endings: Endings | None) -> bool:
        """Whether it has new records, or a turn that may be over."""
        if stamp and self.has_news(stamp):
            return True
        return self.due is not None and endings is not None and endings.may_end(self, self.written_at(stamp))


class Finding:
    """What a look into a file showed: whose it is, or why it cannot be read, or as yet neither."""

    def __init__(self, host: str, path: str) -> None:
        self.host, self.path = host, storable(path)
        self.identity: Identity | None = None
        self.problem: str | None = None
        self.stamp: Stamp | None = None
        try:
            self.stamp = reader_of(host).stamp(path)
            self.identity = reader_of(host).identify(path)
        except FileNotFoundError:
            self.stamp = None
        except OSError as error:
            self.problem = str(error.strerror)
        except UnknownFormat as error:
            self.problem = str(error)


def reader_of(host: str) -> Host | Threads:
    """What stamps, identifies and opens a host's sources."""
    if not (known := hosts.host_named(host)).has_database:
        return known
    return Threads(known.database())


def source_at(store: Store, path: str) -> Source | None:
    return store.first(Source, "WHERE path = ?", storable(path))


def source_by_id(store: Store, id: int) -> Source:
    return store.all(Source, "WHERE id = ?", id)[0]


def sources_of(store: Store, thread: int) -> list[Source]:
    """In the order in which they are read. Of those with one part, the likeliest original is first."""
    sources = store.all(Source, "WHERE thread = ? ORDER BY id", thread)
    if len({source.part for source in sources}) == len(sources):
        return sorted(sources, key=lambda source: source.part)
    home = storable(os.path.join(hosts.host_named(sources[0].host).home(os.environ), ""))
    return sorted(sources, key=lambda s: (s.part, s.is_copy, not s.hooked, not s.path.startswith(home)))


def register(store: Store, finding: Finding) -> None:
    """Note a file, or what it has come to say of itself."""
    identity, path = finding.identity, finding.path
    if identity is None:
        seen = (finding.stamp.size, finding.stamp.changed) if finding.stamp else (None, None)
        store.run(
            """INSERT INTO sources (path, host, part, size, mtime, problem) VALUES (?1, ?2, '', ?3, ?4, ?5)
            ON CONFLICT DO UPDATE SET size = ?3, mtime = ?4, problem = ?5 WHERE thread IS NULL""",
            *(path, finding.host, *seen, finding.problem),
        )
        return
    thread = ensure_thread(
        store, finding.host, identity.thread, identity.folder, identity.family, identity.remote
    )
    _take_over_if_moved(store, path, thread, identity.part)
    store.run(
        """INSERT INTO sources (path, host, thread, part, is_copy) VALUES (?1, ?2, ?3, ?4, ?5)
        ON CONFLICT DO UPDATE
        SET thread = ?3, part = ?4, is_copy = ?5, size = NULL, mtime = NULL, problem = NULL
        WHERE thread IS NULL""",
        *(path, finding.host, thread, identity.part, identity.is_copy),
    )


def register_hooked(store: Store, host: str, name: str, path: str, project: str | None) -> int:
    """Bind a thread, and note the file that its hook named. `project` serves if the file names no folder."""
    finding = Finding(host, native(path))
    if hosts.host_named(host).needs_hook:
        # The file may not exist yet, and the hook knows best whose it is.
        finding.identity = Identity(name, finding.identity.folder if finding.identity else project)
    register(store, finding)
    store.run("UPDATE sources SET hooked = 1 WHERE path = ?", path)
    thread = ensure_thread(store, host, name, finding.identity.folder if finding.identity else None)
    store.run("UPDATE threads SET bound = 1 WHERE id = ?", thread)
    return thread


def _take_over_if_moved(store: Store, path: str, thread: int, part: str) -> None:
    """A file that was only moved or compressed keeps its checkpoint."""
    for source in store.all(Source, "WHERE thread = ? AND part = ?", thread, part):
        if _plain_name(source.path) == _plain_name(path) and source.stamp() is None:
            store.run("UPDATE OR IGNORE sources SET path = ?, size = NULL WHERE id = ?", path, source.id)
            return


def _plain_name(path: str) -> str:
    return os.path.basename(path).removesuffix(".zst")
