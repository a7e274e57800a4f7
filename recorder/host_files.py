"""Joins an ACP prompt to the turn that Claude Code or Codex writes to its own file.

Hooks and readers store that turn too, so the prompt takes its identity and stores no run of its own.
Neither agent gives the turn's id over ACP v1: it is the session's first to start after the prompt was sent.
"""

from __future__ import annotations

import os
from collections.abc import Mapping

from ..model.clock import now
from ..model.turn import PARTLY_METERED, UNMETERED, Addendum, Turn
from ..receipts import discovery
from ..receipts.catchup import CatchUp
from ..receipts.markers import apply_markers, write_marker
from ..receipts.paths import HOME_VARIABLES
from ..receipts.prompts import store_launched, store_prompt
from ..receipts.reading import Reading
from ..receipts.store import Store
from ..receipts.threads import find_thread
from ..transcripts.acp_prompt import Prompt

# Hosts write their files a moment after they have answered.
_FLUSH_MS = 5000
_OWN_RUNS = "SELECT digest FROM runs WHERE thread = ? AND spawner IS NULL AND trigger != 'notification'"


class HostFiles:
    """`env` is the agent's, which may name another config folder than ours does."""

    def __init__(self, launch: str, env: Mapping[str, str]) -> None:
        self._launch, self._env = launch, env
        self._joined: set[str] = set()

    def save(self, store: Store, prompt: Prompt, final: bool) -> bool:
        """Returns whether there is nothing more to do for the prompt as it stands."""
        thread = self._catch_up(store, prompt)
        if thread and not CatchUp(store).wanted(thread):
            return True
        joined = bool(thread) and (prompt.id in self._joined or self._join(store, thread, prompt))
        if prompt.ended_at is None:
            return joined
        overdue = final or now() > prompt.ended_at + _FLUSH_MS
        if joined:
            return self._finish(store, thread, prompt, overdue, final)
        if overdue and not (thread and _absorbed(store, thread, prompt)):
            store_prompt(store, prompt, self._launch)
        return overdue

    def _catch_up(self, store: Store, prompt: Prompt) -> int:
        """The session's thread, or 0."""
        host, user = prompt.host, self._env.get("HOME") or os.path.expanduser("~")
        home = os.path.abspath(self._env.get(HOME_VARIABLES[host]) or os.path.join(user, f".{host}"))
        apply_markers(store)
        if host == "codex":
            discovery.discover(store, host, home=home)
            # A rollout that was found before its first line was written has no thread yet.
            nameless = "SELECT path FROM sources WHERE thread IS NULL AND instr(path, ?)"
            for (path,) in store.rows(nameless, prompt.session):
                _register(store, host, path)
        elif path := discovery.locate_transcript(prompt.session, os.path.join(home, "projects", "")):
            _register(store, host, path)
            discovery.discover_subagents(store, path)
        thread = find_thread(store, host, prompt.session)
        if thread is None:
            return 0
        # Sub-agents come first, so that the turn has their tokens when it ends.
        family = store.rows("SELECT id FROM threads WHERE host = ? AND family = ?", host, prompt.session)
        CatchUp(store).threads([id for (id,) in family if id != thread["id"]] + [thread["id"]])
        return int(thread["id"])

    def _join(self, store: Store, thread: int, prompt: Prompt) -> bool:
        window = (prompt.sent_at, prompt.ended_at or now())
        unclaimed = f"{_OWN_RUNS} AND launch IS NULL AND started_at BETWEEN ? AND ? ORDER BY started_at"
        found: list[Turn] = [Addendum(id) for (id,) in store.rows(unclaimed, thread, *window)]
        # Claude's parser stores no turn before its first reply.
        found += [
            turn
            for turn in _open_turns(store, thread)
            if turn.notes.get("phase") == "asked"
            and turn.trigger == "user"
            and window[0] <= (turn.started_at or 0) <= window[1]
            and not store.value("SELECT 1 FROM runs WHERE digest = ?", turn.id)
        ]
        for turn in found[:1]:
            store_launched(store, thread, turn, self._launch)
            prompt.id = turn.id
            self._joined.add(turn.id)
        return bool(found)

    def _finish(self, store: Store, thread: int, prompt: Prompt, overdue: bool, final: bool) -> bool:
        if prompt.plan:
            # Claude's task tools leave no plan in its transcript.
            addendum = Addendum(prompt.id)
            addendum.events = [prompt.plan]
            store_launched(store, thread, addendum, self._launch)
            prompt.plan = None
        if prompt.status == "completed" and (row := _last_reply(store, thread, prompt, overdue)):
            # With no Stop hook Claude writes no closing record, and only we know that the turn is over.
            write_marker(store.home, "stop", thread=prompt.session, row=row)
            self._catch_up(store, prompt)
        if store.value("SELECT status FROM runs WHERE digest = ?", prompt.id) == "open":
            if not overdue:
                return False
            # A host that lives may yet close a completed turn itself, and only that puts it on the wire.
            if final or prompt.status != "completed":
                store_launched(store, thread, _cut_short(store, prompt), self._launch)
        with store.writing():
            unsaid = "UPDATE runs SET stop_reason = ? WHERE digest = ? AND stop_reason IS NULL"
            store.run(unsaid, prompt.stop_reason, prompt.id)
        self._joined.discard(prompt.id)
        return True


def _register(store: Store, host: str, path: str) -> None:
    if not store.value("SELECT thread FROM sources WHERE path = ?", path):
        if identity := discovery.identify(host, path)[0]:
            with store.writing():
                discovery.register(store, host, path, identity)


def _open_turns(store: Store, thread: int) -> list[Turn]:
    """Those of a Claude transcript, as of its checkpoint."""
    sources = store.rows("SELECT id FROM sources WHERE thread = ? AND host = 'claude' AND rank = ''", thread)
    return [turn for (source,) in sources for turn in Reading(store, source).parser.open.values()]


def _last_reply(store: Store, thread: int, prompt: Prompt, overdue: bool) -> str | None:
    """The row that ends Claude's open turn, once the transcript holds the answer that ACP gave."""
    for turn in _open_turns(store, thread):
        if turn.id == prompt.id and turn.notes["phase"] in ("answered", "blocked"):
            said, written = (
                store.config.redactor.whole(t).strip() for t in (prompt.answer, "".join(turn.answer))
            )
            if overdue or (turn.stop_reason and said == written):
                return turn.notes.get("reply")
    return None


def _absorbed(store: Store, thread: int, prompt: Prompt) -> bool:
    """Whether the host took the prompt as further input to a turn that was under way."""
    under_way = f"{_OWN_RUNS} AND started_at < ?2 AND completed_at > ?2"
    return prompt.status == "completed" and bool(store.value(under_way, thread, prompt.sent_at))


def _cut_short(store: Store, prompt: Prompt) -> Turn:
    """The ending that the host never wrote. The file has the turn's messages and tokens so far."""
    turn = prompt.turn()
    turn.events, turn.requests = [event for event in turn.events if event["type"] == "tool"], []
    counted = store.value(
        "SELECT 1 FROM requests q JOIN runs r ON r.id = q.run WHERE r.digest = ?", prompt.id
    )
    turn.metered = PARTLY_METERED if counted else UNMETERED
    return turn
