"""The ancestry of a Claude transcript: which turn a row joins, and which turns a rewind undoes.

Turns are named by key, the uuid of their prompt row; "" is the start of the thread.
"""

from ...model.saved import Saved
from ..parser import REMEMBERED_TURNS
lazy from ...model.saved import Json

_REMEMBERED_ROWS = 48
_REMEMBERED_TIPS = 24


class Tree(Saved):
    SAVED = ("owners", "previous", "anchors", "latest")

    def __init__(self) -> None:
        # A row's uuid -> its turn.
        self.owners: dict[str, str] = {}
        # A turn -> the turn that it follows. A retracted turn follows None, and stays known.
        self.previous: dict[str, str | None] = {}
        # The parentUuid of a prompt -> the turn that the prompt followed. It outlives `owners`.
        self.anchors: dict[str, str] = {}
        self.latest = ""

    def owner(self, parent: object) -> str:
        """The turn of a row with this parent. One whose parent is absent or lost joins the latest."""
        if type(parent) is not str:
            return self.latest
        known = self.owners.get(parent)
        return self.anchors.get(parent, self.latest) if known is None else known

    def reassign(self, old: str, new: str) -> None:
        """Give the rows of what turned out to be no turn to the turn before it. They are among the newest."""
        for _, (row, key) in zip(range(_REMEMBERED_ROWS * 4), reversed(self.owners.items()), strict=False):
            if key == old:
                self.owners[row] = new
        if self.latest == old:
            self.latest = new

    def grow(self, key: str, follows: str, anchor: str) -> list[str]:
        """Add a turn. Returns the turns that it undoes: its elder siblings and their descendants."""
        undone: list[str] = []
        if follows in self.previous.values():
            for other, before in self.previous.items():
                if before == follows or before in undone:
                    undone.append(other)
        self.previous[key] = follows
        if anchor:
            self.anchors[anchor] = follows
        _keep_newest(self.previous, REMEMBERED_TURNS)
        _keep_newest(self.anchors, REMEMBERED_TURNS)
        return undone

    def save(self) -> Json:
        """It forgets all rows but the newest, and the last row of each recent turn."""
        tips = {key: row for row, key in self.owners.items()}
        keep = {*list(tips.values())[-_REMEMBERED_TIPS:], *list(self.owners)[-_REMEMBERED_ROWS:]}
        for row in self.owners.keys() - keep:
            del self.owners[row]
        return super().save()


def _keep_newest(entries: Json, limit: int) -> None:
    if len(entries) > limit:
        del entries[next(iter(entries))]
