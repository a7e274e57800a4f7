"""A prompt's tokens: from the agent's telemetry where there is any, and else from what it says over ACP."""

from ...model.draft import METERED, PARTLY_METERED, UNMETERED, Request
from ..fields import count, label, mapping, mappings
from .telemetry import UsageRecord
lazy from ...model.saved import Json

# The agents have several names for each count, some even within one message.
_NAMES = {
    "read": ("cachedReadTokens", "cachedInputTokens", "cacheReadTokens"),
    "write": ("cachedWriteTokens", "cacheWriteInputTokens", "cacheWriteTokens"),
    "thought": ("thoughtTokens", "reasoningOutputTokens"),
}


class Meter:
    def __init__(self, run: str, host: str) -> None:
        self._run, self._host = run, host
        self._records: dict[str, UsageRecord] = {}
        self._messages: dict[str, Json] = {}
        self._usage: Json = {}
        self._by_model: list[Json] = []
        self._model = ""
        self._repeated = False
        # Whether the prompt got as far as one whole request, started a sub-agent, or lost its agent.
        self.worked = self.delegated = self.cut_short = False

    def add_record(self, record: UsageRecord) -> None:
        self._records[record.request.key] = record

    def add_message(self, update: Json) -> None:
        """One request, which goose reports to a client that has asked for it."""
        self._messages[label(update.get("messageId"))] = mapping(update.get("usage"))

    def close(self, ending: Json, model: str, previous: Meter | None) -> None:
        self._usage = mapping(ending.get("usage"))
        self._by_model = mappings(mapping(mapping(ending.get("_meta")).get("quota")).get("model_usage"))
        self._model = label(self._by_model[0].get("model")) if len(self._by_model) == 1 else model
        self._repeated = previous is not None and previous._usage == self._usage

    @property
    def settled(self) -> bool:
        """Whether the telemetry is known to have reached the prompt's last request."""
        if not self._reported:
            return False
        sent = [record.request.whole_input for record in self._records.values() if record.main]
        said = count(self._usage.get("inputTokens"))
        return said in sent if self._host == "goose" else sum(sent) >= said

    @property
    def asides(self) -> list[Request]:
        """The requests that are not in the agent's own files."""
        return [record.request for record in self._records.values() if record.is_aside]

    @property
    def lacks_asides(self) -> bool:
        """Whether there were such requests, and no telemetry has told of them."""
        return not self._records and self._is_routed

    @property
    def _is_routed(self) -> bool:
        """Gemini leaves out the requests that choose a model."""
        return self._host == "gemini" and self._model.startswith("auto")

    def reading(self) -> tuple[list[Request], int]:
        """The requests, and how much of the prompt's usage they are."""
        requests, whole = self._from_telemetry() if self._records else self._from_acp()
        if not requests:
            return [], UNMETERED
        return requests, METERED if whole and not self.cut_short else PARTLY_METERED

    @property
    def _reported(self) -> bool:
        # goose reports its session's last request, even if that was an earlier prompt's.
        stale = self._host == "goose" and (self._repeated or not self.worked)
        return not stale and any(map(count, self._usage.values()))

    def _from_telemetry(self) -> tuple[list[Request], bool]:
        return [record.request for record in self._records.values()], self.settled or not self._reported

    def _from_acp(self) -> tuple[list[Request], bool]:
        if self._messages:
            usages = [(self._model, usage) for usage in self._messages.values()]
            whole = not self.delegated
        elif self._by_model and self._host in ("claude", "codex"):
            # Unlike `usage`, this includes Claude's sub-agents.
            usages = [(label(row.get("model")), mapping(row.get("token_count"))) for row in self._by_model]
            whole = True
        else:
            usages = [(self._model, self._usage)] if self._reported else []
            whole = self._host in ("codex", "gemini") and not self._is_routed
        requests = [self._request(f"{self._run}:{n}", *usage) for n, usage in enumerate(usages)]
        return [request for request in requests if not request.is_empty], whole

    def _request(self, key: str, model: str, usage: Json) -> Request:
        read, write, thought = (max(count(usage.get(name)) for name in names) for names in _NAMES.values())
        input, output, total = (count(usage.get(f"{name}Tokens")) for name in ("input", "output", "total"))
        # The protocol does not say which counts include which, but the total shows it.
        if total and total < input + output + read + write:
            input = max(input - read - write, 0)
        if self._host == "gemini" or total == input + output + read + write + thought:
            output += thought
        # Codex adds the effort to a model's name, and Claude the size of its context.
        name = model.partition("[")[0]
        return Request(
            key, name, None, input=input, output=output, cache_read=read, cache_write=write, reasoning=thought
        )
