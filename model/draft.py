"""A run while it is being written: what parsers and the recorder hand to the store.

What the agent did is a list of steps, each a dict with a `type` and an `id`. A step whose type and id were
seen before updates the earlier one, so a turn can be stored piece by piece, and a piece stored twice
changes nothing.

    message, thought   text
    tool               name, kind, status, input, output, paths, command, exit_code, started_at, completed_at
    plan               entries: [{content, status}]
    edit               one call's change to one file. hosts/edits.py makes it from two texts or from a diff.
                       It is left out if the tool step with the id `call` has failed. Add `exact: False`
                       where the host's record may differ from the file's bytes, and `covers: True` where it
                       stands for all other edits of that file by the run and its sub-agents
    changes            changes: [the fields of a FileChange]. It stands for all edits of the run and of its
                       sub-agents, where the source has the whole turn's diff
    commit             branch; its id is the hash
    pull_request       its id is the URL

The last two are for what a host states itself. Those that a tool's `output` shows and its `command` made are
found for every host. Times are epoch milliseconds. A thread's title is its parser's `title`.

Text here is raw. The store normalises, redacts and caps it.
"""

from .saved import Saved
from .text import digest, fingerprint
lazy from .saved import Json

# Who is told of a run. Each level includes those below it.
REPORTS = 0
FOLLOW = 1
WIRE = 2

# How much of a run's usage its source reported. Unknown is not the same as none.
UNMETERED = 0
METERED = 1
PARTLY_METERED = 2

# A run's diffs are cut past this size.
MAX_DIFF_BYTES = 2**20


def run_digest(host: str, key: str) -> str:
    """A run's id. The thread is no part of it, so a turn that a fork copied stays one run."""
    return digest(f"{host}:{key}")


class Pieces(Saved):
    """A text that comes in pieces. The store has `stored` of them, and is yet to be given those in `new`."""

    SAVED = ("stored", "fingerprint")

    def __init__(self) -> None:
        self.stored = 0
        self.new: list[str] = []
        self.fingerprint = 0

    def __bool__(self) -> bool:
        return bool(self.stored or self.new)


class Draft(Saved):
    """One run. `steps` and `requests` hold only what the store has not been given yet."""

    SAVED: tuple[str, ...] = (
        *("id", "former_id", "alias", "status", "guessed", "audience", "trigger", "stop_reason"),
        *("started_at", "completed_at", "active_at", "branch", "ordinal", "metered"),
        *("parent_thread", "parent_alias", "origin", "prompt", "answer", "diff_bytes"),
    )

    def __init__(self, id: str, started_at: int | None = None) -> None:
        self.id = id
        # The id under which an earlier revision of the parser may have stored this turn.
        self.former_id: str | None = None
        # What the files of its sub-agents call this turn.
        self.alias = id
        self.status = "open"
        # Whether it ended for want of any sign of life, and not by the host's own record.
        self.guessed = False
        self.audience = WIRE
        self.trigger = "user"
        self.stop_reason: str | None = None
        self.error: str | None = None
        self.started_at = started_at
        self.completed_at: int | None = None
        # The time of its latest record.
        self.active_at = started_at or 0
        self.branch: str | None = None
        # Where the agent was when the turn began.
        self.folder: str | None = None
        self.ordinal: int | None = None
        self.metered = METERED
        # A sub-agent's run names the thread and the turn that it serves, as far as its file tells.
        self.parent_thread: str | None = None
        self.parent_alias: str | None = None
        # The thread that a copied turn came from, where the file says so.
        self.origin: str | None = None
        # Whether the file lacks what came before this turn.
        self.follows_gap = False
        # Whether it takes back its guessed completion: the file had been cut off in mid-message.
        self.reopened = False
        # Whether it goes on in another thread's file.
        self.is_handed_over = False
        # Whether it is the ACP recorder's addition to a run from a host's file.
        self.is_recorded = False
        self.prompt, self.answer = Pieces(), Pieces()
        # The size of the diffs that the store has been given.
        self.diff_bytes = 0
        self.steps: list[Json] = []
        self.requests: list[Request] = []

    @property
    def fingerprint(self) -> int:
        """Sixteen bits of the first input and the answer. They go into the wire's cursors."""
        return (self.prompt.fingerprint + self.answer.fingerprint * 31) & 0xFFFF

    def ask(self, text: str, unredacted_fingerprint: int | None = None) -> None:
        """Add to what the person said. Text that was held in the store comes with its first fingerprint."""
        if not self.prompt:
            known = unredacted_fingerprint
            self.prompt.fingerprint = fingerprint(text) if known is None else known
        self.prompt.new.append(text)

    def say(self, text: str, *, goes_on: bool = False) -> None:
        """Replace the answer, or with `goes_on` add to it."""
        if not goes_on:
            self.answer = Pieces()
        self.answer.new.append(text)
        self.answer.fingerprint = fingerprint(text, self.answer.fingerprint)


class Addendum(Draft):
    """Steps and requests that arrived after their run had ended."""


class Retraction:
    """Undoes these runs, where they are the thread's own."""

    def __init__(self, ids: list[str], at: int | None) -> None:
        self.ids, self.at = ids, at


class Revert:
    """Undoes the runs that the thread's earlier files hold from this ordinal on."""

    def __init__(self, ordinal: int, at: int | None) -> None:
        self.ordinal, self.at = ordinal, at


Change = Draft | Retraction | Revert


class Request:
    """One model request. `key` is unique across the store, which counts it once.

    `input` excludes cached tokens, `cache_write_1h` is a part of `cache_write`, and `reasoning` a
    part of `output`. `tier` lists what has a price of its own: a speed, a service tier, a region.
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
        self.key, self.model, self.tier, self.at = key, model or "unknown", tier, at
        self.input, self.cache_read, self.cache_write = input, cache_read, cache_write
        self.cache_write_1h = min(cache_write_1h, cache_write)
        self.output, self.reasoning = output, reasoning

    @property
    def whole_input(self) -> int:
        return self.input + self.cache_read + self.cache_write

    @property
    def is_empty(self) -> bool:
        return not (self.whole_input or self.output or self.reasoning)
