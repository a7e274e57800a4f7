"""Where the store and the config are, and who may read them."""

import os
import stat

lazy from platformdirs import user_config_dir, user_state_dir

from ..model.errors import StoreError
from ..model.paths import absolute

DATABASE = "turnfeed.db"
# The start of the names of what a repair sets aside.
SET_ASIDE = DATABASE + ".damaged-"
MARKERS = "markers.jsonl"


def store_home() -> str:
    if chosen := os.environ.get("TURNFEED_HOME"):
        return absolute(chosen)
    return user_state_dir("turnfeed", appauthor=False)


def config_file() -> str:
    if chosen := os.environ.get("TURNFEED_CONFIG"):
        return absolute(chosen)
    return os.path.join(user_config_dir("turnfeed", appauthor=False), "config.toml")


def reads_only() -> bool:
    """Whether readers were told never to write. Hooks write regardless."""
    return os.environ.get("TURNFEED_READ_ONLY") == "1"


def check_owner(path: str) -> os.stat_result:
    status = os.stat(path)
    if hasattr(os, "geteuid") and status.st_uid != os.geteuid():
        raise StoreError("the store belongs to another user; point TURNFEED_HOME at your own folder", path)
    return status


def make_private(home: str) -> None:
    """Create the store's folder, or close an existing one to other users."""
    os.makedirs(home, 0o700, exist_ok=True)
    mode = check_owner(home).st_mode
    if mode & stat.S_ISVTX:
        raise StoreError("the store needs a folder of its own, not one that users share", home)
    if mode & 0o077:
        os.chmod(home, mode & 0o700)


def private(path: str, flags: int) -> int:
    """An opener for files that only their owner may read."""
    return os.open(path, flags, 0o600)
