"""Finds the hosts' files, and learns whose each one is.

A folder is listed again only when its modification time has moved.
"""

from __future__ import annotations

import os
import time

from ..model.errors import StoreUnwritable
from ..transcripts.fields import label, mapping
from .paths import host_home
from .store import Row, Store
from .threads import ensure_thread, storable, within

HOSTS = ("claude", "codex")

_ROOTS = {"claude": ("projects",), "codex": ("sessions", "archived_sessions")}
_MAX_DEPTH = 8
_HEADER_BYTES = 2**16
# A folder can change again within one tick of its file system's clock and keep its time.
_SETTLED_NS = 2 * 10**9

Identity = tuple[str, str | None, str | None]  # thread, folder, family


def roots(host: str, home: str | None = None) -> list[str]:
    return [os.path.join(home or host_home(host), name) for name in _ROOTS[host]]


def home_of(host: str, path: str) -> str | None:
    """The config folder that holds a host's file."""
    while path != (path := os.path.dirname(path)):
        if os.path.basename(path) in _ROOTS[host]:
            return os.path.dirname(path)
    return None


def discover(store: Store, host: str, only: set[str] | None = None, home: str | None = None) -> None:
    """Register the host's new files: in every known folder, or `only` in these."""
    known = {row["path"]: row for row in store.rows("SELECT * FROM folders WHERE host = ?", host)}
    depths = dict.fromkeys(roots(host, home), 0) | {path: row["depth"] for path, row in known.items()}
    _scan(store, host, {path: depth for path, depth in depths.items() if only is None or path in only}, known)


def discover_subagents(store: Store, transcript: str) -> None:
    folder = transcript.removesuffix(".jsonl")
    inside = "SELECT * FROM folders WHERE path = ? OR (path >= ? AND path < ?)"
    known = {row["path"]: row for row in store.rows(inside, *within(folder))}
    _scan(store, "claude", {folder: 2} | {path: row["depth"] for path, row in known.items()}, known)


def _scan(store: Store, host: str, folders: dict[str, int], known: dict[str, Row]) -> None:
    changed: list[tuple[str, str, int, int | None]] = []
    gone: list[tuple[str]] = []
    new: list[str] = []
    queue = list(folders.items())
    for folder, depth in queue:
        before = known[folder]["mtime"] if folder in known else None
        try:
            mtime = os.stat(folder).st_mtime_ns
            if mtime == before:
                continue
            entries = [entry for entry in os.scandir(folder) if storable(entry.name) == entry.name]
        except (FileNotFoundError, NotADirectoryError):
            gone += [(folder,)] if folder in known and depth else []
            continue
        except OSError:
            # Remembered, since its parent will not change when it becomes readable.
            changed += [] if folder in known else [(folder, host, depth, None)]
            continue
        files = [entry.path for entry in entries if _is_source(host, entry.name, depth)]
        if files:
            listed = store.rows("SELECT path FROM sources WHERE path >= ? AND path < ?", *within(folder)[1:])
            new += sorted(set(files) - {row["path"] for row in listed})
        for entry in entries:
            if entry.path not in known and _may_hold_sources(host, entry.name, depth) and entry.is_dir():
                queue.append((entry.path, depth + 1))
        settled = mtime if abs(time.time_ns() - mtime) > _SETTLED_NS else None
        if folder not in known or settled != before:
            changed.append((folder, host, depth, settled))
    identities = [identify(host, path)[0] for path in new]
    essential = bool(new) or any(folder[0] not in known for folder in changed)
    if essential or changed or gone:
        try:
            with store.writing(wait=essential):
                for path, identity in zip(new, identities, strict=True):
                    register(store, host, path, identity)
                store.run_many("INSERT OR REPLACE INTO folders VALUES (?, ?, ?, ?)", changed)
                store.run_many("DELETE FROM folders WHERE path = ?", gone)
        except StoreUnwritable:
            if essential:
                raise


def _is_source(host: str, name: str, depth: int) -> bool:
    if host == "codex":
        return name.startswith("rollout-") and name.endswith((".jsonl", ".jsonl.zst"))
    return name.endswith(".jsonl") and (depth == 1 or name.startswith("agent-"))


def _may_hold_sources(host: str, name: str, depth: int) -> bool:
    return depth < _MAX_DEPTH and (host == "codex" or depth != 2 or name == "subagents")


def identify(host: str, path: str) -> tuple[Identity | None, int]:
    """Whose file this is, if its records say so yet; if not, how many of its lines are lost."""
    from .files import READ_ERRORS, HostFile

    name = os.path.basename(path).removesuffix(".jsonl")
    try:
        with HostFile(path) as file:
            while not file.at_end:
                for record in file.records(_HEADER_BYTES):
                    if host == "codex":
                        meta = mapping(record.get("payload"))
                        if record.get("type") != "session_meta" or not label(meta.get("id")):
                            return None, file.lost + 1
                        family = label(meta.get("session_id")) or None
                        return (meta["id"], _absolute(meta.get("cwd")), family), 0
                    thread = label(record.get("sessionId")) if name.startswith("agent-") else name
                    if thread and (folder := _absolute(record.get("cwd"))):
                        return (thread, folder, None), 0
            return None, file.lost
    except READ_ERRORS:
        return None, 1


def _absolute(value: object) -> str | None:
    return label(value) if os.path.isabs(label(value)) else None


def register(store: Store, host: str, path: str, identity: Identity | None) -> None:
    """Note a file. One that was only moved or compressed keeps its checkpoint."""
    thread = ensure_thread(store, host, *identity) if identity else None
    name = _plain_name(path)
    if thread and not store.value("SELECT 1 FROM sources WHERE path = ?", path):
        for source in store.rows("SELECT id, path FROM sources WHERE thread = ?", thread):
            if _plain_name(source["path"]) == name and not os.path.exists(source["path"]):
                store.run("UPDATE sources SET path = ?, size = NULL WHERE id = ?", path, source["id"])
                break
    store.run(
        """INSERT INTO sources (path, host, thread, rank) VALUES (?, ?, ?, ?)
        ON CONFLICT DO UPDATE SET thread = ?3, size = NULL, mtime = NULL, skipped = 0
        WHERE thread IS NULL AND ?3 IS NOT NULL""",
        path,
        host,
        thread,
        _rank(host, name),
    )


def register_bound(store: Store, host: str, name: str, path: str, project: str | None) -> int:
    """Note the file that a hook named. It may not exist yet, or hold no folder: `project` stands in."""
    identity, _ = identify(host, path)
    if host == "claude":
        identity = (name, identity[1] if identity else project, None)
    register(store, host, path, identity)
    thread = ensure_thread(store, host, name, identity and identity[1])
    store.run("UPDATE threads SET hooked = 1 WHERE id = ?", thread)
    return thread


def locate_transcript(thread: str, expected: str) -> str | None:
    """Where a Claude transcript is, if not where it was expected: a worktree switch moves it."""
    for root in {*roots("claude"), *roots("claude", home_of("claude", expected))}:
        for project in os.listdir(root) if os.path.isdir(root) else ():
            if os.path.isfile(path := os.path.join(root, project, f"{thread}.jsonl")):
                return path
    return None


def _plain_name(path: str) -> str:
    return os.path.basename(path).removesuffix(".zst").removesuffix(".jsonl")


def _rank(host: str, name: str) -> str:
    """A thread's first file ranks lowest. After a revert, Codex adds a rollout id that sorts by time."""
    if host == "codex":
        return name.partition("_")[2]
    return name if name.startswith("agent-") else ""
