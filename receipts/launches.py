"""What the ACP recorder stores: a prompt as a run of its own, or its launch's id on a host's run."""

import copy
import os
import subprocess

from .. import hosts
from ..hosts import processes
from ..hosts.acp.prompt import Prompt
from ..hosts.protocol import GONE
from ..model.clock import now
from ..model.draft import METERED, PARTLY_METERED, REPORTS, UNMETERED, Addendum, Draft
from ..model.paths import native
from . import details, live
from .config import Config
from .folders import checkout, resolved
from .forgotten import correct_fast_clock
from .identity import Provenance
from .markers import apply_markers
from .opening import empty_store
from .store import Store
from .stored_runs import StoredRun, find_run
from .texts import drop_pieces, texts_of
from .threads import ensure_thread, find_thread, thread_by_id
from .titles import set_title
from .writer import Batch

_ASKED = "WHERE thread = ? AND parent IS NULL AND trigger NOT IN ('notification', 'subagent')"


def is_excluded(store: Store, folder: str) -> bool:
    project = resolved(folder)
    return store.config.excludes(project, checkout(project)[0])


def store_prompt(store: Store, prompt: Prompt, launch: str) -> None:
    """Call it as often as there is news. A run's tokens are replaced, since telemetry may come late."""
    apply_markers(store)
    correct_fast_clock(store)
    _store_own_run(store, prompt, prompt.turn(), launch)


def scratch_store(prompt: Prompt, launch: str, config: Config) -> Store:
    """A store in memory that holds only this run, to show one that must not or cannot be kept."""
    store = empty_store("")
    store.config = copy.copy(config)
    store.config.exclude = []
    draft = prompt.turn()
    draft.audience = REPORTS
    _store_own_run(store, prompt, draft, launch)
    return store


def _store_own_run(store: Store, prompt: Prompt, draft: Draft, launch: str) -> None:
    draft.branch = _branch(prompt.folder)
    with store.writing():
        provenance = Provenance(_thread(store, prompt))
    late = Addendum(draft.id)
    late.requests, draft.requests = draft.requests, []
    batch = Batch(store, provenance, [draft, late])
    batch.may_go_on = [draft] if draft.status == "open" else []
    with store.writing():
        if run := find_run(store, draft.id):
            details.drop_requests(store, run.id)
            store.run("UPDATE runs SET metered = ? WHERE id = ?", draft.metered, run.id)
        batch.apply()
        if prompt.title:
            set_title(store, provenance.thread, prompt.title)
        if draft.status != "open":
            drop_pieces(store, None, draft.id)
        _note_launch(store, draft.id, launch)
    if batch.needs_rereading:
        _store_own_run(store, prompt, prompt.turn(), launch)
    elif batch.announced:
        store.ring()


def claim_run(store: Store, thread: int, prompt: Prompt, launch: str) -> str | None:
    """Give the launch the thread's first run to start after the prompt was sent. Returns that run's id."""
    unclaimed = f"{_ASKED} AND launch IS NULL AND started_at BETWEEN ? AND ? ORDER BY started_at"
    run = store.first(StoredRun, unclaimed, thread, prompt.sent_at, prompt.ended_at or now())
    if run:
        with store.writing():
            _note_launch(store, run.digest, launch)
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


def store_activity(store: Store, prompt: Prompt, launch: str, activity: live.Activity) -> None:
    """What the prompt's thread is doing now."""
    if is_excluded(store, prompt.folder):
        return
    with store.writing():
        thread = thread_by_id(store, _thread(store, prompt))
        if activity.state == GONE or thread.hidden:
            live.record_exit(store, thread.id, activity.since)
        else:
            _note_process(store, launch)
            live.record(store, thread.id, launch, activity)
    store.ring()


def _note_launch(store: Store, digest: str, launch: str) -> None:
    store.run("UPDATE runs SET launch = ? WHERE digest = ?", launch, digest)
    _note_process(store, launch)


def _note_process(store: Store, launch: str) -> None:
    """So that a reader can end the launch's runs if we are killed."""
    store.run(
        "INSERT OR IGNORE INTO launches (id, domain, pid, tick, seen_at) VALUES (?, ?, ?, ?, ?)",
        *(launch, processes.domain(), os.getpid(), processes.start_tick(os.getpid()) or "", now()),
    )


def _thread(store: Store, prompt: Prompt) -> int:
    namesake, project = find_thread(store, prompt.host, prompt.session), resolved(prompt.folder)
    if prompt.has_unique_session or namesake is None or namesake.project in (None, project):
        return ensure_thread(store, prompt.host, prompt.session, prompt.folder)
    # A thread has one project, so this one needs another key.
    thread = ensure_thread(store, prompt.host, f"{prompt.session}\n{project}", prompt.folder)
    store.run("UPDATE threads SET name = ? WHERE id = ?", prompt.session, thread)
    return thread


def _branch(folder: str) -> str | None:
    if checkout(resolved(folder))[0] is None:
        return None
    try:
        command = ["git", "-C", native(folder), "symbolic-ref", "--quiet", "--short", "HEAD"]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=2)
    except OSError, subprocess.TimeoutExpired:
        return None
    return done.stdout.decode("utf-8", "replace").strip() or None
