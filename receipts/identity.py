"""Which stored run a draft is, and whether the source that gave the draft may change that run."""

from ..model.draft import Draft, run_digest
from .store import Store
from .stored_runs import FORGOTTEN_OPEN, StoredRun, find_run
lazy from .rewrites import Rewrite


class Provenance:
    """Where a batch of changes comes from. The ACP recorder's have a thread and no source."""

    def __init__(
        self,
        thread: int,
        source: int | None = None,
        *,
        part: str = "",
        is_copy: bool = False,
        revision: int = 1,
    ) -> None:
        self.thread, self.source, self.part, self.revision = thread, source, part, revision
        # Whether another file is the original of this part of the thread.
        self.is_copy = is_copy

    def speaks_for(self, run: StoredRun) -> bool:
        return run.source == self.source or (run.thread == self.thread and not self.is_copy)


def recognise(
    store: Store, draft: Draft, provenance: Provenance, rewrite: Rewrite | None
) -> StoredRun | None:
    """The draft's run, if it is stored. One that is stored under another id gives the draft that id."""
    run = find_run(store, draft.id)
    if run is None and draft.former_id:
        former = find_run(store, draft.former_id)
        run = former if former and provenance.speaks_for(former) else None
    if draft.status == "completed" and (run is None or run.fingerprint not in (None, draft.fingerprint)):
        run = (run and find_run(store, id_for_other_words(draft))) or (rewrite and rewrite.twin(draft)) or run
    if run:
        draft.id = run.digest
    return run


def id_for_other_words(draft: Draft) -> str:
    """Published text never changes, so other words under the same id are another turn."""
    return run_digest(draft.id, str(draft.fingerprint))


def has_other_words(run: StoredRun, draft: Draft, provenance: Provenance) -> bool:
    """Whether the file was rewritten, and now has another completed turn under this one's id."""
    if (
        run.fingerprint in (None, draft.fingerprint)
        or draft.status != "completed"
        or draft.guessed
        or draft.reopened
    ):
        return False
    # An earlier parser may have made other words of the same records.
    is_same_record = run.revision < provenance.revision and run.started_at == draft.started_at is not None
    return provenance.speaks_for(run) and not provenance.is_copy and not is_same_record


def is_behind(draft: Draft, run: StoredRun) -> bool:
    return max(draft.active_at, draft.completed_at or 0) < run.active_at


def may_change(run: StoredRun, draft: Draft, provenance: Provenance) -> bool:
    """Whether the draft says more of the run than is stored. Once a run has ended for good, none does."""
    is_further = draft.active_at > run.active_at or not draft.active_at
    if run.source == provenance.source:
        if run.status in ("open", FORGOTTEN_OPEN):
            return True
        if run.guessed and run.status == "interrupted":
            is_answered = draft.status == "completed" and not is_behind(draft, run)
            return is_further or is_answered or not (draft.status == "open" or draft.guessed)
        return bool(run.guessed and run.status == "completed" and draft.reopened)
    if run.status not in ("open", "interrupted", FORGOTTEN_OPEN):
        return False
    if run.source is None and run.status == "open":
        return True
    # A fork or a copy that was taken in mid-turn holds a stump, which only the original goes on with.
    if draft.origin:
        return False
    is_complete = draft.status == "completed" and not draft.guessed
    is_reclaimed = provenance.speaks_for(run) and run.status == "open" and draft.active_at >= run.active_at
    is_open_to_it = run.status != "interrupted" or run.guessed or run.source is not None
    return is_complete or is_reclaimed or (is_open_to_it and draft.active_at > run.active_at)
