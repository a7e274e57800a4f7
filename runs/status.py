"""Joins what the hosts' processes say of a thread to what its runs do."""

from collections.abc import Iterable
from typing import NamedTuple

from .. import hosts
from ..hosts.presence import Sighting
from ..hosts.protocol import BUSY, DIALOG, GONE, IDLE, UNKNOWN
from ..model.clock import now, to_iso
from ..model.dates import from_iso
from ..model.paths import native
from ..model.run import ToolCall
from ..model.status import STATES, NewestRun, State, ThreadStatus
from ..receipts.endings import Endings
from ..receipts.live import Recorded, last_seen, recorded_threads
from ..receipts.opening import empty_store
from ..receipts.recent import RECENT_MS
from ..receipts.sources import Source, sources_of
from ..receipts.steps import unpack
from ..receipts.store import Store
from ..receipts.stored_runs import ERASED, UNLISTED, StoredRun
from ..receipts.texts import error_of, texts_of
from ..receipts.threads import (
    Thread,
    ensure_thread,
    find_thread,
    may_be_stored,
    subagent_threads,
    thread_by_id,
)
from .pending import PendingCalls
from .selection import Selection
from .thread_costs import ThreadCosts
from .tool_calls import tool_call

# With nothing known of its host, an open turn counts as at work for this long after its last record.
_UNSEEN_WORK_MS = 10 * 60 * 1000
_MAX_TEXT = 200

# By the names of their host and their thread.
type Sightings = dict[tuple[str, str], Sighting]


class _Stance(NamedTuple):
    state: State
    waiting_for: str | None
    since: int
    call: ToolCall | None


class Statuses:
    """Keep one for as long as the store is open."""

    def __init__(self, store: Store, selection: Selection) -> None:
        self._store, self._selection = store, selection
        self._pending, self.costs = PendingCalls(store), ThreadCosts(store)
        self._endings = Endings(store)
        # Of the last listing: the live threads' processes, where known, and their sources.
        self.processes: dict[int, int] = {}
        self.sources: list[Source] = []

    def listing(self, threads: Iterable[int], sightings: Sightings) -> list[ThreadStatus]:
        """Those that wait come first, the longest wait on top. Of the others, the latest change is on top."""
        store = self._store
        self._endings, self.processes, self.sources = Endings(store), {}, []
        self.costs.notice_config()
        self._pending.drop_ended()
        recorded = {row.thread: row for row in recorded_threads(store)}
        found = []
        for id in {*threads, *recorded}:
            thread = thread_by_id(store, id)
            if thread.project:
                found.append(
                    self._status(thread, sightings.get((thread.host, thread.name)), recorded.get(id))
                )
        for (host, name), sighting in sightings.items():
            known = find_thread(store, host, name)
            if not (known and (known.project or known.hidden)):
                found.append(self._unwritten(host, sighting))
        return sorted(filter(None, found), key=_rank)

    def _status(
        self, thread: Thread, sighting: Sighting | None, recorded: Recorded | None
    ) -> ThreadStatus | None:
        store = self._store
        is_read = thread.host not in hosts.NAMES or thread.host in store.config.hosts or recorded
        is_subagent = thread.family not in (None, thread.name)
        if is_subagent or not (is_read and may_be_stored(store, thread)) or (sighting and sighting.is_hidden):
            return None
        run, sources = _newest_run(store, thread), sources_of(store, thread.id)
        source = next(
            (each for each in sources if run and each.id == run.source), sources[0] if sources else None
        )
        family = [thread.id, *subagent_threads(store, thread)]
        if recorded:
            sighting = _as_sighting(thread, recorded)
        sighting = sighting or self._unsighted(thread, run, source)
        if sighting is None:
            return None
        stance = self._stance(thread.host, sighting, run, family)
        if recorded and recorded.call and stance.state != "idle":
            stance = stance._replace(call=tool_call(unpack([recorded.call])[0]))
        if not _is_selected(store, self._selection, thread.id, run, stance.since):
            return None
        if stance.state != "exited":
            self.sources += sources
            self.processes |= {thread.id: sighting.pid} if sighting.pid else {}
        status = _bare_status(store, thread, sighting, stance)
        if run is None:
            return status
        cost_usd, priced_usd = self.costs.of_threads(family)
        branch, stop_reason = store.rows("SELECT branch, stop_reason FROM runs WHERE id = ?", run.id)[0]
        newest = NewestRun(
            id=run.digest,
            status=run.status,
            stop_reason=stop_reason,
            error=error_of(store, run.id),
            resets_at=_resets_at(source) if source and run.status == "failed" else None,
            user=texts_of(store, run).user[:_MAX_TEXT],
        )
        return status._replace(branch=branch, run=newest, cost_usd=cost_usd, priced_usd=priced_usd)

    def _unwritten(self, host: str, sighting: Sighting) -> ThreadStatus | None:
        """A thread that has no source yet. It stays out of the store, since its folder may yet change."""
        if sighting.is_hidden or not sighting.folder:
            return None
        stance = self._stance(host, sighting, None, [])
        with empty_store("") as scratch:
            scratch.config = self._store.config
            thread = thread_by_id(scratch, ensure_thread(scratch, host, sighting.thread, sighting.folder))
            if may_be_stored(scratch, thread) and _is_selected(
                scratch, self._selection, thread.id, None, stance.since
            ):
                return _bare_status(scratch, thread, sighting, stance)
        return None

    def _unsighted(self, thread: Thread, run: StoredRun | None, source: Source | None) -> Sighting | None:
        """What else is known of a thread that no roster lists. With GONE, it has exited lately."""
        if run is None or run.imported:
            return None
        state = self._endings.presence(source, thread.name, source.host_version).state if source else UNKNOWN
        if state in (BUSY, IDLE):
            # To a lookout, busy means only that an open turn must stay open.
            return Sighting(thread.name, UNKNOWN if state == BUSY else IDLE)
        seen = last_seen(self._store, thread.id)
        said_at = self._store.value("SELECT coalesce(exited_at, 0) FROM threads WHERE id = ?", thread.id)
        has_left = (source and source.exited) or said_at >= run.active_at or (seen and seen.has_left)
        is_resumed = run.status == "open" and seen and (run.started_at or 0) > seen.seen_at
        if state == UNKNOWN and (not has_left or is_resumed):
            is_at_work = run.status == "open" and now() - run.active_at < _UNSEEN_WORK_MS
            return Sighting(thread.name) if is_at_work else None
        # A file that was only copied here is as new as one whose host has just left.
        stamp = source.stamp() if source and (seen or source.hooked) else None
        at = max(run.active_at, said_at, seen.seen_at if seen else 0, stamp.written_at if stamp else 0)
        return Sighting(thread.name, GONE, since=at) if now() - at < RECENT_MS else None

    def _stance(self, host: str, sighting: Sighting, run: StoredRun | None, family: list[int]) -> _Stance:
        if sighting.state == GONE:
            return _Stance("exited", None, sighting.since, None)
        is_open = run is not None and run.status == "open"
        if sighting.state == IDLE or (sighting.state == UNKNOWN and not is_open):
            return _Stance("idle", None, sighting.since or (run.at if run else 0), None)
        calls = self._pending.of(host, family)
        shown = [(wait, call) for call in calls if (wait := _waits_for(host, call))]
        waiting_for, is_waiting = sighting.waiting_for, sighting.is_waiting
        if sighting.state == UNKNOWN and shown:
            waiting_for, is_waiting = shown[0][0], True
        call = next((call for wait, call in shown if wait == waiting_for), calls[0] if calls else None)
        if is_waiting:
            since = sighting.since or (run.active_at if run else 0)
            return _Stance("waiting", waiting_for, since, None if waiting_for == DIALOG else call)
        return _Stance("working", None, sighting.since or (run.at if run and is_open else 0), call)


