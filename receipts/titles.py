"""Threads' titles. A title tells what a thread was about, so it goes when any of the thread's runs does."""

from __future__ import annotations

from .store import LISTED, Store, json_ids
from .stored_runs import ERASED
from .threads import may_be_stored, thread_by_id

_MAX_TITLE = 300


def set_title(store: Store, thread: int, title: str) -> None:
    """Needs a transaction."""
    if store.keeps_details and may_be_stored(store, thread_by_id(store, thread)):
        store.run(
            f"""UPDATE threads SET title = ?1 WHERE id = ?2
            AND NOT EXISTS (SELECT 1 FROM runs WHERE thread = ?2 AND status IN {ERASED})""",
            " ".join(store.config.redactor.capped(title, _MAX_TITLE).split()) or None,
            thread,
        )


def drop_titles(store: Store, threads: set[int]) -> None:
    """Needs a transaction."""
    store.run(f"UPDATE threads SET title = NULL WHERE id IN {LISTED}", json_ids(threads))
