"""Turns in the form in which they are stored. All captured text passes the redactor here."""

from __future__ import annotations

import os
from hashlib import sha256

from ..model.clock import now
from .chunks import pack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from ..model.redact import Redactor
    from ..model.turn import Json, Turn
    from .store import Store


def redact_in_place(store: Store, turn: Turn) -> None:
    """For an open turn, whose text a checkpoint holds."""
    redactor = store.config.redactor
    turn.inputs = [redactor.whole(text) for text in turn.inputs]
    turn.answer = [redactor.whole(text) for text in turn.answer]
    turn.error = turn.error and redactor.whole(turn.error)


class Prepared:
    """A turn's text and events in their stored form. It takes the events and requests from the turn."""

    def __init__(self, store: Store, turn: Turn, in_repo: Callable[[str], str]) -> None:
        redactor = store.config.redactor
        self.turn = turn
        user = "\n\n".join(filter(None, (text.strip() for text in turn.inputs)))
        self.texts = (redactor.whole(user).strip(), redactor.whole("".join(turn.answer)).strip())
        self.fingerprint = (turn.asked + turn.answered * 31) & 0xFFFF
        turn.error = turn.error and redactor.capped(turn.error, 2000).strip()
        events, requests, turn.events, turn.requests = turn.events, turn.requests, [], []
        turn.active_at = max(turn.active_at, *(request.at or 0 for request in requests), 0)
        self.chunk = pack(events, redactor) if events and store.on_disk else b""
        self.tags = list(_tags(events, redactor, in_repo)) if self.chunk else []
        self.requests = {
            int.from_bytes(sha256(request.key.encode()).digest()[:8], signed=True): (
                *(request.model, request.tier, request.at or turn.started_at or now(), *request.tokens),
            )
            for request in sorted(requests, key=lambda request: request.tokens[4])
        }


def _tags(events: list[Json], redactor: Redactor, in_repo: Callable[[str], str]) -> Iterator[tuple[str, str]]:
    """An edit is tagged with its path and its call, since the call may yet fail."""
    for event in events:
        if event.get("kind") in ("edit", "delete", "move"):
            for folder, name in map(os.path.split, map(redactor.whole, event.get("paths", ()))):
                yield "edit", f"{os.path.join(in_repo(folder), name)}\n{event['id']}"
        elif event.get("name", "").startswith("mcp_"):
            yield "call", event["id"]
        if event.get("status") == "failed":
            yield "failed", event["id"]
