"""What the ACP recorder stores: its launch, what that is doing, and a prompt as a run of its own."""

import copy
import os
import subprocess

from ..hosts import processes
from ..hosts.acp.prompt import Prompt
from ..hosts.protocol import GONE
from ..model.clock import now
from ..model.draft import REPORTS, Addendum, Draft
from ..model.paths import native
from . import details, live
from .config import Config
from .folders import checkout, resolved
from .forgotten import correct_fast_clock
from .identity import Provenance
from .markers import apply_markers
from .opening import empty_store
from .store import Store
from .stored_runs import find_run
from .texts import drop_pieces
from .threads import ensure_thread, find_thread, thread_by_id
from .titles import set_title
from .writer import Batch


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
        note_launch(store, draft.id, launch)
    if batch.needs_rereading:
        _store_own_run(store, prompt, prompt.turn(), launch)
    elif batch.announced:
        store.ring()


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


def note_launch(store: Store, digest: str, launch: str) -> None:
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
