"""Claude Code's Stop and SessionEnd hook."""

from __future__ import annotations

import os
import time

from ..model.errors import ConfigError, InputError, StoreError
from ..receipts import discovery
from ..receipts.activity import log_failure
from ..receipts.catchup import CatchUp
from ..receipts.config import Config
from ..receipts.markers import apply_markers, write_marker
from ..receipts.reading import Reading
from ..receipts.store import Store
from ..transcripts.claude import ClaudeParser
from ..transcripts.claude_rows import writes_summary
from ..transcripts.fields import label, string
from .capture import Hook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..model.turn import Json

FLUSH_SECONDS = 2.0
# With --no-session-persistence the file never appears, and every turn would pay the full wait.
MISSING_FILE_SECONDS = 0.5
_POLL_SECONDS = 0.004


def capture(hook: Hook, payload: Json) -> None:
    if os.path.basename(hook.path).startswith("rollout-"):
        return  # Codex runs the hooks of plugins made for Claude.
    if not os.path.exists(hook.path):
        hook.path = discovery.locate_transcript(hook.thread, hook.path) or hook.path
    if not hook.stopping and not os.path.exists(hook.path):
        return
    # The payload's cwd follows the agent's `cd`. Both yield to the folder in the transcript's first row.
    project = os.environ.get("CLAUDE_PROJECT_DIR") or label(payload.get("cwd")) or None
    stop = _Stop(hook, payload)
    try:
        with hook.bind(project) as store:
            _catch_up(store, hook, stop if hook.stopping else None)
    except (StoreError, ConfigError):
        if hook.stopping and not stop.passed:
            _mark_without_store(hook, stop, project)
        raise


def _catch_up(store: Store, hook: Hook, stop: _Stop | None) -> None:
    apply_markers(store)
    catch_up = CatchUp(store)
    ids = hook.source(store)
    if ids is None or not catch_up.wanted(ids[1]):
        return
    if stop:
        stop.await_flush(store, catch_up, ids[0])
        apply_markers(store)
    discovery.discover_subagents(store, hook.path)
    catch_up.thread(ids[1])


def _mark_without_store(hook: Hook, stop: _Stop, project: str | None) -> None:
    """An old host's Stop is on record nowhere else, so it is found in memory and marked all the same."""
    from ..receipts.mirror import mirror_of

    with mirror_of(None, hook.home, "") as mirror:
        mirror.config = Config({})
        with mirror.writing():
            discovery.register_bound(mirror, "claude", hook.thread, hook.path, project)
        if ids := hook.source(mirror):
            stop.await_flush(mirror, None, ids[0])


class _Stop:
    def __init__(self, hook: Hook, payload: Json) -> None:
        self._hook = hook
        self._prompt = label(payload.get("prompt_id"))
        self._answer = string(payload.get("last_assistant_message")).strip()
        self._repeated = payload.get("stop_hook_active") is True
        self.passed = False

    def await_flush(self, store: Store, catch_up: CatchUp | None, source: int) -> None:
        """The flush barrier: Claude often fires Stop before its answer has reached the transcript."""
        reading, since = Reading(store, source), None
        while True:
            try:
                reading.advance()
            except FileNotFoundError:
                turn, limit, cause = None, MISSING_FILE_SECONDS, "the transcript does not exist"
            else:
                if not reading.at_end:
                    if catch_up is None:
                        reading.parser.drain()
                    elif not catch_up.commit(reading):
                        reading.close()
                        reading = Reading(store, source)
                    continue
                assert isinstance(reading.parser, ClaudeParser)
                turn = reading.parser.stopped_turn(self._prompt, self._answer, repeated=self._repeated)
                limit, cause = FLUSH_SECONDS, "the answer did not reach the transcript in time"
            if turn or not self._answer:
                break
            since = since or time.monotonic()
            if time.monotonic() - since >= limit:
                raise InputError(cause, self._hook.path)
            time.sleep(_POLL_SECONDS)
        self.passed = True
        if turn is None:
            log_failure(self._hook.home, "claude", "HOOK_NO_TURN", f"{self._hook.path}: a Stop gave no turn")
        elif turn["key"] in reading.parser.open and not writes_summary(turn["version"]):
            write_marker(self._hook.home, "stop", thread=self._hook.thread, row=turn["reply"])
        if catch_up and reading.at_end:
            catch_up.commit(reading)
