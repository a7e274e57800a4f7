"""Folders as the store knows them: their real names, and their repositories.

Every path here is text, as in the store, and not in the locale's spelling.
"""

import os
import re

from ..model.paths import is_windows_path, is_within, native, storable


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
    own = os.path.join(folder, git_text(git).strip().removeprefix("gitdir: "))
    if not (relative := git_text(os.path.join(own, "commondir")).strip()):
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
    own = os.path.join(repo, link.strip().removeprefix("gitdir: ")) if (link := git_text(git)) else git
    config = git_text(os.path.join(own, "config")) or git_text(os.path.join(repo, "config"))
    urls: list[str] = []
    for section in ("\n" + config).split("\n[")[1:]:
        heading, *lines = section.splitlines() or [""]
        settings = (line.partition("=") for line in lines if heading.startswith("remote "))
        found = [url.strip().strip('"') for key, _, url in settings if key.strip().lower() == "url"]
        urls = found + urls if heading.startswith('remote "origin"') else urls + found
    # A relative path would make unrelated repositories look alike.
    return [plain_remote(url) for url in urls if ":" in url or os.path.isabs(url)]


def git_text(path: str) -> str:
    """One of git's small files, or nothing."""
    try:
        with open(native(path), encoding="utf-8", errors="replace") as file:
            return file.read(2**16).replace("\0", "")
    except OSError:
        return ""
