"""Decides when each prompt of a conversation is stored, and from which source."""

from collections import deque

from .. import hosts
from ..hosts.acp.conversation import Conversation
from ..hosts.acp.prompt import Prompt
from ..hosts.acp.telemetry import UsageRecord
from ..model.clock import now
from ..model.errors import TurnfeedError
from ..receipts.launches import is_excluded, store_prompt
from ..receipts.markers import write_marker
from ..receipts.store import Store
from .activity import Activities
from .host_files import HostFiles
lazy from ..model.saved import Json

# Gemini exports once a second, which no setting changes.
_TELEMETRY_MS = 3000
_POLL_MS = (25, 5000)
_REMEMBERED = 16


class Recording:
    """The tap's listener for an ACP agent. With `hidden`, it only keeps its threads out of the store."""

    def __init__(self, conversation: Conversation, launch: str, files: HostFiles, *, hidden: bool) -> None:
        self._conversation, self._launch, self._files, self._hidden = conversation, launch, files, hidden
        self._due: dict[Prompt, int] = {}
        self._open: list[Prompt] = []
        self._ended: deque[Prompt] = deque(maxlen=_REMEMBERED)
        self._marked: set[str] = set()
        self._activities = Activities(launch)
        self.expects_telemetry = False

    @property
    def name(self) -> str:
        return self._conversation.host

    @property
    def last(self) -> Prompt | None:
        """The prompt that ended last."""
        return self._ended[-1] if self._ended else None

    @property
    def due(self) -> int | None:
        return min(filter(None, (self._activities.due, *map(self._due.get, self._next()))), default=None)

    def hear(self, from_child: bool, message: Json, at: int) -> None:
        self._note(self._conversation.feed(from_child, message, at))
        self._activities.hear(from_child, message)

    def hang_up(self, cause: str | None) -> None:
        self._note(self._conversation.hang_up(cause, now()))
        self._activities.hang_up()

    def add_usage(self, records: list[UsageRecord]) -> None:
        for record in records:
            if prompt := self._owner(record):
                prompt.meter.add_record(record)
                if prompt.ended_at is not None:
                    self._note([prompt])

    def save(self, store: Store, final: bool) -> None:
        for prompt in self._next():
            if self._due[prompt] > now() and not final:
                continue
            try:
                done = self._save(store, prompt, final)
            except Exception as error:
                # A fault that is not the store's would only repeat.
                if not isinstance(error, TurnfeedError):
                    del self._due[prompt]
                raise
            if done:
                del self._due[prompt]
            else:
                waited = now() - (prompt.ended_at or prompt.started_at)
                self._due[prompt] = now() + min(max(waited // 8, _POLL_MS[0]), _POLL_MS[1])
        self._activities.save(store, final)

    def _save(self, store: Store, prompt: Prompt, final: bool) -> bool:
        if self._hidden:
            write_marker(store.home, "hide", host=prompt.host, thread=prompt.session)
            return True
        if is_excluded(store, prompt.folder):
            return True
        awaits_tokens = not final and self._awaits_telemetry(prompt)
        if prompt.host in store.config.hosts:
            return self._files.save(store, prompt, final, awaits_tokens=awaits_tokens)
        if not awaits_tokens:
            store_prompt(store, prompt, self._launch)
        return not awaits_tokens

    def _awaits_telemetry(self, prompt: Prompt) -> bool:
        if prompt.ended_at is None or not self.expects_telemetry or prompt.meter.settled:
            return False
        return now() < prompt.ended_at + _TELEMETRY_MS

    def _note(self, prompts: list[Prompt]) -> None:
        self._activities.note([] if self._hidden else prompts)
        for prompt in prompts:
            if prompt in self._open:
                self._open.remove(prompt)
            if prompt.ended_at is None:
                self._open.append(prompt)
            elif prompt not in self._ended:
                self._ended.append(prompt)
            if not self._hidden or (prompt.host in hosts.NAMES and prompt.session not in self._marked):
                self._due[prompt] = now()
                self._marked.add(prompt.session)

    def _next(self) -> list[Prompt]:
        """Each session's first prompt in line, so that its runs reach followers in order."""
        first: dict[str, Prompt] = {}
        for prompt in self._due:
            first.setdefault(prompt.session, prompt)
        return list(first.values())

    def _owner(self, record: UsageRecord) -> Prompt | None:
        prompts, at = [*self._ended, *self._open], record.request.at or now()
        own = [prompt for prompt in prompts if prompt.session == record.session]
        if not own:
            # A sub-agent has a session of its own, and serves a prompt that was under way.
            own = [prompt for prompt in prompts if prompt.started_at < at <= (prompt.ended_at or at)]
            own = [prompt for prompt in own if prompt.delegates] or own or prompts
        begun = [prompt for prompt in own if prompt.started_at < at]
        return max(begun or own, key=lambda prompt: prompt.started_at, default=None)
