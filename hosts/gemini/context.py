"""The turns that the model still has before it, which a rewind can undo.

To compress them or cut them down, Gemini writes the ones that it keeps again under new ids.
"""

from ...model.saved import Saved
from ..parser import REMEMBERED_TURNS
lazy from ...model.saved import Json

# Copies are written in one go. A message that is this much later than the last is no copy.
_COPYING_MS = 2000


class Context(Saved):
    SAVED = ("turns", "copies", "copied_at")

    def __init__(self) -> None:
        # Each has the id and the fingerprint of its `prompt`, and its `run` once that has completed.
        self.turns: list[Json] = []
        # While copies are being written: the prompts among them, and the time of the last copy.
        self.copies: list[Json] | None = None
        self.copied_at = 0

    def add_turn(self, prompt: str, mark: int) -> None:
        self.turns = [*self.turns[1 - REMEMBERED_TURNS :], {"prompt": prompt, "mark": mark}]

    def complete(self, run: str) -> None:
        if self.turns:
            self.turns[-1]["run"] = run

    @property
    def last_prompt(self) -> str:
        """Its id. A continuation has none of its own."""
        return next((turn["prompt"] for turn in reversed(self.turns) if turn["prompt"]), "")

    def has(self, prompt: str) -> bool:
        return any(turn["prompt"] == prompt for turn in self.turns)

    def rewind(self, prompt: str) -> list[str]:
        """Returns the completed runs from this prompt on."""
        start = [turn["prompt"] for turn in self.turns].index(prompt)
        self.turns, undone = self.turns[:start], self.turns[start:]
        return [turn["run"] for turn in undone if "run" in turn]

    def start_copying(self, at: int | None) -> None:
        self.copies, self.copied_at = [], at or 0

    def is_copying(self, at: int | None) -> bool:
        """Whether a message of this time is one more copy."""
        if self.copies is not None and (at or 0) > self.copied_at + _COPYING_MS:
            self.stop_copying()
        self.copied_at = at or self.copied_at
        return self.copies is not None

    def add_copy(self, prompt: str, mark: int) -> None:
        self.copies = [*(self.copies or [])[1 - REMEMBERED_TURNS :], {"prompt": prompt, "mark": mark}]

    def stop_copying(self) -> None:
        """The turns take their copies' ids. The last ones are kept, so they are matched from the end."""
        end = len(self.turns)
        for copy in reversed(self.copies or []):
            same = (place for place in reversed(range(end)) if self.turns[place]["mark"] == copy["mark"])
            if (place := next(same, None)) is not None:
                self.turns[place]["prompt"], end = copy["prompt"], place
        self.copies = None
