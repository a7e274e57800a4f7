"""A caught-up view of one project: the store itself, or its mirror where the store cannot be written."""

from collections.abc import Callable
from typing import Self

from ..model.errors import StoreUnwritable
from ..model.text import digest
from ..receipts.catchup import CatchUp
from ..receipts.opening import open_store, open_unchanged
from ..receipts.store import Store, damaged
from ..receipts.stored_runs import find_run
from ..receipts.texts import Texts, texts_of
from ..receipts.window import Receipt
lazy from ..receipts.mirror import mirror_of

_PATIENCE = 1


class View:
    def __init__(self, project: str, home: str, read_only: bool) -> None:
        self.project, self.home = project, home
        self._read_only = read_only
        self._disk: Store | None = None
        self._mirror: Store | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for store in (self._mirror, self._disk):
            if store:
                store.close()

    def catch_up(self, changed: set[str] | None = None, check: Callable[[], None] | None = None) -> Store:
        progress = (lambda _: check()) if check else None
        if self._mirror is None:
            if not self._read_only:
                try:
                    disk = self._open()
                    disk.config = None
                    CatchUp(disk, progress).project(self.project, changed)
                    return disk
                except StoreUnwritable:
                    pass
            elif self._disk is None and (disk_as_it_is := self._open_if_current()):
                return disk_as_it_is
            self._mirror, changed = self._open_mirror(), None
        self._mirror.config = None
        CatchUp(self._mirror, progress).project(self.project, changed)
        return self._mirror

    def texts(self, link: Receipt) -> Texts | None:
        """A receipt's pair, or None if the store does not hold it yet."""
        if self._disk and (run := find_run(self._disk, link.digest)):
            texts = texts_of(self._disk, run)
            if (digest(texts.user), digest(texts.assistant)) == (link.user_sha256, link.assistant_sha256):
                return texts
        if self._mirror is None:
            raise damaged(self.home)
        return None

    def _open(self) -> Store:
        """A wait outlasts repairs, which put a new database in the old one's place."""
        if self._disk and (self._disk.replaced() or "immutable" in self._disk.uri):
            self._disk.close()
            self._disk = None
        self._disk = self._disk or open_store(self.home, patience=_PATIENCE)
        return self._disk

    def _open_if_current(self) -> Store | None:
        """Most often the hooks have left nothing to catch up with, and a mirror would only cost time."""
        try:
            self._disk = open_unchanged(self.home, patience=_PATIENCE)
            if self._disk and self._disk.on_disk:
                self._disk.refuse_writes()
                return self._disk if CatchUp(self._disk).is_current(self.project) else None
        except StoreUnwritable:
            pass
        return None

    def _open_mirror(self) -> Store:
        try:
            self._disk = self._disk or open_unchanged(self.home, patience=_PATIENCE)
        except StoreUnwritable:
            pass  # The hosts' files give the same cursors.
        return mirror_of(self._disk, self.home, self.project)
