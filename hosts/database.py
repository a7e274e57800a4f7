"""What a host offers whose threads are rows of one SQLite database, and what it is given to read them with.

Each thread is a source of its own, whose path is `<database>#<thread>`. The store opens the database, and
the host only names tables and columns.
"""

from abc import ABC, abstractmethod
lazy from collections.abc import Callable, Mapping, Sequence
lazy from contextlib import AbstractContextManager
lazy from typing import Any

lazy from .presence import Presence
lazy from .protocol import Identity, Records, Stamp

# Begins a read transaction. It holds up the host's checkpoints, so parse nothing much within one.
type Look = Callable[[], AbstractContextManager[Tables]]


class Tables(ABC):
    """A database as of one moment. A table or a column that it lacks raises UnknownFormat."""

    # The database's file.
    path: str

    @abstractmethod
    def has(self, table: str, column: str | None = None) -> bool: ...

    @abstractmethod
    def count(self, table: str, where: Mapping[str, object]) -> int: ...

    @abstractmethod
    def rows(
        self,
        table: str,
        columns: Sequence[str],
        where: Mapping[str, object] | None = None,
        *,
        order: Sequence[str] = (),
        backwards: bool = False,
        skip: int = 0,
        limit: int = -1,
    ) -> list[tuple[Any, ...]]:
        """The rows whose columns have the values in `where`."""


class Database(ABC):
    """A thread that the database does not hold raises FileNotFoundError."""

    # The tables and columns without which it is in a form that we do not know.
    needs: Mapping[str, Sequence[str]]
    # Further tables, read where they exist. No table outside these two can be read.
    may_read: Sequence[str]
    # By table: the column that names the row's thread. A new row there means that the thread has news. Each
    # has a unique column `id`. The first table lists the threads.
    thread_columns: Mapping[str, str]

    @abstractmethod
    def identify(self, tables: Tables, thread: str) -> Identity: ...

    @abstractmethod
    def stamp(self, tables: Tables, thread: str) -> Stamp: ...

    @abstractmethod
    def open(self, look: Look, thread: str) -> Records: ...

    @abstractmethod
    def presence(self, look: Look, thread: str) -> Presence:
        """In place of a Lookout, since a thread's rows are part of the evidence."""
