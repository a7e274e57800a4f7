"""A run's row in the store. What writes here needs a transaction."""

from .rows import Row
from .store import Store
lazy from ..model.draft import Draft
lazy from ..model.redact import REVISION as REDACTION

# Beside an AgentRun's statuses, a row can have these. A forgotten run keeps only its row and its receipt.
FORGOTTEN = "forgotten"
# One that may yet go on, and then takes its place in the chain.
FORGOTTEN_OPEN = "forgotten_open"
# What an earlier parser took for a run. It stays for the cursors that are past it.
VOID = "void"
ERASED = str((FORGOTTEN, FORGOTTEN_OPEN))
UNLISTED = str((FORGOTTEN, FORGOTTEN_OPEN, VOID))


class StoredRun(Row):
    TABLE = "runs r"

    id: int
    # The AgentRun's id.
    digest: str
    thread: int
    # The source that may change it. Null for one from the ACP recorder, or one that its source let go.
    source: int | None
    status: str
    # Whether it was ended for want of any sign of life, and so may go on.
    guessed: bool
    # The kind of its last event.
    announced: str | None
    audience: int
    started_at: int | None
    active_at: int
    # When it ended, or else when it began.
    at: int
    # The run that spawned it.
    parent: int | None
    fingerprint: int | None
    # The id of the recorder's launch that saw it.
    launch: str | None
    # That of the parser which it came from.
    revision: int
    # Set while the run is as an export gave it: how far it had come by then. See imports.py.
    imported: str | None

    @property
    def is_erased(self) -> bool:
        return self.status in (FORGOTTEN, FORGOTTEN_OPEN)


def find_run(store: Store, digest: str) -> StoredRun | None:
    return store.first(StoredRun, "WHERE digest = ?", digest)


def has_runs(store: Store, thread: int) -> bool:
    return bool(store.value("SELECT 1 FROM runs WHERE thread = ? LIMIT 1", thread))


def insert_run(store: Store, draft: Draft, thread: int, source: int | None, revision: int) -> StoredRun:
    """As an open run with nothing in it. `update_run` gives it its state."""
    at = draft.started_at or 0
    id = store.value(
        """INSERT INTO runs
            (digest, thread, source, status, audience, active_at, at, metered, revision, redaction)
        VALUES (?, ?, ?, 'open', ?, ?, ?, ?, ?, ?) RETURNING id""",
        *(draft.id, thread, source, draft.audience, at, at, draft.metered, revision, REDACTION),
    )
    return StoredRun(
        (
            id,
            draft.id,
            thread,
            source,
            "open",
            False,
            None,
            draft.audience,
            at,
            at,
            at,
            None,
            None,
            None,
            revision,
            None,
        )
    )


def update_run(store: Store, run: StoredRun, draft: Draft, status: str, now: int) -> None:
    """Give the row the draft's state, and the thread and source that `run` names."""
    completed_at = None if draft.status == "open" else draft.completed_at or now
    run.status, run.audience = status, draft.audience
    run.at = completed_at or draft.started_at or run.at or now
    run.fingerprint = draft.fingerprint if draft.status == "completed" else None
    store.run(
        """UPDATE runs SET thread = ?, source = ?, status = ?, guessed = ?, audience = ?, trigger = ?,
            stop_reason = ?, branch = ?, started_at = ?, completed_at = ?, active_at = ?, at = ?, alias = ?,
            ordinal = ?, fingerprint = ?, metered = ? WHERE id = ?""",
        *(run.thread, run.source, status, draft.guessed, draft.audience, draft.trigger),
        *(draft.stop_reason, None if run.is_erased else draft.branch, draft.started_at, completed_at),
        *(draft.active_at or now, run.at, draft.alias, draft.ordinal, run.fingerprint, draft.metered, run.id),
    )
