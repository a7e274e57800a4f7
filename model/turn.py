"""A run while it is being written: what parsers and the recorder hand to the store.

A run is a list of events, each a dict with a `type` and an `id`. An event whose type and id were
seen before updates the earlier one, so a turn can be stored piece by piece, and a piece stored
twice changes nothing.

    message, thought   text
    tool               name, kind, status, input, output, paths
    plan               entries: [{content, status}]

Text here is raw. The store normalises, redacts and caps it.
"""

from __future__ import annotations

from .text import digest, fingerprint

TYPE_CHECKING = False  # `typing` would cost every hook 3 ms.
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]

# Who is told of a run. Each level includes those below it.
REPORTS = 0
FOLLOW = 1
WIRE = 2

# How much of a run's usage its source reported. Unknown is not the same as none.
UNMETERED = 0
METERED = 1
PARTLY_METERED = 2

_HANDED_OVER = ("events", "requests")


def run_id(host: str, key: str) -> str:
    """A run's identity. The thread is no part of it, so a turn that a fork copied stays one run."""
    return digest(f"{host}:{key}")


class Turn:
    """One run. `events` and `requests` hold only what the store has not been given yet."""

    def __init__(self, id: str, started_at: int | None = None) -> None:
        self.id = id
        self.status = "open"
        self.audience = WIRE
        self.trigger = "user"
        self.stop_reason: str | None = None
        self.error: str | None = None
        self.started_at = started_at
        self.completed_at: int | None = None
        # The time of its latest request.
        self.active_at = 0
        self.branch: str | None = None
        # Sub-agents name a turn by its alias: `spawner` started this run, `root` started them all.
        self.alias = id
        self.spawner: str | None = None
        self.root: str | None = None
        # The thread that a copied turn came from, where the file says so.
        self.origin: str | None = None
        self.ordinal: int | None = None
        self.metered = METERED
        self.inputs: list[str] = []
        self.answer: list[str] = []
        self.asked = 0
        self.answered = 0
        # The parser's own memory of this turn. It holds no captured text.
        self.notes: Json = {}
        self.events: list[Json] = []
        self.requests: list[Request] = []

    def ask(self, text: str) -> None:
        if not self.inputs:
            self.asked = fingerprint(text)
        self.inputs.append(text)

    def say(self, text: str, *, same_message: bool = False) -> None:
        if not same_message:
            self.answer, self.answered = [], 0
        self.answer.append(text)
        self.answered = fingerprint(text, self.answered)

    def save(self) -> Json:
        return {name: value for name, value in vars(self).items() if name not in _HANDED_OVER}

    @classmethod
    def load(cls, saved: Json) -> Turn:
        turn = cls(saved["id"])
        vars(turn).update(saved)
        return turn


class Addendum(Turn):
    """Events and requests that arrived after their run had ended."""


class Retraction:
    """Undoes these runs, where they are the thread's own."""

    def __init__(self, ids: list[str]) -> None:
        self.ids = ids


class Revert:
    """Undoes the runs that the thread's earlier files hold from this ordinal on."""

    def __init__(self, ordinal: int) -> None:
        self.ordinal = ordinal


Change = Turn | Retraction | Revert


class Request:
    """One model request. `key` is unique across the store, which counts it once.

    `input` excludes cached tokens, `cache_write_1h` is a part of `cache_write`, and `reasoning` a
    part of `output`. `tier` is a speed or service tier that has its own price.
    """

    def __init__(
        self,
        key: str,
        model: str,
        at: int | None,
        *,
        input: int,
        output: int,
        cache_read: int = 0,
        cache_write: int = 0,
        cache_write_1h: int = 0,
        reasoning: int = 0,
        tier: str = "",
    ) -> None:
        self.key = key
        self.model = model or "unknown"
        self.tier = tier
        self.at = at
        self.tokens = (input, cache_read, cache_write, min(cache_write_1h, cache_write), output, reasoning)
