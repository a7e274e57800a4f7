"""Copies of the hosts' settings. They may hold API keys, so they are private, few, and end at uninstall."""

import time
from pathlib import Path

from ..receipts.paths import make_private, store_home
from .settings import new_file

_KEPT = 3


def back_up(path: Path, host: str, scope: str) -> Path | None:
    """Copy the file, if there is one, and drop the oldest copies of this host and scope."""
    if not path.exists():
        return None
    make_private(str(_folder()))
    label = f"{host}-{scope}"
    older = sorted(_folder().glob(f"{label}-*.json"), key=lambda old: old.stat().st_mtime_ns, reverse=True)
    backup = new_file(_folder(), f"{label}-{time.strftime('%Y%m%d-%H%M%S')}-", path.read_bytes(), ".json")
    delete(older[_KEPT - 1 :])
    return backup


def of_host(host: str) -> list[Path]:
    return list(_folder().glob(f"{host}-*.json"))


def delete(backups: list[Path]) -> None:
    for backup in backups:
        backup.unlink(missing_ok=True)


def _folder() -> Path:
    return Path(store_home(), "backups")
