"""The tokens of each request.

Newer versions write a `token_usage_record` for each. Older ones write only `token_count`, a running total
that is repeated whenever the UI wants it. One thread can have turns of both.
"""

from ...model.draft import Request
from ...model.saved import Saved
from ..fields import count, has_counts, label, mapping
lazy from ...model.saved import Json


class Meter(Saved):
    """The keys of its requests are unique within a turn."""

    SAVED = ("model", "tier", "total")

    def __init__(self) -> None:
        self.model = self.tier = ""
        self.total = 0

    def recorded(self, payload: Json, at: int | None) -> Request | None:
        # A gateway may give every response one id, but the turn's running total moves with each.
        progress = count(mapping(payload.get("turn_token_usage")).get("total_tokens")) or at
        key = f"{label(payload.get('response_id'))}:{progress}"
        return self._request(key, mapping(payload.get("usage")), label(payload.get("model")), at)

    def counted(self, info: Json, at: int | None) -> tuple[Request | None, bool]:
        """The request that a `token_count` shows, and whether the total shows more than that."""
        before, total = self.total, count(mapping(info.get("total_token_usage")).get("total_tokens"))
        if total in (0, before):
            return None, False
        # The total can also fall, as when a thread is resumed.
        self.total, last = total, mapping(info.get("last_token_usage"))
        request = self._request(f"{before}:{total}", last, "", at)
        if request is None or request.is_empty:
            return None, False
        shown = max(count(last.get("total_tokens")), request.whole_input + request.output)
        return request, before > 0 and total - before > shown

    def _request(self, key: str, usage: Json, model: str, at: int | None) -> Request | None:
        if not has_counts(usage):
            return None
        read, written = count(usage.get("cached_input_tokens")), count(usage.get("cache_write_input_tokens"))
        return Request(
            key,
            model or self.model,
            at,
            input=max(count(usage.get("input_tokens")) - read - written, 0),
            output=count(usage.get("output_tokens")),
            cache_read=read,
            cache_write=written,
            reasoning=count(usage.get("reasoning_output_tokens")),
            tier=self.tier,
        )
