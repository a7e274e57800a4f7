"""Gathers the evidence that ends a turn whose host has not recorded an end. The rules are the parsers'."""

import os

from .. import hosts
from ..hosts.protocol import BUSY, GONE, UNKNOWN, Host
from ..model.clock import now
from ..model.paths import native
from .sources import Source, reader_of
from .store import Store
lazy from ..hosts.parser import Parser
lazy from ..hosts.presence import Lookout, Presence
lazy from ..hosts.protocol import Stamp

# An idle host's last words reach its file a moment later.
QUIET_MS = 1000
# How often a waiting reader looks at the hosts while a turn is open, in seconds.
LOOK_SECONDS = 0.5

_FRESH_LOOK_MS = 200
# A host that was seen at work counts as heard from, for between one and two times this long.
_HEARD_MS = 5 * 60 * 1000
# By source: its host was first seen at rest at this time. The host's own time for that may keep moving.
_resting_since: dict[str, int] = {}


class Evidence:
    """`is_quiet` says that the source has not been written for a while since the host came to rest."""

    def __init__(self, state: str, is_quiet: bool) -> None:
        self.state, self.is_quiet = state, is_quiet


class Endings:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lookouts: dict[tuple[str, str], tuple[int, Lookout]] = {}

    def evidence(self, source: Source, host_version: str, written_at: int) -> Evidence:
        """Ask before making sure that the source is unchanged: a host writes first, and rests afterwards."""
        [(name, exited_at)] = self._store.rows(
            "SELECT name, exited_at FROM threads WHERE id = ?", source.thread
        )
        presence = self.presence(source, name, host_version)
        if presence.state == UNKNOWN and exited_at and written_at <= exited_at + QUIET_MS:
            presence = Presence(GONE, exited_at)
        if presence.state in (BUSY, UNKNOWN):
            _resting_since.pop(source.path, None)
        elif presence.since:
            presence.since = min(presence.since, _resting_since.setdefault(source.path, now()))
        # A file's time can be ahead of ours, and must not keep its turn open until we get there.
        is_quiet = abs(now() - written_at) >= QUIET_MS and now() - presence.since >= QUIET_MS
        return Evidence(presence.state, is_quiet)

    def conclude(self, source: Source, parser: Parser, stamp: Stamp | None, offset: int) -> int | None:
        """End what is over in a source that was read to its end. Returns when to look at it again.

        `stamp` is from before the reading, and `offset` is where its last whole record ends.
        """
        written_at = source.written_at(stamp)
        evidence = self.evidence(source, parser.version, written_at)
        if evidence.state == BUSY:
            return max(parser.due(written_at) or 0, _due_while_busy())
        if not _is_being_written(source, stamp, offset):
            parser.conclude(evidence.state, evidence.is_quiet, written_at, now())
        return parser.due(written_at)

    def may_end(self, source: Source, written_at: int) -> bool:
        """Whether it is worth loading the parser of a source that has an open turn and no new records."""
        assert source.due is not None
        if source.due == 0:
            return True
        evidence = self.evidence(source, source.host_version, written_at)
        if evidence.state == BUSY:
            self._note_at_work(source)
            return False
        return source.due <= now() or (evidence.is_quiet and (evidence.state != UNKNOWN or source.exited))

    def _note_at_work(self, source: Source) -> None:
        """So that a turn which has waited for days, and is then killed, ends today and not days ago."""
        if source.due is not None and source.due < now() + _HEARD_MS:
            later = "UPDATE sources SET due = ? WHERE id = ? AND due IS NOT NULL"
            self._store.write_if_free(lambda: self._store.run(later, _due_while_busy(), source.id))

    def presence(self, source: Source, thread: str, host_version: str) -> Presence:
        if isinstance(reader := reader_of(source.host), Host):
            return self._lookout(source).presence(thread, source.part, host_version)
        return reader.presence(native(source.path))

    def _lookout(self, source: Source) -> Lookout:
        host = hosts.host_named(source.host)
        key = (source.host, host.home_of(native(source.path)) or os.path.dirname(native(source.path)))
        if key not in self._lookouts or abs(now() - self._lookouts[key][0]) > _FRESH_LOOK_MS:
            self._lookouts[key] = (now(), host.lookout(key[1]))
        return self._lookouts[key][1]


def _is_being_written(source: Source, stamp: Stamp | None, offset: int) -> bool:
    latest = source.stamp()
    if stamp is None or latest is None:
        return latest is not None
    is_in_mid_line = offset < stamp.size and abs(now() - stamp.written_at) < QUIET_MS
    return is_in_mid_line or (latest.size, latest.changed) != (stamp.size, stamp.changed)


def _due_while_busy() -> int:
    return now() + 2 * _HEARD_MS


def has_open_turns(store: Store) -> bool:
    """Whether there is anything that could end without a file's being written."""
    stranded = "SELECT 1 FROM runs WHERE status = 'open' AND source IS NULL AND imported IS NULL"
    return bool(store.value(f"SELECT 1 FROM sources WHERE due IS NOT NULL UNION ALL {stranded} LIMIT 1"))
