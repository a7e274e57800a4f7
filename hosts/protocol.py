"""What the rest of turnfeed may ask of a host. A test checks that each host offers all that it must."""

import os
from abc import ABC, abstractmethod
lazy from collections.abc import Iterator, Mapping
lazy from typing import Self

lazy from ..model.saved import Json
lazy from .database import Database
lazy from .jsonl import JsonLines
lazy from .parser import Parser
lazy from .presence import Lookout, Roster

# Whether a host is at work on a thread.
BUSY, IDLE, GONE, UNKNOWN = "busy", "idle", "gone", "unknown"
# With nothing known of the host, this much silence ends a turn that has a final answer, or has none.
ANSWERED_SILENCE_MS = 10 * 60 * 1000
UNANSWERED_SILENCE_MS = 24 * 60 * 60 * 1000
# What a live thread may wait for: leave to run a tool, an answer, or anything else that a person must close.
PERMISSION, QUESTION, DIALOG = "permission", "question", "dialog"

# Given to an agent as the name of its client, this keeps its thread out of the store with no hook.
HIDDEN_MARK = "turnfeed-disable"


class Identity:
    """Whose a source is.

    `part` tells a thread's sources apart, and they are read in its order; the first one's is empty.
    `family` is the thread that a sub-agent's thread serves. `remote` is the repository's URL.
    """

    def __init__(
        self,
        thread: str,
        folder: str | None,
        *,
        part: str = "",
        is_copy: bool = False,
        family: str | None = None,
        remote: str | None = None,
    ) -> None:
        self.thread, self.folder, self.part, self.is_copy = thread, folder, part, is_copy
        self.family, self.remote = family, remote


class UnknownFormat(Exception):
    """A source that is not in a form which turnfeed reads. The message holds none of its text."""


class Stamp:
    """What moves when a source is written. `written_at` is in epoch milliseconds."""

    def __init__(self, size: int, changed: int, written_at: int) -> None:
        self.size, self.changed, self.written_at = size, changed, written_at


class Records(ABC):
    """An open source: a file of lines, or a thread's rows in a database.

    `offset` is the place after the last record read, in the unit of `stamp.size`. `lost` counts the records
    that were damaged. The stamp is taken before the first read, so whatever is added later changes it.
    """

    stamp: Stamp
    offset = 0
    lost = 0
    at_end = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @abstractmethod
    def resume(self, offset: int, probe: str) -> bool:
        """Go to a checkpoint if what lies before it is still the same, and otherwise to the start."""

    @abstractmethod
    def probe(self) -> str:
        """A digest by which `resume` can tell."""

    @abstractmethod
    def read(self, size: int, stop: int | None = None) -> Iterator[Json]:
        """The whole records in about the next `size` bytes, and none from the offset `stop` on."""

    @abstractmethod
    def close(self) -> None: ...


