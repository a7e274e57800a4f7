"""A path's two spellings: as text, in the hosts' files and the store, and in this process's locale."""

import os
lazy import ntpath


def storable(path: str) -> str:
    """A native path as the hosts write it: bytes that are not UTF-8 become U+FFFD."""
    return path if path.isascii() else os.fsencode(path).decode("utf-8", "replace")


def native(path: str) -> str:
    """A stored path, for the operating system."""
    return path if path.isascii() else os.fsdecode(path.encode("utf-8", "surrogateescape"))


def is_windows_path(path: str) -> bool:
    return (path[1:3] in (":\\", ":/") and path[0].isalpha()) or path.startswith("\\\\")


def is_absolute(path: str) -> bool:
    """On whichever system it was written."""
    return path.startswith("/") or is_windows_path(path)


def joined(folder: str, path: str) -> str:
    """A path that an agent named in a folder, by the rules of the system that it ran on."""
    if is_windows_path(folder) or is_windows_path(path):
        return ntpath.normpath(ntpath.join(folder, path))
    return os.path.normpath(os.path.join(folder, path))


def is_within(path: str, folder: str) -> bool:
    inside = folder.rstrip("\\") + "\\" if folder[1:3] == ":\\" else os.path.join(folder, "")
    return path == folder or path.startswith(inside)


def absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))
