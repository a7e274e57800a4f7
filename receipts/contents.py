"""Finds stored text that is garbled. SQLite's own check passes whatever a long value's last page holds."""

from collections.abc import Iterator
from compression import zstd

from ..model.errors import StoreDamaged
from ..model.text import digest
from .steps import unpack
from .store import Store

_PUBLISHED = """SELECT user_sha256, assistant_sha256 FROM receipts WHERE run = ?1 UNION ALL
    SELECT user_sha256, assistant_sha256 FROM unpublished WHERE run = ?1"""


def garbled_texts(store: Store) -> Iterator[int]:
    """By run."""
    for run in store.column("SELECT run FROM texts"):
        try:
            [(user, assistant, _)] = store.rows("SELECT user, assistant, error FROM texts WHERE run = ?", run)
        except StoreDamaged:
            yield run
            continue
        if any(pair[0] and pair != (digest(user), digest(assistant)) for pair in store.rows(_PUBLISHED, run)):
            yield run


def garbled_chunks(store: Store) -> Iterator[int]:
    """By the chunk's own id."""
    for chunk in store.column("SELECT id FROM chunks"):
        try:
            unpack(store.column("SELECT events FROM chunks WHERE id = ?", chunk))
        except zstd.ZstdError, ValueError, LookupError, TypeError:
            yield chunk
