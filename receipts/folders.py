"""Folders as the store knows them: their real names, their repositories, and which of them belong together.

Every path here is text, as in the store, and not in the locale's spelling.
"""

from __future__ import annotations

import os
import re

from .. import hosts
from ..model.paths import is_windows_path, is_within, native, storable

# How far below a folder its repositories are looked for.
_REPOSITORY_DEPTH = 2


def resolved(path: str) -> str:
    """The name under which the store knows a folder. Another system's stays as it was written."""
    return path if is_windows_path(path) and os.name != "nt" else storable(os.path.realpath(native(path)))


def typed_path(path: str) -> str:
    """That name, for a path from a command line or a caller."""
    return path if is_windows_path(path) and os.name != "nt" else resolved(storable(os.path.expanduser(path)))


def is_gone(folder: str) -> bool:
    """Whether it was deleted or moved. A link left in its place does not count as the folder."""
    return not os.path.isdir(native(folder)) or os.path.islink(native(folder))


def checkout(folder: str) -> tuple[str | None, str | None]:
    """The main checkout of the repository around `folder`, and the worktree that holds it."""
    while not os.path.isabs(folder) or not os.path.exists(native(git := os.path.join(folder, ".git"))):
        if folder == (folder := os.path.dirname(folder)):
            return None, None
    # A main checkout has a .git folder, and a submodule has no commondir.
    own = os.path.join(folder, _text(git).strip().removeprefix("gitdir: "))
    if not (relative := _text(os.path.join(own, "commondir")).strip()):
        return folder, folder
    common = resolved(os.path.join(own, relative))
    return (os.path.dirname(common) if os.path.basename(common) == ".git" else common), folder


def repo_folder(folder: str, repo: str | None, worktree: str | None, machine: str | None = None) -> str:
    """A folder's path in the main checkout, so that a file has one name in every worktree.

    `repo` and `worktree` are a thread's, for a worktree that has been deleted or is on another `machine`.
    """
    if machine:
        return repo + folder[len(worktree) :] if repo and worktree and is_within(folder, worktree) else folder
    if not os.path.isabs(folder):
        return folder
    folder = resolved(folder)
    if not (worktree and is_within(folder, worktree)) or not is_gone(worktree):
        repo, worktree = checkout(folder)
    return repo + folder[len(worktree) :] if repo and worktree else folder


def plain_remote(url: str) -> str:
    """`host/path`, the same for a repository's ssh and https URLs, and without credentials."""
    address = url.strip().partition("://")[2] or url.strip().rpartition("@")[2].replace(":", "/", 1)
    address = address.partition("?")[0].rpartition("@")[2]
    host, _, path = address.partition("/")
    return f"{host.partition(':')[0].lower()}/{path.strip('/').removesuffix('.git')}"


def is_url(name: str) -> bool:
    """Also in scp's form, `git@host:path`."""
    return bool(re.match(r"[a-zA-Z][a-zA-Z0-9+.-]+://|[^/\\]{2,}:", name))


def remotes_of(repo: str) -> list[str]:
    """Those of a main checkout or a bare repository, plain, and with origin first."""
    git = os.path.join(repo, ".git")
    # A submodule's .git is a file that names its folder.
    own = os.path.join(repo, link.strip().removeprefix("gitdir: ")) if (link := _text(git)) else git
    config = _text(os.path.join(own, "config")) or _text(os.path.join(repo, "config"))
    urls: list[str] = []
    for section in ("\n" + config).split("\n[")[1:]:
        heading, *lines = section.splitlines() or [""]
        settings = (line.partition("=") for line in lines if heading.startswith("remote "))
        found = [url.strip().strip('"') for key, _, url in settings if key.strip().lower() == "url"]
        urls = found + urls if heading.startswith('remote "origin"') else urls + found
    # A relative path would make unrelated repositories look alike.
    return [plain_remote(url) for url in urls if ":" in url or os.path.isabs(url)]


class Scope:
    """A folder, those below it, and the worktrees of the repositories in it, also those that are gone."""

    def __init__(self, folder: str, *, repository_only: bool = False) -> None:
        """With `repository_only`, it is the one repository whose main checkout is the folder."""
        self.folder, self._repository_only = resolved(folder), repository_only
        self._identity = _identity(self.folder)
        self._holds: dict[str, bool] = {}
        self._repositories: list[_Repository] | None = None

    def covers(
        self, project: str | None, repo: str | None, remote: str | None, machine: str | None = None
    ) -> bool:
        """Another `machine`'s folders are only names here. Its clones of our repositories count too."""
        if machine:
            is_named = any(path and is_within(path, self.folder) for path in (project, repo))
            return is_named or any(remote in ours.remotes for ours in self._ours())
        if self._repository_only:
            if repo and (repo == self.folder or self._identity and _identity(repo) == self._identity):
                return True
        elif self.holds(project) or self.holds(repo):
            return True
        return project is not None and is_gone(project) and self._had_worktree(project, repo, remote)

    def holds(self, path: str | None) -> bool:
        """By identity as well as by name, since on macOS one folder has many spellings."""
        if not path or is_within(path, self.folder):
            return bool(path)
        if path not in self._holds:
            parent = os.path.dirname(path)
            is_same = self._identity is not None and _identity(path) == self._identity
            self._holds[path] = is_same or (
                parent != path and self._identity is not None and self.holds(parent)
            )
        return self._holds[path]

    def _had_worktree(self, project: str, repo: str | None, remote: str | None) -> bool:
        """Whether a folder that was gone before the store saw it was a worktree of one of ours."""
        names = {hosts.host_named(host).worktree_of(project) for host in hosts.NAMES} - {None}
        if repo and not names:
            return False
        for ours in self._ours():
            if any(is_within(project, worktree) for worktree in ours.worktrees):
                return True
            if remote in ours.remotes if remote and ours.remotes else ours.name in names:
                return True
        return False

    def _ours(self) -> list[_Repository]:
        if self._repositories is None:
            depth = 0 if self._repository_only else _REPOSITORY_DEPTH
            self._repositories = [
                _Repository(folder) for folder in _checkouts(self.folder, depth) or [self.folder]
            ]
        return self._repositories


class _Repository:
    def __init__(self, folder: str) -> None:
        git = os.path.join(folder, ".git")
        self.name = os.path.basename(folder)
        self.remotes = set(remotes_of(folder))
        # git remembers a worktree that was deleted behind its back, until it is pruned.
        records = _subfolders(os.path.join(git, "worktrees"))
        links = [(record, _text(os.path.join(record, "gitdir")).strip()) for record in records]
        self.worktrees = [
            resolved(os.path.dirname(os.path.join(record, link))) for record, link in links if link
        ]


def _checkouts(folder: str, depth: int) -> list[str]:
    if os.path.isdir(native(os.path.join(folder, ".git"))):
        return [folder]
    return [
        found for inner in (_subfolders(folder) if depth else ()) for found in _checkouts(inner, depth - 1)
    ]


def _subfolders(folder: str) -> list[str]:
    try:
        return [storable(entry.path) for entry in os.scandir(native(folder)) if entry.is_dir()]
    except OSError:
        return []


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(native(path))
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _text(path: str) -> str:
    try:
        with open(native(path), encoding="utf-8", errors="replace") as file:
            return file.read(2**16).replace("\0", "")
    except OSError:
        return ""
