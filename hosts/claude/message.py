"""One message of the model, and its tokens. Claude writes a row for each of its blocks."""

from ...model.draft import Request
from ...model.saved import Saved
from ..fields import count, has_counts, label, mapping, mappings
lazy from ...model.saved import Json

_WITHOUT_OWN_PRICE = ("", "global", "not_available")
# No text is so dense that a token holds more characters than this.
_MAX_CHARACTERS_A_TOKEN = 8
_SLACK_CHARACTERS = 40


class Message(Saved):
    SAVED = (
        *("ids", "reference", "key", "context", "output", "characters"),
        *("has_text", "calls_tool", "has_results", "stop_reason"),
    )

    def __init__(self, row: Json | None = None, row_id: str = "") -> None:
        self.ids = _ids(row) if row else ""
        self.context = _context(row) if row else 0
        # Newer versions give each request an id of their own.
        self.reference = label(row.get("requestRef")) if row else ""
        # The same in every copy of the message, and another for any other message.
        by_ids = f"{self.ids}:{self.context}" if self.ids and not self.ids.endswith(":") else ""
        self.key = self.reference or by_ids or row_id
        # The most output tokens that a row has stated, or -1; and about how much the rows hold.
        self.output = -1
        self.characters = 0
        self.has_text = self.calls_tool = self.has_results = False
        self.stop_reason = ""
        self._usage: object = None

    def includes(self, row: Json, blocks: list[Json]) -> bool:
        """Whether a row is a further block of this message. A gateway may give all messages one id."""
        if not self.ids or _ids(row) != self.ids:
            return False
        if self.reference:
            return row.get("requestRef") == self.reference
        if not self.has_results:
            return True
        # A tool can finish while the message is still streaming. A new request has a longer context.
        is_call = all(block.get("type") == "tool_use" for block in blocks)
        return self.context in (0, _context(row)) and (is_call or bool(row.get("requestId")))

    def requests(self, fields: Json, at: int | None) -> list[Request]:
        """Those that a row's `message` adds.

        Every row repeats the usage, and an early one's is provisional.
        """
        usage, model = mapping(fields.get("usage")), label(fields.get("model"))
        self.stop_reason = label(fields.get("stop_reason")) or self.stop_reason
        if usage == self._usage or not has_counts(usage):
            return []
        self._usage = usage
        self.output = max(self.output, count(usage.get("output_tokens")))
        region = label(usage.get("inference_geo"))
        regions = [] if region in _WITHOUT_OWN_PRICE else [region]
        speed = ["fast"] if usage.get("speed") == "fast" else []
        found = [_request(self.key, model, usage, at, speed + regions)]
        for index, step in enumerate(mappings(usage.get("iterations"))):
            # The API leaves these steps out of the message's own counts, and bills them on top.
            if step.get("type") in ("advisor_message", "compaction"):
                found.append(
                    _request(f"{self.key}:{index}", label(step.get("model")) or model, step, at, regions)
                )
        return found

    @property
    def is_understated(self) -> bool:
        """Whether no row got the final count of output tokens, which comes only as the stream ends."""
        if self.output <= 1:
            return self.characters > _MAX_CHARACTERS_A_TOKEN
        return (
            not self.stop_reason
            and self.characters > self.output * _MAX_CHARACTERS_A_TOKEN + _SLACK_CHARACTERS
        )


def _ids(row: Json) -> str:
    id = label(mapping(row.get("message")).get("id"))
    return id and f"{id}:{label(row.get('requestId'))}"


def _context(row: Json) -> int:
    usage = mapping(mapping(row.get("message")).get("usage"))
    read, written = usage.get("cache_read_input_tokens"), usage.get("cache_creation_input_tokens")
    return count(usage.get("input_tokens")) + count(read) + count(written)


def _request(key: str, model: str, usage: Json, at: int | None, tiers: list[str]) -> Request:
    return Request(
        key,
        model,
        at,
        input=count(usage.get("input_tokens")),
        output=count(usage.get("output_tokens")),
        cache_read=count(usage.get("cache_read_input_tokens")),
        cache_write=count(usage.get("cache_creation_input_tokens")),
        cache_write_1h=count(mapping(usage.get("cache_creation")).get("ephemeral_1h_input_tokens")),
        reasoning=count(mapping(usage.get("output_tokens_details")).get("thinking_tokens")),
        tier=" ".join(tiers),
    )
