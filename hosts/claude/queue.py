"""Input that is typed while the model works.

It waits in a queue, and then starts the next turn (`dequeue`) or joins the running one (`remove`). Newer
versions also note the latter as an attachment, which alone says who spoke. Older ones have only the queue,
and their `remove` does not repeat the words.
"""

from ...model.saved import Saved
from ...model.text import fingerprint
from ..fields import label, version_numbers
from ..parser import Held
from .prompts import TYPED, classify, stated_trigger
lazy from ...model.saved import Json

_FIRST_VERSION_WITH_ATTACHMENTS = [2, 1, 101]
_MAX_ENTRIES = 32
# Words that are typed just after a prompt can be noted before it.
_TYPED_AHEAD_MS = 10_000


class Queue(Saved):
    """An entry is the key of its held text, or empty if no person typed it."""

    SAVED = ("count", "waiting", "taken", "attached", "has_dequeued", "enqueued_at")

    def __init__(self, held: dict[str, Held]) -> None:
        self._held = held
        self.count = 0
        self.waiting: list[str] = []
        # [entry, id, fingerprint] of what has left the queue, and [id, fingerprint] of the attachments, for
        # as long as the other record of the same words may follow.
        self.taken: list[list[str]] = []
        self.attached: list[list[str]] = []
        self.has_dequeued = False
        self.enqueued_at = 0

    def operate(self, row: Json, version: str, at: int | None) -> None:
        operation, reason = row.get("operation"), row.get("reason")
        if operation == "enqueue":
            self.waiting.append(self._hold(row.get("content"), at))
            self._discard(self.waiting[:-_MAX_ENTRIES])
            self.enqueued_at = at or 0
        elif operation == "dequeue":
            self._discard(self.waiting[:1])
            self.has_dequeued = True
        elif operation == "popAll":
            self._discard(self.waiting[:])
        elif "content" in row:
            self._discard(self.waiting[:1])
            if reason == "absorbed_mid_turn" or (reason is None and operation == "remove"):
                self._take(self._hold(row["content"], at), label(row.get("commandUuid")), row["content"])
        elif operation == "remove" and self.waiting:
            if version_numbers(version) < _FIRST_VERSION_WITH_ATTACHMENTS:
                self.taken.append([self.waiting.pop(0), "", ""])
            else:
                self._discard(self.waiting[:1])

    def attach(self, attachment: Json) -> str | None:
        """The words of a `queued_command`, if a person typed them."""
        kind, text = classify(attachment.get("prompt"))
        names = [label(attachment.get("source_uuid")), str(fingerprint(text))]
        twin = next((taken for taken in self.taken if _same(taken[1:], names) or not taken[2]), None)
        if twin:
            self.taken.remove(twin)
            if twin[0] and not self._held.pop(twin[0], None):
                return None  # They were collected when the turn seemed to be over.
        else:
            self.attached = [*self.attached[1 - _MAX_ENTRIES :], names]
        by_machine = attachment.get("isMeta") is True or stated_trigger(attachment)
        return (
            text
            if kind == TYPED and attachment.get("commandMode") in (None, "prompt") and not by_machine
            else None
        )

    def collect(self) -> list[str]:
        """The words that joined the turn, and have no attachment so far."""
        return [held.text for entry, *_ in self.taken if (held := self._held.pop(entry, None))]

    def expect_no_twins(self) -> None:
        """Call it after `collect`, once the other record of the same words can no longer follow."""
        self.taken, self.attached = [], []

    def turn_began(self, at: int | None) -> None:
        """A prompt from outside the queue shows it to be empty, whatever a killed process left in it."""
        if not self.has_dequeued and (at or 0) > self.enqueued_at + _TYPED_AHEAD_MS:
            self._discard(self.waiting[:])
        self.has_dequeued = False

    def _take(self, entry: str, id: str, content: object) -> None:
        names = [id, str(fingerprint(classify(content)[1]))]
        if twin := next((attached for attached in self.attached if _same(attached, names)), None):
            self.attached.remove(twin)
            self._held.pop(entry, None)
        else:
            self.taken.append([entry, *names])

    def _hold(self, content: object, at: int | None) -> str:
        kind, text = classify(content)
        # A lone word with a slash in front is a command, which Claude runs by itself.
        if kind != TYPED or (text[0] == "/" and text[1:].replace("-", "").isalpha()):
            return ""
        self.count += 1
        self._held[entry := f"queued {self.count}"] = Held(text, at)
        return entry

    def _discard(self, oldest: list[str]) -> None:
        del self.waiting[: len(oldest)]
        for entry in oldest:
            self._held.pop(entry, None)


def _same(one: list[str], other: list[str]) -> bool:
    return one[0] == other[0] != "" or one[1] == other[1]
