"""Joins an ACP prompt to the turn that its host writes to its own file.

Hooks and readers store that turn too, so the prompt takes its identity and stores no run of its own.
No agent gives the turn's id over ACP v1: it is the session's first to start after the prompt was sent.
"""

from collections.abc import Mapping
from weakref import WeakSet

from ..hosts import host_named
from ..hosts.acp.prompt import Prompt
from ..model.clock import now
from ..model.draft import Addendum
from ..model.paths import native
from ..receipts import joined_runs
from ..receipts.catchup import CatchUp
from ..receipts.launches import store_prompt
from ..receipts.markers import apply_markers, write_marker
from ..receipts.sources import sources_of
from ..receipts.store import Store
from ..receipts.stored_runs import StoredRun, find_run
from ..receipts.survey import find_in_home
from ..receipts.threads import Thread, is_wanted, subagent_threads

# Hosts write their files a moment after they have answered.
_FLUSH_MS = 5000


class HostFiles:
    """`env` is the agent's, which may name another config folder than ours does."""

    def __init__(self, launch: str, env: Mapping[str, str]) -> None:
        self._launch, self._env = launch, env
        self._joined: WeakSet[Prompt] = WeakSet()

    def save(self, store: Store, prompt: Prompt, final: bool, *, awaits_tokens: bool) -> bool:
        """Returns whether there is nothing more to do for the prompt as it stands.

        `awaits_tokens` says that the telemetry of a prompt that has ended is still to come.
        """
        thread = self._catch_up(store, prompt)
        if thread and not is_wanted(store, thread):
            return True
        run = thread and self._join(store, thread, prompt)
        if prompt.ended_at is None:
            return bool(run)
        is_written = host_named(prompt.host).writes_before_answering
        overdue = final or is_written or now() > prompt.ended_at + _FLUSH_MS
        if run:
            self._add_what_the_file_lacks(store, run, prompt)
        # A reader would take a failure for an interruption, so that does not wait.
        if awaits_tokens and (prompt.status == "completed" or not run):
            return False
        if run:
            return self._finish(store, run, prompt, overdue, final or is_written)
        if overdue and not (thread and joined_runs.was_taken_up(store, thread.id, prompt)):
            store_prompt(store, prompt, self._launch)
        return overdue

    def _catch_up(self, store: Store, prompt: Prompt) -> Thread | None:
        apply_markers(store)
        thread = find_in_home(store, prompt.host, host_named(prompt.host).home(self._env), prompt.session)
        if thread:
            # We know better than any guess how the turn ends.
            CatchUp(store, heard_at=now()).threads([*subagent_threads(store, thread), thread.id])
        return thread

    def _join(self, store: Store, thread: Thread, prompt: Prompt) -> StoredRun | None:
        if prompt not in self._joined:
            if not (id := joined_runs.claim_run(store, thread.id, prompt, self._launch)):
                return None
            prompt.id = id
            self._joined.add(prompt)
        return find_run(store, prompt.id)

    def _add_what_the_file_lacks(self, store: Store, run: StoredRun, prompt: Prompt) -> None:
        """Not every plan leaves a trace there, nor every request."""
        addendum = Addendum(prompt.id)
        addendum.steps, prompt.plan = [prompt.plan] if prompt.plan else [], None
        addendum.requests = prompt.meter.asides
        if addendum.steps or addendum.requests:
            joined_runs.add_to_run(store, run, addendum)

    def _finish(self, store: Store, run: StoredRun, prompt: Prompt, overdue: bool, final: bool) -> bool:
        if (
            prompt.status == "completed"
            and run.status == "open"
            and (row := _answer_row(store, run, prompt, overdue))
        ):
            # With no Stop hook the host writes no closing record, and only we know that the turn is over.
            write_marker(store.home, "stop", host=prompt.host, thread=prompt.session, row=row)
            self._catch_up(store, prompt)
            run = find_run(store, prompt.id) or run
        if run.status == "open" or (run.guessed and run.status == "interrupted"):
            if not overdue:
                return False
            # A host that lives may yet close a completed turn itself, and only that puts it on the wire.
            if final or prompt.status != "completed":
                joined_runs.cut_short(store, run, prompt)
        joined_runs.note_stop_reason(store, prompt.id, prompt.stop_reason)
        if prompt.meter.lacks_asides:
            joined_runs.note_partial_usage(store, prompt.id)
        return True


def _answer_row(store: Store, run: StoredRun, prompt: Prompt, overdue: bool) -> str | None:
    """The row that ends the open turn, once the file holds the answer that ACP gave."""
    for source in sources_of(store, run.thread):
        if source.id == run.source and source.stamp():
            return host_named(source.host).answer_row(native(source.path), "" if overdue else prompt.answer)
    return None
