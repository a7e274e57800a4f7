"""Threads, and the project and repository that each belongs to."""

from __future__ import annotations

import os

from ..model.text import digest
from .paths import is_within
from .store import Row, Store

# Matches the threads of a project and of the folders below it; its values come from `within`.
IN_PROJECT = "(t.project = ? OR (t.project >= ? AND t.project < ?))"
# A hook binds a Claude thread to the wire. Readers find Codex rollouts by themselves.
BOUND = "(t.hooked OR t.host = 'codex')"


def within(folder: str) -> tuple[str, str, str]:
    inside = os.path.join(folder, "")
    return folder, inside, inside[:-1] + chr(ord(os.sep) + 1)


def find_thread(store: Store, host: str, name: str) -> Row | None:
    return store.row("SELECT * FROM threads WHERE digest = ? AND host = ?", digest(name), host)


def thread_by_id(store: Store, id: int) -> Row:
    return store.rows(f"SELECT *, {BOUND} AS bound FROM threads t WHERE id = ?", id)[0]


def ensure_thread(store: Store, host: str, name: str, folder: str | None, family: str | None = None) -> int:
    """The thread's row id. The first folder given is its project for good. Needs a transaction."""
    thread = find_thread(store, host, name)
    if thread is None:
        parent = find_thread(store, host, family) if family else None
        store.run(
            "INSERT INTO threads (host, name, digest, family, hidden) VALUES (?, ?, ?, ?, ?)",
            host,
            name,
            digest(name),
            family,
            bool(parent and parent["hidden"]),
        )
        return ensure_thread(store, host, name, folder)
    if folder and thread["project"] is None:
        project = resolved(folder)
        store.run(
            "UPDATE threads SET project = ?, repo = ?, worktree = ? WHERE id = ?",
            project,
            *checkout(project),
            thread["id"],
        )
    return int(thread["id"])


def checkout(folder: str) -> tuple[str | None, str | None]:
    """The main checkout of the repository around `folder`, and the worktree that holds it."""
    while not os.path.exists(git := os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return None, None
    try:
        own = os.path.join(folder, _first_line(git).removeprefix("gitdir: "))
        common = resolved(os.path.join(own, _first_line(os.path.join(own, "commondir"))))
    except (OSError, ValueError):
        # A main checkout has a .git folder, and a submodule has no commondir.
        return folder, folder
    return (os.path.dirname(common) if os.path.basename(common) == ".git" else common), folder


def repo_folder(folder: str, repo: str | None, worktree: str | None) -> str:
    """A folder's path in the main checkout, so that a file has one name in every worktree.

    `repo` and `worktree` are a thread's, for a worktree that has been deleted.
    """
    if not os.path.isabs(folder):
        return folder
    folder = resolved(folder)
    if not (worktree and is_within(folder, worktree)) or os.path.isdir(worktree):
        repo, worktree = checkout(folder)
    return repo + folder[len(worktree) :] if repo and worktree else folder


def resolved(path: str) -> str:
    """The name under which the store knows a folder."""
    return storable(os.path.realpath(path))


def storable(path: str) -> str:
    """A path as the hosts write it: bytes that are not UTF-8 become U+FFFD."""
    return path.encode("utf-8", "surrogateescape").decode("utf-8", "replace")


def _first_line(path: str) -> str:
    with open(path, encoding="utf-8") as file:
        return file.readline().strip()
