"""Prompts out of both directions of an ACP connection, in protocol v1 or v2.

Invariants:
- A session's updates belong to its oldest open prompt. With none open they belong to no prompt.
- Each prompt is reported when it begins and when it ends, or once if it ends while still queued.
- The version is told by the shape of each message: goose announces v2 and speaks v1.
"""

from ...model.draft import run_digest
from ..fields import label, mapping, mappings
from .prompt import Prompt
lazy from ...model.saved import Json

# Each host by the name that its agent gives itself, less any npm scope.
_HOSTS = {
    "goose": "goose",
    "gemini-cli": "gemini",
    "codex-acp": "codex",
    "claude-agent-acp": "claude",
    "claude-code-acp": "claude",
    "OpenCode": "opencode",
}
_REPLAYING = ("session/load", "session/resume")


class _Session:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.model = ""
        self.replays = 0
        self.open: list[Prompt] = []
        self.last: Prompt | None = None


class Conversation:
    """`host` is the host's name if the user has given it; `fallback` serves for an agent not known here."""

    def __init__(self, launch: str, folder: str, host: str = "", fallback: str = "agent") -> None:
        self._launch, self._folder = launch, folder
        self._named, self.host = bool(host), host or fallback
        self._sessions: dict[str, _Session] = {}
        self._requests: dict[object, tuple[str, Json, Prompt | None]] = {}
        self._count = 0

    def feed(self, from_agent: bool, message: Json, at: int) -> list[Prompt]:
        """Returns the prompts that this message began or ended."""
        method, params = label(message.get("method")), mapping(message.get("params"))
        if not from_agent:
            return self._from_client(method, request_id(message), params, at)
        if "method" not in message:
            return self._response(message, at)
        session = self._sessions.get(label(params.get("sessionId")))
        if session is None or session.replays:
            return []
        if method == "session/request_permission" and session.open:
            session.open[0].permission_for(params)
        elif method in ("session/update", "_goose/unstable/session/update"):
            return self._update(session, mapping(params.get("update")), at)
        return []

    def hang_up(self, cause: str | None, at: int) -> list[Prompt]:
        """End the open prompts. `cause` is why the agent went, or None if it was told to."""
        prompts = [prompt for session in self._sessions.values() for prompt in session.open]
        for prompt in prompts:
            prompt.abandon(cause, at)
        self._sessions.clear()
        return prompts

    def _from_client(self, method: str, id: object, params: Json, at: int) -> list[Prompt]:
        name, prompt = label(params.get("sessionId")), None
        session = self._session(name, params) if name else _Session(self._folder)
        if method in ("session/cancel", "session/close"):
            for cancelled in session.open:
                cancelled.cancelled = True
        if id is None or not method:
            return []
        if method in _REPLAYING:
            session.replays += 1
        elif method == "session/prompt" and name:
            self._count += 1
            # goose numbers its sessions anew in each home, so they cannot identify a run.
            key = run_digest(self.host, f"{self._launch}:{self._count}")
            prompt = Prompt(key, self.host, name, session.folder, params.get("prompt"), at)
            session.open.append(prompt)
        self._requests[id] = (method, {**params, "prompt": None}, prompt)
        return self._begin(session, at) if prompt and len(session.open) == 1 else []

    def _response(self, message: Json, at: int) -> list[Prompt]:
        method, params, prompt = self._requests.pop(request_id(message), ("", {}, None))
        result = mapping(message.get("result"))
        if method == "initialize" and not self._named:
            name = label(mapping(result.get("agentInfo") or result.get("info")).get("name"))
            self.host = _HOSTS.get(name.rpartition("/")[2], self.host)
        name = label(result.get("sessionId")) or label(params.get("sessionId"))
        if not name:
            return []
        session = self._session(name, params)
        session.replays = max(session.replays - (method in _REPLAYING), 0)
        if "result" in message:
            session.model = _model(result) or label(params.get("modelId")) or session.model
        if prompt is None or prompt not in session.open:
            return []
        if message.get("error") is not None:
            return self._end(session, prompt, {"stopReason": "error", "error": message["error"]}, at)
        if "stopReason" in result or "messageId" not in result:
            return self._end(session, prompt, result, at)
        # In v2 the response only says that the prompt is in the conversation: in a running turn, if any.
        running = session.open[0]
        if running is not prompt and running.accepted:
            running.inputs += prompt.inputs
            session.open.remove(prompt)
        prompt.accepted = True
        return []

    def _update(self, session: _Session, update: Json, at: int) -> list[Prompt]:
        kind = update.get("sessionUpdate")
        if kind == "config_option_update":
            session.model = _model(update) or session.model
        if not session.open:
            return []
        prompt = session.open[0]
        if kind == "state_update":
            state = update.get("state")
            prompt.running |= state in ("running", "requires_action")
            # An idle update may also be a snapshot that repeats the last turn's stop reason.
            if state == "idle" and (prompt.running or (prompt.accepted and update.get("stopReason"))):
                return self._end(session, prompt, update, at)
        elif not (kind == "tool_call_update" and session.last and session.last.left_running(update)):
            prompt.update(update, at)
        return []

    def _begin(self, session: _Session, at: int) -> list[Prompt]:
        for prompt in session.open[:1]:
            prompt.started_at = at
        return session.open[:1]

    def _end(self, session: _Session, prompt: Prompt, ending: Json, at: int) -> list[Prompt]:
        prompt.end(ending, at)
        prompt.meter.close(ending, session.model, session.last.meter if session.last else None)
        was_running = session.open[0] is prompt
        session.open.remove(prompt)
        if not was_running:
            return [prompt]
        session.last = prompt
        return [prompt, *self._begin(session, at)]

    def _session(self, name: str, params: Json) -> _Session:
        return self._sessions.setdefault(name, _Session(label(params.get("cwd")) or self._folder))


def request_id(message: Json) -> object:
    """A JSON-RPC message's id, or None. It may be a string, or 0."""
    id = message.get("id")
    return id if type(id) in (str, int, float) else None


def _model(settings: Json) -> str:
    options = list(mappings(settings.get("configOptions")))
    # The id is the agent's own choice, but the category is optional, and several options may share it.
    named = [option for option in options if "model" in (option.get("id"), option.get("configId"))]
    in_category = [option for option in options if option.get("category") == "model"]
    if found := [option for option in in_category if option in named] or in_category or named:
        return label(found[0].get("currentValue"))
    return label(mapping(settings.get("models")).get("currentModelId"))
