"""Threads, and the project and repository that each belongs to. What writes here needs a transaction."""

import os

from .. import hosts
from ..model.paths import is_within, native
from ..model.text import digest
from .folders import checkout, is_gone, plain_remote, remotes_of, resolved
from .rows import Row
from .store import Store

# Matches the threads of a project and of the folders below it; its values come from `within`.
IN_PROJECT = "(t.project = ? OR (t.project >= ? AND t.project < ?))"
# The start of the name of a thread of which a repair found only the digest, or not even that.
LOST_NAME = "lost-"


class Thread(Row):
    TABLE = "threads t"

    id: int
    host: str
    # The host's id for it, and the digest of that.
    name: str
    digest: str
    # The thread that a sub-agent's thread serves.
    family: str | None
    project: str | None
    repo: str | None
    worktree: str | None
    remote: str | None
    title: str | None
    # Set if those folders are another machine's.
    machine: str | None
    bound: bool
    hidden: bool
    # How many receipts it has.
    length: int


def within(folder: str) -> tuple[str, str, str]:
    inside = os.path.join(folder, "")
    return folder, inside, inside[:-1] + chr(ord(os.sep) + 1)


def find_thread(store: Store, host: str, name: str) -> Thread | None:
    return thread_by_digest(store, host, digest(name))


def thread_by_digest(store: Store, host: str, name_digest: str) -> Thread | None:
    return store.first(Thread, "WHERE digest = ? AND host = ?", name_digest, host)


def thread_by_id(store: Store, id: int) -> Thread:
    return store.all(Thread, "WHERE id = ?", id)[0]


def subagent_threads(store: Store, thread: Thread) -> list[int]:
    return store.column(
        "SELECT id FROM threads WHERE host = ? AND family = ? AND id != ?",
        thread.host,
        thread.name,
        thread.id,
    )


def is_wanted(store: Store, thread: Thread) -> bool:
    """Whether its sources are read."""
    return thread.host in store.config.hosts and may_be_stored(store, thread)


def may_be_stored(store: Store, thread: Thread) -> bool:
    """The ACP recorder stores its runs even where their host's files are not read."""
    if thread.hidden or (_could_be_anywhere(thread) and store.config.exclude):
        return False
    return not store.config.excludes(thread.project, thread.repo, thread.remote, thread.machine)


def _could_be_anywhere(thread: Thread) -> bool:
    is_unplaced = thread.project is None and thread.host in hosts.NAMES
    return is_unplaced and hosts.host_named(thread.host).may_hide_project


def ensure_thread(
    store: Store,
    host: str,
    name: str,
    folder: str | None,
    family: str | None = None,
    remote: str | None = None,
) -> int:
    """The thread's row id. What is first said of its folder, family and remote stands."""
    thread = find_thread(store, host, name)
    if thread is None:
        bound = hosts.is_bound_without_hook(host)
        insert = "INSERT INTO threads (host, name, digest, bound) VALUES (?, ?, ?, ?) RETURNING id"
        thread = thread_by_id(store, store.value(insert, host, name, digest(name), bound))
    elif thread.name.startswith(LOST_NAME):
        store.run("UPDATE threads SET name = ? WHERE id = ?", name, thread.id)
    if folder and (thread.project is None or (thread.machine and os.path.isdir(native(folder)))):
        _set_project(store, thread, resolved(folder))
    if family and thread.family is None:
        parent = find_thread(store, host, family)
        hidden = thread.hidden or bool(parent and parent.hidden)
        store.run("UPDATE threads SET family = ?, hidden = ? WHERE id = ?", family, hidden, thread.id)
    if remote and thread.remote is None:
        store.run("UPDATE threads SET remote = ? WHERE id = ?", plain_remote(remote), thread.id)
    return thread.id


def follow_move(store: Store, thread: Thread, folder: str) -> bool:
    """A turn has begun in `folder`. If the project was renamed or moved, that is the project now."""
    if thread.project is None or is_within(folder, thread.project) or not is_gone(thread.project):
        return False
    if not os.path.isabs(folder) or is_gone(folder := resolved(folder)):
        return False
    _set_project(store, thread, folder)
    return True


def _set_project(store: Store, thread: Thread, project: str) -> None:
    repo, worktree = checkout(project)
    store.run(
        """UPDATE threads SET project = ?, repo = ?, worktree = ?, remote = coalesce(remote, ?),
        machine = NULL WHERE id = ?""",
        *(project, repo, worktree, _remote_of(repo), thread.id),
    )


def find_remotes(store: Store) -> None:
    """For the threads that were stored before their repository's remote was."""
    without = "remote IS NULL AND machine IS NULL"
    repos = store.column(f"SELECT DISTINCT repo FROM threads WHERE {without}")
    found = {repo: remote for repo in repos if (remote := _remote_of(repo))}
    if found:
        with store.writing():
            store.run_many(f"UPDATE threads SET remote = ?2 WHERE repo = ?1 AND {without}", found.items())


def _remote_of(repo: str | None) -> str | None:
    return next(iter(remotes_of(repo)), None) if repo else None
