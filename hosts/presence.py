"""How a host tells whether it is at work: the part of `protocol.py` that a hook does without."""

from abc import ABC, abstractmethod

from .protocol import UNKNOWN


class Presence:
    """What is known of the host of one thread: its `state`, and `since` when, if it says."""

    def __init__(self, state: str, since: int = 0) -> None:
        self.state, self.since = state, since


class Lookout(ABC):
    """One look at the processes that use a host's folder. It only reads, and takes no lock."""

    @abstractmethod
    def presence(self, thread: str, part: str, version: str) -> Presence:
        """`version` is the host's, as the source's parser found it."""


class Sighting:
    """A thread that a running process has open. Leave out whatever the host does not say.

    `state` is BUSY or IDLE, or UNKNOWN to let the thread's sources decide: it is then at work while it has an
    open turn. `waiting_for` goes with BUSY, and so does `is_waiting`, for a wait whose reason is not known.
    `since` is when any of these last changed, in epoch milliseconds.
    `folder` and `title` serve a thread that has no source yet, and so does `is_hidden`, for HIDDEN_MARK.
    `pane` is tmux's name for the thread's terminal.
    """

    def __init__(
        self,
        thread: str,
        state: str = UNKNOWN,
        *,
        waiting_for: str | None = None,
        is_waiting: bool = False,
        since: int = 0,
        pid: int | None = None,
        pane: str | None = None,
        folder: str | None = None,
        title: str | None = None,
        is_hidden: bool = False,
    ) -> None:
        self.thread, self.state, self.waiting_for, self.since = thread, state, waiting_for, since
        self.pid, self.pane, self.folder, self.title, self.is_hidden = pid, pane, folder, title, is_hidden
        self.is_waiting = is_waiting or waiting_for is not None


class Roster:
    """Lists the live threads of a host's folder, for `status`. It only reads, and never waits for long.

    This one sees none. `status` then asks the Lookout about each thread that has an open turn or was active
    in the last hour. Unlike a Lookout, a roster may be kept and asked again and again, until it is closed.
    """

    # Where a change of a file may change the answer. The sources' own folders are watched anyway.
    folders: tuple[str, ...] = ()

    def sightings(self) -> list[Sighting]:
        return []

    def descriptors(self) -> list[int]:
        """Open connections on which the host pushes its changes. `sightings` takes what has come."""
        return []

    def close(self) -> None:
        pass