def _bare_status(store: Store, thread: Thread, sighting: Sighting, stance: _Stance) -> ThreadStatus:
    """Without what only a run can tell."""
    # The host still has the title of a thread that was forgotten here.
    is_erased = store.first(StoredRun, f"WHERE thread = ? AND status IN {ERASED}", thread.id)
    hosts_title = None if is_erased else sighting.title
    return ThreadStatus(
        host=thread.host,
        thread=thread.name,
        state=stance.state,
        waiting_for=stance.waiting_for,
        since=to_iso(min(stance.since, now())) if stance.since else None,
        title=thread.title or (hosts_title and store.config.redactor.capped(hosts_title, _MAX_TEXT)),
        project=thread.project,
        repo=thread.repo,
        branch=None,
        pid=sighting.pid,
        pane=sighting.pane,
        tool_call=stance.call,
        run=None,
        cost_usd=None,
        priced_usd=None,
    )


def _as_sighting(thread: Thread, row: Recorded) -> Sighting:
    return Sighting(
        thread.name, row.state, waiting_for=row.waiting_for, since=row.since, pid=row.pid, pane=row.pane
    )


def _newest_run(store: Store, thread: Thread) -> StoredRun | None:
    own = f"WHERE thread = ? AND parent IS NULL AND trigger IS NOT 'subagent' AND status NOT IN {UNLISTED}"
    return store.first(StoredRun, f"{own} ORDER BY status = 'open' DESC, at DESC, id DESC", thread.id)


def _is_selected(store: Store, selection: Selection, thread: int, run: StoredRun | None, since: int) -> bool:
    if selection == Selection():
        return True
    condition, values = selection.where(store, str(since or now()), waiting=True)
    query = f"SELECT 1 FROM threads t LEFT JOIN runs r ON r.id = ? WHERE t.id = ? AND {condition}"
    return bool(store.value(query, run and run.id, thread, *values))


def _waits_for(host: str, call: ToolCall) -> str | None:
    return hosts.host_named(host).waits_for(call.name, call.status) if host in hosts.NAMES else None


def _resets_at(source: Source) -> str | None:
    try:
        at = hosts.host_named(source.host).limit_resets_at(native(source.path))
    except OSError:
        return None
    # A count of some other unit would be no date at all.
    return to_iso(at) if at and at < now() * 2 else None


def _rank(status: ThreadStatus) -> tuple[int, int, str, str]:
    since = from_iso(status.since) or 0
    return (
        STATES.index(status.state),
        since if status.state == "waiting" else -since,
        status.host,
        status.thread,
    )
