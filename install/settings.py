"""Reads a host's settings file, and replaces it safely."""

import json
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..model.errors import InputError, TurnfeedError
from ..receipts.paths import make_private, store_home

type Settings = dict[str, Any]

BOM = "\ufeff"
_LOCK_SECONDS = 30


def loads(text: str) -> Settings:
    settings: Settings = json.loads(text.removeprefix(BOM))
    return settings


def read(path: Path) -> str:
    """The file's exact text, checked to be a JSON object. A missing or blank file is an empty one."""
    try:
        text = path.read_bytes().decode()
        if not text.removeprefix(BOM).strip():
            return "{}\n"
        settings: object = loads(text)
    except FileNotFoundError:
        return "{}\n"
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", str(path)) from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("not UTF-8; save it as UTF-8", f"{path}:{line}") from error
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error.msg}", f"{path}:{error.lineno}:{error.colno}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}", str(path)) from error
    if not isinstance(settings, dict):
        raise InputError("the settings must be a JSON object", f"{path}:1")
    events = settings.get("hooks")
    if not isinstance(events, dict | None):
        raise InputError('"hooks" must be an object', str(path))
    for event in ("SessionStart", "Stop", "SessionEnd"):
        if not isinstance((events or {}).get(event), list | None):
            raise InputError(f'"hooks.{event}" must be a list', str(path))
    return text


@contextmanager
def locked() -> Iterator[None]:
    """Keep other turnfeeds from editing. The lock is in the store, to leave no litter in a project."""
    make_private(store_home())
    lock = FileLock(os.path.join(store_home(), "settings.lock"), _LOCK_SECONDS, mode=0o600)
    try:
        with lock:
            yield
    except Timeout as error:
        raise TurnfeedError("another install or uninstall holds the lock", lock.lock_file) from error


def check_writable(path: Path) -> None:
    # A rename would get past a read-only mode, which says that something else manages the file.
    if path.exists() and not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise PermissionError(0, "it is read-only")


def write(path: Path, text: str) -> None:
    """Replace the file atomically, through any link and with its mode."""
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = new_file(target.parent, f".{target.name}.", text.encode())
    try:
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def new_file(folder: Path, prefix: str, content: bytes, suffix: str = "") -> Path:
    descriptor, name = tempfile.mkstemp(suffix, prefix, folder)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
    except BaseException:
        os.unlink(name)
        raise
    return Path(name)