class Host(ABC):
    """Paths are native. A method that reads may raise OSError."""

    name: str
    # Rises whenever the parser would store something else for the same records.
    revision: int
    # The folders, in the host's own, below which its sources lie.
    roots: tuple[str, ...]
    # Whether a thread is on the wire only once our hook has run in it.
    needs_hook: bool
    # If not, a project's threads are read by one process, oldest first.
    forks_name_their_origin: bool
    # The variables that make the host write HIDDEN_MARK into its sources; see also `marking`.
    mark_variables: tuple[str, ...]
    # Whether the files that `is_source` picks are databases of many threads. `database` then reads them, in
    # place of `identify`, `stamp`, `open` and `lookout`.
    has_database = False
    # Whether a turn's source holds all that it ever will by the time that the host answers over ACP.
    writes_before_answering = False
    # Whether a source may not tell its project. Such a thread could be of an excluded folder.
    may_hide_project = False
    # The depth of the side folders, if it has them. No thread's first source lies so deep.
    side_depth: int | None = None

    @abstractmethod
    def home(self, env: Mapping[str, str]) -> str:
        """The host's own folder, for an agent with this environment."""

    @abstractmethod
    def is_source(self, name: str, depth: int) -> bool:
        """Whether a file of this name, so many folders below a root, holds a thread."""

    @abstractmethod
    def may_hold_sources(self, name: str, depth: int) -> bool: ...

    def identify(self, path: str) -> Identity | None:
        """None while the source does not say yet. Raises UnknownFormat."""
        raise NotImplementedError

    @abstractmethod
    def parser(self, thread: str, part: str) -> Parser: ...

    def lookout(self, home: str) -> Lookout:
        raise NotImplementedError

    def database(self) -> Database:
        raise NotImplementedError

    def other_roots(self, env: Mapping[str, str]) -> list[str]:
        """Folders outside its own, to which this environment sends its sources."""
        return []

    def roster(self, home: str) -> Roster:
        return Roster()

    def waits_for(self, tool: str, status: str) -> str | None:
        """PERMISSION or QUESTION, if an open turn's unfinished call of this name and status shows a wait.

        It tells a thread's state only where no sighting does.
        """
        return None

    def held_calls(self, held: Mapping[str, str]) -> list[Json]:
        """The steps of the unfinished calls that its parser keeps back, in `Parser.held`."""
        return []

    def limit_resets_at(self, path: str) -> int | None:
        """If the source's last turn failed on a usage limit: when that is lifted, in epoch milliseconds."""
        return None

    def marking(self, env: Mapping[str, str], folder: str) -> dict[str, str]:
        """What to add to this environment, so that the host writes HIDDEN_MARK into its sources.

        `folder` is a private one that bears the mark's name, for a host that records nothing but paths.
        """
        return dict.fromkeys(self.mark_variables, HIDDEN_MARK)

    def stamp(self, path: str) -> Stamp:
        return file_stamp(path)

    def open(self, path: str) -> Records:
        return JsonLines(path)

    def feeds_wire(self, part: str) -> bool:
        """Whether this part of a thread can hold turns for the wire."""
        return True

    def wire_origin(self, thread: str) -> str:
        """What the wire's `origin_sha256` is the digest of."""
        return thread

    def side_folder(self, path: str) -> tuple[str, int] | None:
        """A folder that holds further parts of this source's thread, and its depth below the root."""
        return None

    def latest_folder(self, path: str) -> str | None:
        """Where the agent was at the end of the source, if that can be told without parsing it all."""
        return None

    def answer_row(self, path: str, answer: str) -> str | None:
        """For a host that may write no closing record: the row that holds its last answer, once written."""
        return None

    def worktree_of(self, folder: str) -> str | None:
        """If the folder is in a worktree that this host made, the name of its repository."""
        return None

    def old_history(self, home: str) -> str | None:
        """Where the host keeps a history that is not read, until a newer version of it converts that."""
        return None

    def title_file(self, home: str) -> str | None:
        """For a host that keeps its threads' titles apart from their sources."""
        return None

    def titles(self, path: str) -> Iterator[tuple[str, str]]:
        """The threads in that file, each with its title. A later one replaces an earlier one."""
        return iter(())

    def resume_command(self, thread: str) -> list[str] | None:
        """What a person runs, in the thread's folder, to go on with it."""
        return None

    def home_of(self, path: str) -> str | None:
        """The host's folder that holds a source."""
        while path != (path := os.path.dirname(path)):
            if os.path.basename(path) in self.roots:
                return os.path.dirname(path)
        return None


def file_stamp(path: str) -> Stamp:
    status = os.stat(path)
    # The ctime also moves when a file is made readable.
    return Stamp(status.st_size, max(status.st_mtime_ns, status.st_ctime_ns), status.st_mtime_ns // 10**6)


def home_folder(env: Mapping[str, str], variable: str, name: str) -> str:
    """The folder that a variable names, or else the one called `name` in the user's home."""
    user = env.get("HOME") or os.path.expanduser("~")
    chosen = env.get(variable) or os.path.join(user, name)
    return os.path.abspath(user + chosen[1:] if chosen.startswith("~/") else chosen)
