"""Which folders belong together: what an exclusion, a `forget` or a filter by project reaches."""

import os

from .. import hosts
from ..model.paths import is_within, native, storable
from .folders import git_text, is_gone, remotes_of, resolved

# How far below a folder its repositories are looked for.
_REPOSITORY_DEPTH = 2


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
        links = [(record, git_text(os.path.join(record, "gitdir")).strip()) for record in records]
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
