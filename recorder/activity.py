"""Tells the store what each of an agent's sessions is doing, for `status`."""

import os

from ..hosts.acp.conversation import request_id
from ..hosts.acp.prompt import Prompt
from ..hosts.acp.tools import Call
from ..hosts.fields import label, mapping
from ..hosts.protocol import BUSY, GONE, IDLE, PERMISSION, QUESTION
from ..model.clock import now
from ..model.errors import TurnfeedError
from ..receipts.launches import store_activity
from ..receipts.live import Activity
from ..receipts.store import Store
lazy from ..model.saved import Json

# An editor that grants a request by itself has done so by then, and no one was waited for.
_SETTLE_MS = 60


class _Session:
    def __init__(self, prompt: Prompt) -> None:
        self.prompt, self.is_closed = prompt, False
        # The agent's requests that the person has yet to answer, oldest first.
        self.asked: dict[object, tuple[str, Call | None]] = {}
        self.stance: tuple[str, str | None, object] = ("", None, None)
        self.since = 0
        self.call: Call | None = None


class Activities:
    def __init__(self, launch: str) -> None:
        self._launch = launch
        self._sessions: dict[str, _Session] = {}
        self._unsaved: set[str] = set()
        self.due: int | None = None

    def note(self, prompts: list[Prompt]) -> None:
        """These have begun or ended."""
        for prompt in prompts:
            session = self._sessions.setdefault(prompt.session, _Session(prompt))
            if prompt.ended_at is None:
                session.prompt, session.is_closed = prompt, False
            elif prompt is session.prompt:
                session.asked.clear()
            self._review(prompt.session)

    def hear(self, from_agent: bool, message: Json) -> None:
        """Call it once the conversation has been fed the message."""
        method, params, id = label(message.get("method")), mapping(message.get("params")), request_id(message)
        if not from_agent and not method:
            for name, asking in self._sessions.items():
                if asking.asked.pop(id, None):
                    self._review(name)
        elif session := self._sessions.get(name := label(params.get("sessionId"))):
            if not from_agent:
                session.is_closed |= method == "session/close"
            elif method == "session/request_permission" and session.prompt.ended_at is None:
                session.asked[id] = (PERMISSION, session.prompt.permission_for(params))
            elif method == "elicitation/create":
                session.asked[id] = (QUESTION, _question(params, session.prompt.host))
            elif not label(mapping(params.get("update")).get("sessionUpdate")).startswith("tool_call"):
                return
            self._review(name)

    def hang_up(self) -> None:
        for name, session in self._sessions.items():
            session.is_closed = True
            self._review(name)

    def save(self, store: Store, final: bool) -> None:
        if self.due is None or (self.due > now() and not final):
            return
        for name in list(self._unsaved):
            session = self._sessions[name]
            prompt, (state, waiting_for, _) = session.prompt, session.stance
            step = session.call.steps(prompt.folder)[0] if session.call else None
            activity = Activity(
                state, waiting_for, session.since, os.environ.get("TMUX_PANE"), prompt.id, step
            )
            try:
                store_activity(store, prompt, self._launch, activity)
            except Exception as error:
                # A fault that is not the store's would only repeat.
                if not isinstance(error, TurnfeedError):
                    self._unsaved.remove(name)
                raise
            self._unsaved.remove(name)
        self.due = None

    def _review(self, name: str) -> None:
        session = self._sessions[name]
        stance: tuple[str, str | None, object]
        if session.is_closed or session.prompt.ended_at is not None:
            stance, call = (GONE if session.is_closed else IDLE, None, None), None
        elif session.asked:
            request, (waiting_for, call) = next(iter(session.asked.items()))
            stance = (BUSY, waiting_for, request)
        else:
            stance, call = (BUSY, None, session.prompt), session.prompt.unfinished_call
        if stance != session.stance:
            session.stance, session.since = stance, now()
        elif call is None and session.call is None:
            return
        session.call = call
        self._unsaved.add(name)
        self.due = self.due or now() + _SETTLE_MS


def _question(params: Json, host: str) -> Call:
    call = Call(label(params.get("toolCallId")) or "question", host)
    call.update({"title": "question", "rawInput": {"question": params.get("message")}})
    return call
