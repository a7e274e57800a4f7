"""Reaches the store in-process, where a command for each step would make a test slow."""

from pathlib import Path

from turnfeed.receipts.catchup import CatchUp
from turnfeed.receipts.paths import DATABASE, config_file, store_home
from turnfeed.receipts.store import open_store
from turnfeed.runs.load import load_runs
from turnfeed.runs.queries import find_runs
from turnfeed.runs.selection import Selection


def database():
    return Path(store_home(), DATABASE)


def configure(text):
    path = Path(config_file())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())


def runs():
    """Every run but sub-agents', oldest first, after a catch-up."""
    with open_store(store_home()) as store:
        CatchUp(store).machine()
        return list(load_runs(store, reversed(find_runs(store, Selection()))))


def outline():
    return [(run.status, run.user, run.assistant) for run in runs()]


def stored_bytes():
    return b"".join(path.read_bytes() for path in Path(store_home()).rglob("*") if path.is_file())
