"""What the ACP recorder adds to a run that the host's own file has given."""

from .. import hosts
from ..hosts.acp.prompt import Prompt
from ..model.clock import now
from ..model.draft import METERED, PARTLY_METERED, UNMETERED, Draft
from .identity import Provenance
from .launches import note_launch
from .store import Store
from .stored_runs import StoredRun
from .texts import texts_of
from .writer import Batch

_ASKED = "WHERE thread = ? AND parent IS NULL AND trigger NOT IN ('notification', 'subagent')"


def claim_run(store: Store, thread: int, prompt: Prompt, launch: str) -> str | None:
    """Give the launch the thread's first run to start after the prompt was sent. Returns that run's id."""
    unclaimed = f"{_ASKED} AND launch IS NULL AND started_at BETWEEN ? AND ? ORDER BY started_at"
    run = store.first(StoredRun, unclaimed, thread, prompt.sent_at, prompt.ended_at or now())
    if run:
        with store.writing():
            note_launch(store, run.digest, launch)
    return run.digest if run else None


def was_taken_up(store: Store, thread: int, prompt: Prompt) -> bool:
    """Whether the host took the prompt as further input to a turn that was under way."""
    under_way = f"{_ASKED} AND started_at < ?2 AND completed_at > ?2"
    run = store.first(StoredRun, under_way, thread, prompt.sent_at)
    if run is None or prompt.status == "completed":
        return run is not None
    # One that was cut short may still have been waiting, and then is in no file.
    words = store.config.redactor.whole(prompt.inputs[0]).strip()
    return f"\n\n{words}" in texts_of(store, run).user


def add_to_run(store: Store, run: StoredRun, draft: Draft) -> None:
    """Give a run from a host's file what only the recorder knows: a plan, or an unwritten end."""
    draft.is_recorded = True
    batch = Batch(store, Provenance(run.thread, run.source, revision=run.revision), [draft])
    with store.writing():
        batch.apply()
    if batch.announced:
        store.ring()


def cut_short(store: Store, run: StoredRun, prompt: Prompt) -> None:
    """The file has the turn's messages and tokens so far."""
    draft = prompt.turn()
    is_whole = hosts.host_named(prompt.host).writes_before_answering
    draft.steps = [step for step in draft.steps if step["type"] == "tool" and not is_whole]
    draft.requests = []
    counted = store.value("SELECT 1 FROM requests WHERE run = ? LIMIT 1", run.id)
    draft.metered = UNMETERED if not counted else METERED if is_whole else PARTLY_METERED
    kept = "SELECT alias, branch, ordinal, started_at FROM runs WHERE id = ?"
    [(draft.alias, draft.branch, draft.ordinal, draft.started_at)] = store.rows(kept, run.id)
    add_to_run(store, run, draft)


def note_stop_reason(store: Store, digest: str, reason: str | None) -> None:
    with store.writing():
        store.run("UPDATE runs SET stop_reason = ? WHERE digest = ? AND stop_reason IS NULL", reason, digest)


def note_partial_usage(store: Store, digest: str) -> None:
    with store.writing():
        store.run("UPDATE runs SET metered = ? WHERE digest = ? AND metered", PARTLY_METERED, digest)
