"""Makes a salvaged store consistent: completes the rows that indexes gave back, and drops loose ends."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from .. import hosts
from ..hosts.lines import salvage
from ..model.clock import now
from ..model.draft import FOLLOW, REPORTS, WIRE
from ..model.paths import native
from ..model.text import digest
from .contents import garbled_chunks, garbled_texts
from .erasure import reset_index
from .folders import checkout
from .layouts import tables_with
from .marker_effects import apply_marker
from .paths import MARKERS
from .salvage import Losses
from .sources import MISSING, Finding
from .store import LISTED, Store, json_ids
from .stored_runs import find_run
from .threads import LOST_NAME, ensure_thread
lazy from ..model.saved import Json

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# Nothing is lost with these: the markers, the hosts' folders or a report give them again.
_DERIVED = {
    "costs",
    "unpriced",
    "unindexed",
    "listings",
    "databases",
    "folders",
    "forgotten_runs",
    "forgotten_spans",
}
# They have their own ways of doing without a run.
_ORDERED = ("receipts", "events")


class Mending:
    def __init__(self, store: Store, losses: Losses) -> None:
        self._store, self._losses = store, losses
        # The runs of which nothing says what they were, and those that lack a part.
        self.unknown: set[int] = set()
        self.incomplete: set[int] = set()
        # The runs whose thread is not known, each with its thread's row and its status.
        self._homeless: dict[int, tuple[int, str]] = {}

    @property
    def needs_refill(self) -> bool:
        return bool(self._losses.tables - _DERIVED or self.incomplete)

    def run(self) -> None:
        store = self._store
        with store.writing():
            self._drop_garbled()
            self._complete_runs()
            self._complete_threads()
            self._complete_sources()
            self._drop_loose_ends()
            self._replay_markers()
            # Any export is further along than what is left of these.
            forget_progress = f"UPDATE runs SET imported = '[0]' WHERE imported NOT NULL AND id IN {LISTED}"
            store.run(forget_progress, json_ids(self.incomplete))
            store.run("DELETE FROM costs")
            store.run("INSERT OR IGNORE INTO unpriced (run) SELECT run FROM requests")
            reset_index(store)

    def _traced(self, table: str, column: str = "id") -> list[int]:
        return [id for trace in self._losses.traces[table] if isinstance(id := trace.get(column), int)]

    def _drop_garbled(self) -> None:
        store = self._store
        texts, chunks = list(garbled_texts(store)), json_ids(garbled_chunks(store))
        store.run(f"DELETE FROM texts WHERE run IN {LISTED}", json_ids(texts))
        self.incomplete.update(texts)
        self.incomplete.update(store.column(f"DELETE FROM chunks WHERE id IN {LISTED} RETURNING run", chunks))
        for table in ("chunks", "requests"):
            self.incomplete.update(self._traced(table, "run"))

    def _complete_runs(self) -> None:
        store = self._store
        store.run("DELETE FROM runs WHERE digest = ''")
        named = {run for table in tables_with(store, "run") for run in self._runs_in(table)}
        self.unknown = (named | set(self._traced("runs"))) - {0, *store.column("SELECT id FROM runs")}
        for run in store.column("SELECT id FROM runs WHERE status = ''"):
            self._complete_run(run)

    def _runs_in(self, table: str) -> list[int]:
        return self._store.column(f"SELECT DISTINCT run FROM {table}")

    def _complete_run(self, run: int) -> None:
        """Its own row is lost. Its indexes, its events and its texts tell most of what that said."""
        store = self._store
        event = store.value("SELECT kind FROM events WHERE run = ? ORDER BY seq DESC", run)
        lined_up = "SELECT 1 FROM receipts WHERE run = ?1 UNION ALL SELECT 1 FROM unpublished WHERE run = ?1"
        is_on_wire = store.value(lined_up, run)
        in_pieces = "SELECT 1 FROM open_texts JOIN runs USING (digest) WHERE id = ?"
        by_texts = """SELECT iif(error IS NOT NULL, 'failed', iif(assistant = '', 'interrupted', 'completed'))
            FROM texts WHERE run = ?"""
        if event or (likely := store.value(by_texts, run)):
            status = event or ("completed" if is_on_wire else likely)
        elif store.value(in_pieces, run):
            status = "open"
        else:
            # It has no text, so it may have been erased. The markers decide, when its source is read again.
            [run_digest] = store.column("DELETE FROM runs WHERE id = ? RETURNING digest", run)
            if not store.value("SELECT 1 FROM forgotten_runs WHERE digest = ?", run_digest):
                self.unknown.add(run)
            store.run("DELETE FROM checkpoints")
            return
        is_subagent = store.value("SELECT parent FROM runs WHERE id = ?", run)
        may_have_event = event or status == "open" or "events" in self._losses.tables
        audience = WIRE if is_on_wire else FOLLOW if may_have_event and not is_subagent else REPORTS
        self._place_run(run)
        store.run(
            """UPDATE runs SET status = ?2, announced = ?3, audience = ?4, trigger = ?5, root = parent,
            started_at = coalesce(started_at, at), completed_at = iif(?2 = 'open', NULL, at),
            active_at = at, metered = EXISTS (SELECT 1 FROM requests WHERE run = ?1),
            revision = 1 WHERE id = ?1""",
            *(run, status, event, audience, "subagent" if is_subagent else "user"),
        )
        self.incomplete.add(run)

    def _place_run(self, run: int) -> None:
        """Its thread and its time, if the index that has them is damaged too."""
        self._store.run(
            """UPDATE runs SET
            thread = coalesce(nullif(thread, 0), (SELECT thread FROM receipts WHERE run = ?1),
                (SELECT thread FROM unpublished WHERE run = ?1), 0),
            at = coalesce(nullif(at, 0), (SELECT max(at) FROM requests WHERE run = ?1),
                (SELECT max(stored_at) FROM events WHERE run = ?1), 0)
            WHERE id = ?1""",
            run,
        )

    def settle_homeless_runs(self) -> None:
        """Call it after the refill. Those that no file has claimed stay in a thread of their own."""
        self._store.run_many(
            "UPDATE runs SET status = ?3, active_at = at WHERE id = ?1 AND thread = ?2",
            [(run, *place) for run, place in self._homeless.items()],
        )

    def _complete_threads(self) -> None:
        store = self._store
        store.run("DELETE FROM sources WHERE path = ''")
        lost = store.column(
            """SELECT thread FROM runs UNION SELECT thread FROM sources WHERE thread
            UNION SELECT id FROM threads EXCEPT SELECT id FROM threads WHERE name != '' AND host != ''"""
        )
        marked = (marker.get("thread") for marker, _ in _markers(store.home)) if lost else ()
        names = {digest(name): name for name in marked if isinstance(name, str)}
        for thread in lost:
            self._complete_thread(thread, names)

    def _complete_thread(self, id: int, names: dict[str, str]) -> None:
        """An index has only the digest of its name. The markers, its files or their paths have the name."""
        store = self._store
        traces = store.rows("SELECT host, digest, project FROM threads WHERE id = ?", id)
        [(host, name_digest, project)] = traces or [("", "", None)]
        name, identity = names.get(name_digest), None
        for source_host, path in store.rows("SELECT host, path FROM sources WHERE thread = ?", id):
            host = host or source_host
            identity = identity or (Finding(host, native(path)).identity if host in hosts.NAMES else None)
            candidates = [*([identity.thread] if identity else []), *_UUID.findall(path)]
            name = name or next((each for each in candidates if name_digest in ("", digest(each))), None)
        if not name and not name_digest:
            self._evict(id)
        host, name = host or "unknown", name or f"{LOST_NAME}{name_digest[:12] or id}"
        served_in = "SELECT path FROM projects p JOIN receipts c ON c.project = p.id WHERE c.thread = ?"
        project = project or store.value(served_in, id) or None
        is_bound = store.value("SELECT 1 FROM receipts WHERE thread = ?", id) or (
            hosts.is_bound_without_hook(host)
        )
        store.run("INSERT OR IGNORE INTO threads (id, host, name, digest) VALUES (?1, '', '', ?1)", id)
        store.run(
            """UPDATE threads SET host = ?, name = ?, digest = ?, bound = ?, project = ?, repo = ?,
            worktree = ? WHERE id = ?""",
            *(host, name, name_digest or self._free_digest(host, name), bool(is_bound), project),
            *(*(checkout(project) if project else (None, None)), id),
        )
        if identity:
            ensure_thread(store, host, name, identity.folder, identity.family, identity.remote)

    def _evict(self, thread: int) -> None:
        """Nothing tells which thread this was. Any file may claim a run that is open and has no source."""
        store = self._store
        ended = "thread = ?1 AND status IN ('completed', 'failed', 'interrupted')"
        for run, status in store.rows(f"SELECT id, status FROM runs WHERE {ended}", thread):
            self._homeless[run] = (thread, status)
        store.run(
            f"""UPDATE runs SET announced = (SELECT kind FROM events WHERE run = runs.id ORDER BY seq DESC),
            status = 'open', source = NULL, active_at = ?2 WHERE {ended}""",
            *(thread, now()),
        )
        for table in ("receipts", "unpublished"):
            store.run(f"DELETE FROM {table} WHERE thread = ?", thread)
        store.run("DELETE FROM checkpoints")

    def _free_digest(self, host: str, name: str) -> str:
        taken = self._store.value("SELECT 1 FROM threads WHERE host = ? AND digest = ?", host, digest(name))
        return os.urandom(32).hex() if taken else digest(name)

    def _complete_sources(self) -> None:
        store = self._store
        of_thread = "coalesce((SELECT host FROM threads WHERE id = sources.thread), '')"
        for source in store.column(f"UPDATE sources SET host = {of_thread} WHERE host = '' RETURNING id"):
            # Without its `due`, an open turn of a file that is gone would never end.
            store.run("UPDATE sources SET due = 0, revision = 1 WHERE id = ?", source)
        store.run("DELETE FROM sources WHERE host = ''")
        if self.unknown:
            store.run("DELETE FROM checkpoints")
        unread = f"size IS NOT {MISSING} AND thread AND id NOT IN (SELECT source FROM checkpoints)"
        store.run(f"UPDATE sources SET size = NULL WHERE {unread}")
        # A reader that began on the damaged store must not commit to this one.
        store.run("UPDATE sources SET commits = commits + 1")
        store.run("UPDATE listings SET mtime = NULL")
        store.run("UPDATE databases SET bookmark = ''")

    def _drop_loose_ends(self) -> None:
        """New rows will take the ids of the lost ones, and must not inherit what was theirs."""
        store = self._store
        for table in tables_with(store, "run"):
            gone = "run NOT IN (SELECT id FROM runs)"
            change = f"UPDATE {table} SET run = 0" if table in _ORDERED else f"DELETE FROM {table}"
            store.run(f"{change} WHERE {gone}")
        for column, owner in (("parent", "runs"), ("root", "runs"), ("source", "sources")):
            store.run(f"UPDATE runs SET {column} = NULL WHERE {column} NOT IN (SELECT id FROM {owner})")
        for column in ("source", "thread"):
            for table in tables_with(store, column):
                is_id = f"typeof({column}) = 'integer' AND {column}"
                store.run(f"DELETE FROM {table} WHERE {is_id} AND {column} NOT IN (SELECT id FROM {column}s)")
        store.run(
            """UPDATE threads SET length = max(length,
            (SELECT coalesce(max(position), 0) FROM receipts WHERE thread = threads.id))"""
        )
        store.run("DELETE FROM projects WHERE path = ''")
        store.run("UPDATE receipts SET project = 0 WHERE project NOT IN (SELECT id FROM projects)")
        latest = "SELECT coalesce(max(seq), 0) FROM receipts WHERE project = projects.id"
        store.run(f"UPDATE projects SET seq = max(seq, ({latest}))")

    def _replay_markers(self) -> None:
        """All of them, since any row that one gave may be lost."""
        store, applied = self._store, self._store.meta("markers")
        store.set_meta("markers", 0)
        if os.path.exists(os.path.join(store.home, MARKERS)):
            store.run("DELETE FROM forgotten_spans")
        for marker, offset in _markers(store.home):
            if marker.get("pruned") and (offset <= applied or not applied):
                before = marker.get("before") or 0
                marker["runs"] = [run for run in marker["runs"] if not self._has_come_back(run, before)]
            apply_marker(store, marker, offset)
            store.set_meta("markers", offset)

    def _has_come_back(self, run_digest: str, pruned_before: int) -> bool:
        run = find_run(self._store, run_digest)
        return bool(run and not run.is_erased and max(run.at, run.active_at) >= pruned_before)


def _markers(home: str) -> Iterator[tuple[Json, int]]:
    """Each one, and where its line ends."""
    with suppress(FileNotFoundError), open(os.path.join(home, MARKERS), "rb") as file:
        while (line := file.readline()).endswith(b"\n"):
            for marker in salvage(line, "mark")[0]:
                yield marker, file.tell()
