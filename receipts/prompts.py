"""Stores an ACP prompt as a run of its own, for an agent whose files tell us nothing."""

from __future__ import annotations

import copy
import subprocess

from ..model.turn import REPORTS, Turn
from ..transcripts.acp_prompt import Prompt
from .config import Config
from .markers import apply_markers
from .store import Store
from .threads import checkout, ensure_thread, find_thread, resolved
from .writer import Batch


def is_excluded(store: Store, folder: str) -> bool:
    project = resolved(folder)
    return store.config.excludes(project, checkout(project)[0])


def store_prompt(store: Store, prompt: Prompt, launch: str) -> None:
    """Call it as often as there is news. A run's tokens are replaced, since telemetry may come late."""
    apply_markers(store)
    turn = prompt.turn()
    turn.branch = _branch(prompt.folder)
    with store.writing():
        thread = _thread(store, prompt)
    store_launched(store, thread, turn, launch, all_tokens=True)


def scratch_store(prompt: Prompt, launch: str, config: Config) -> Store:
    """A store in memory that holds only this run, to show one that must not or cannot be kept."""
    store = Store("", ":memory:", None, 0)
    store.migrate()
    # Unlike a mirror it has to take text, even that of an excluded project.
    store.config, store.on_disk = copy.copy(config), True
    store.config.exclude = []
    turn = prompt.turn()
    turn.audience, turn.branch = REPORTS, _branch(prompt.folder)
    with store.writing():
        thread = _thread(store, prompt)
    store_launched(store, thread, turn, launch)
    return store


def store_launched(store: Store, thread: int, turn: Turn, launch: str, *, all_tokens: bool = False) -> None:
    batch = Batch(store, thread, [turn])
    with store.writing():
        if all_tokens:
            store.run("DELETE FROM requests WHERE run = (SELECT id FROM runs WHERE digest = ?)", turn.id)
            store.run("UPDATE runs SET metered = ? WHERE digest = ?", turn.metered, turn.id)
        batch.apply()
        store.run("UPDATE runs SET launch = ? WHERE digest = ?", launch, turn.id)
    if batch.announced:
        store.ring()


def _thread(store: Store, prompt: Prompt) -> int:
    namesake, project = find_thread(store, prompt.host, prompt.session), resolved(prompt.folder)
    if prompt.host != "goose" or namesake is None or namesake["project"] in (None, project):
        return ensure_thread(store, prompt.host, prompt.session, prompt.folder)
    # Two goose homes give the same ids. A thread has one project, so this one needs another key.
    thread = ensure_thread(store, prompt.host, f"{prompt.session}\n{project}", prompt.folder)
    store.run("UPDATE threads SET name = ? WHERE id = ?", prompt.session, thread)
    return thread


def _branch(folder: str) -> str | None:
    if checkout(resolved(folder))[0] is None:
        return None
    try:
        command = ["git", "-C", folder, "symbolic-ref", "--quiet", "--short", "HEAD"]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=2)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode("utf-8", "replace").strip() or None
