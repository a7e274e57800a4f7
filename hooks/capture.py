"""What both hosts' hooks do: bind the thread, then catch it up."""

from __future__ import annotations

from ..model.errors import StoreError
from ..receipts.activity import note_hook_ran
from ..receipts.markers import write_marker
from ..receipts.store import Store, open_existing, open_store
from ..receipts.threads import find_thread

# Seconds to wait for the store's lock. Whatever is missed, the next catch-up stores.
_PATIENCE = 5


class Hook:
    """One call of a hook, for a thread whose file is at `path`."""

    def __init__(
        self, home: str, config_path: str | None, host: str, thread: str, path: str, stopping: bool
    ) -> None:
        self.stopping = stopping
        self.home, self.config_path, self.host, self.thread, self.path = home, config_path, host, thread, path

    def bind(self, project: str | None) -> Store:
        """Open the store. The marker comes first, unless the store shows that it was written before."""
        try:
            store = open_existing(self.home, self.config_path, patience=_PATIENCE)
        except StoreError:
            self._mark(project)
            raise
        try:
            thread = find_thread(store, self.host, self.thread) if store else None
            known = store and thread and thread["hooked"] and self.source(store)
        except Exception:
            known = None  # The store's next use meets the same fault, and reports it.
        if not known:
            self._mark(project)
        if self.stopping:
            # Not at SessionEnd: doctor takes a later run as a sign that a failed Stop is past.
            note_hook_ran(self.home, self.host)
        return store or open_store(self.home, self.config_path, patience=_PATIENCE)

    def source(self, store: Store) -> tuple[int, int] | None:
        """The ids of the file and of its thread."""
        row = store.row("SELECT id, thread FROM sources WHERE path = ? AND thread IS NOT NULL", self.path)
        return (row["id"], row["thread"]) if row else None

    def _mark(self, project: str | None) -> None:
        write_marker(self.home, "bind", host=self.host, thread=self.thread, path=self.path, project=project)
