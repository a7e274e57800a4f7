"""Reaches the store in-process, where a command for each step would make a test slow."""

import os
import re
import shutil
import tempfile
from compression import zstd
from contextlib import closing, suppress
from pathlib import Path

import apsw

from turnfeed.receipts.catchup import CatchUp
from turnfeed.receipts.opening import open_store
from turnfeed.receipts.paths import DATABASE, config_file, store_home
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
    """All that the store's files hold, with what is compressed in them unpacked as well."""
    raw = b"".join(path.read_bytes() for path in Path(store_home()).rglob("*") if path.is_file())
    return raw + b"".join(_frames(raw)) + b"".join(map(zstd.decompress, _chunks()))


def _frames(raw):
    """Every zstd frame that is whole within a page, also in a deleted row or in the WAL."""
    for found in re.finditer(re.escape(zstd.compress(b"")[:4]), raw):
        with suppress(zstd.ZstdError):
            yield zstd.ZstdDecompressor().decompress(raw[found.start() : found.start() + 2**16])


def _chunks():
    """The live ones, which may be spread over several pages.

    From a copy, to leave the store's locks alone.
    """
    with tempfile.TemporaryDirectory(dir=os.environ["TMPDIR"]) as folder:
        for path in database().parent.glob(f"{DATABASE}*"):
            shutil.copy(path, folder)
        with suppress(apsw.Error), closing(apsw.Connection(f"{folder}/{DATABASE}")) as db:
            return [chunk for (chunk,) in db.execute("SELECT events FROM chunks")]
    return []
