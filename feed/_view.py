"""A caught-up view of one project: the store itself, or its mirror where the store cannot be written."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable
from typing import Self

from ..model.errors import StoreUnwritable
from ..model.text import digest
from ..receipts.catchup import CatchUp
from ..receipts.store import Row, Store, damaged, explain, open_existing, open_store

_PATIENCE = 1


class View:
    def __init__(self, project: str, home: str, read_only: bool) -> None:
        self.project, self.home = project, home
        self._read_only = read_only
        self._disk: Store | None = None
        self._mirror: Store | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        for store in (self._mirror, self._disk):
            if store:
                store.db.close()
        if isinstance(error, sqlite3.Error):
            raise explain(error, self.home) from error

    def catch_up(self, changed: set[str] | None = None, check: Callable[[], None] | None = None) -> Store:
        progress = (lambda _: check()) if check else None
        if self._mirror is None:
            try:
                if disk := self._open():
                    disk.config = None
                    CatchUp(disk, progress).project(self.project, changed)
                    return disk
            except StoreUnwritable:
                pass
            from ..receipts.mirror import mirror_of

            self._mirror, changed = mirror_of(self._disk, self.home, self.project), None
        self._mirror.config = None
        CatchUp(self._mirror, progress).project(self.project, changed)
        return self._mirror

    def texts(self, link: Row) -> tuple[str, str] | None:
        """A receipt's pair, or None if the store does not hold it yet."""
        query = "SELECT user, assistant FROM texts JOIN runs ON id = run WHERE digest = ?"
        row = self._disk.row(query, link["digest"]) if self._disk else None
        if row and (digest(row[0]), digest(row[1])) == (link["user_sha256"], link["assistant_sha256"]):
            return row[0], row[1]
        if self._mirror is None:
            raise damaged(self.home)
        return None

    def _open(self) -> Store | None:
        """A wait outlasts repairs, which put a new database in the old one's place."""
        if self._disk and (self._disk.replaced() or "immutable" in self._disk.uri):
            self._disk.db.close()
            self._disk = None
        if self._disk is None:
            if self._read_only:
                self._disk = open_existing(self.home, patience=_PATIENCE, read_only=True)
            else:
                self._disk = open_store(self.home, patience=_PATIENCE)
        return self._disk
