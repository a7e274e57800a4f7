"""Drafts in the form in which they are stored. All captured text passes the redactor here."""

import os
lazy from collections.abc import Iterator

from ..hosts.git import reported_in
from ..model.clock import now
from ..model.hashing import sha256
from .folders import repo_folder
from .steps import pack
from .stored_diffs import changes_in, clean_diffs, redact_diffs
lazy from ..model.draft import Draft, Request
lazy from ..model.saved import Json
lazy from .store import Store
lazy from .threads import Thread

_MAX_ERROR = 2000


class Prepared:
    """What a draft has to hand over. It is taken out of the draft, so it is handed over once."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        # The new pieces of each text, and how many the store has already.
        self.inputs: list[str] = []
        self.answer: list[str] = []
        self.stored_inputs = self.stored_answer = 0
        self.error: str | None = None
        self.chunks: list[bytes] = []
        self.tags: list[tuple[str, str]] = []
        self.requests: dict[int, Request] = {}


class Preparer:
    """Does the slow part of storing a thread's drafts, so that it can be done outside the lock."""

    def __init__(self, store: Store, thread: Thread) -> None:
        self._thread, self._keeps_details = thread, store.keeps_details
        self._redactor = store.config.redactor
        self._in_repo: dict[str, str] = {}

    def prepare(self, draft: Draft, so_far: Prepared | None = None) -> Prepared:
        prepared, redact = so_far or Prepared(draft), self._redactor.whole
        prompt, answer = draft.prompt, draft.answer
        if len(answer.new) > 1:
            answer.new = ["".join(answer.new)]  # A secret can straddle two blocks.
        prepared.inputs, prepared.stored_inputs = [redact(text) for text in prompt.new], prompt.stored
        prepared.answer, prepared.stored_answer = [redact(text) for text in answer.new], answer.stored
        for pieces in (prompt, answer):
            pieces.stored, pieces.new = pieces.stored + len(pieces.new), []
        prepared.error = draft.error and self._redactor.capped(draft.error, _MAX_ERROR).strip()
        self.take_details(draft, prepared)
        return prepared

    def take_details(self, draft: Draft, prepared: Prepared) -> None:
        """Move the draft's steps and requests to what is prepared of it so far."""
        steps, requests, draft.steps, draft.requests = draft.steps, draft.requests, [], []
        if not self._keeps_details:
            return
        if steps:
            for step in steps:
                # Before the output is cut, and without the command, which may have been stored long since.
                if type(output := step.get("output")) is str:
                    step.update(reported_in(output) | step)  # What a parser has found itself stands.
            clean_diffs(draft, steps, self._redactor)
            prepared.chunks.append(pack(steps, self._redactor))
            prepared.tags += self._tags(steps)
        for request in requests:
            request.at = request.at or draft.started_at or now()
            key = int.from_bytes(sha256(request.key.encode()).digest()[:8], signed=True)
            # A message's early rows may hold provisional counts, so the largest wins.
            if key not in prepared.requests or request.output >= prepared.requests[key].output:
                prepared.requests[key] = request

    def prepare_stored(self, draft: Draft) -> Prepared:
        """For a run that another store has cut to size. It must lose nothing but secrets."""
        prepared = Prepared(draft)
        prepared.error = draft.error and self._redactor.whole(draft.error)
        if draft.steps:
            redact_diffs(draft.steps, self._redactor)
            prepared.chunks = [pack(draft.steps, self._redactor, is_cut=True)]
            prepared.tags = list(self._tags(draft.steps))
        return prepared

    def _tags(self, steps: list[Json]) -> Iterator[tuple[str, str]]:
        """An edit is tagged with its path and its call, since the call may yet fail."""
        for step in steps:
            if step["type"] == "tool" and step.get("kind") in ("edit", "delete", "move"):
                yield from (self._edit_tag(path, step["id"]) for path in step.get("paths", ()))
            elif step.get("name", "").startswith("mcp_"):
                yield "call", step["id"]
            if step.get("status") == "failed":
                yield "failed", step["id"]
            if step["type"] == "commit":
                yield "commit", step["id"]
            yield from (("commit", sha) for sha, _ in step.get("commits", ()))
        for change in changes_in(steps):
            for path in filter(None, (change.get("path"), change.get("old_path"))):
                yield self._edit_tag(path, change.get("call") or "")

    def _edit_tag(self, path: str, call: str) -> tuple[str, str]:
        folder, name = os.path.split(self._redactor.whole(path))
        if folder not in self._in_repo:
            thread = self._thread
            self._in_repo[folder] = repo_folder(folder, thread.repo, thread.worktree, thread.machine)
        return "edit", f"{os.path.join(self._in_repo[folder], name)}\n{call}"
