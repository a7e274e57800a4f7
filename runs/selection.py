"""The filters that reports and follow share."""

from __future__ import annotations

from typing import NamedTuple

from ..model.paths import storable
from ..model.text import json_line
from ..receipts.folders import Scope, checkout, typed_path
from ..receipts.store import LISTED, Store

# The run that a sub-agent's run `own` is counted under; any other run is its own.
TOP_RUN = "coalesce(own.root, own.id)"


class Selection(NamedTuple):
    """`since` (inclusive) and `until` (exclusive) are epoch milliseconds. Folders need not exist."""

    project: str | None = None
    repo: str | None = None
    thread: str | None = None
    host: str | None = None
    since: int | None = None
    until: int | None = None

    def where(self, store: Store, time: str = "r.at") -> tuple[str, list[object]]:
        """An SQL condition on a run `r` and its thread `t`, and its values.

        It holds for the threads so far.
        """
        conditions = ["NOT t.hidden"]
        values: list[object] = []
        for condition, value in (
            (f"t.project IN {LISTED}", self.project and _projects_in(store, self.project)),
            (f"t.id IN {LISTED}", self.repo and json_line(threads_in(store, _repository(self.repo)))),
            ("t.name = ?", self.thread and storable(self.thread)),
            ("t.host = ?", self.host and storable(self.host)),
            (f"{time} >= ?", self.since),
            (f"{time} < ?", self.until),
        ):
            if value is not None:
                conditions.append(condition)
                values.append(value)
        return " AND ".join(conditions), values


def threads_in(store: Store, scope: Scope) -> list[int]:
    places = store.rows("SELECT project, repo, remote, group_concat(id) FROM threads GROUP BY 1, 2, 3")
    return [int(id) for *place, ids in places if scope.covers(*place) for id in ids.split(",")]


def _projects_in(store: Store, folder: str) -> str:
    scope = Scope(typed_path(folder))
    return json_line(list(filter(scope.holds, store.column("SELECT DISTINCT project FROM threads"))))


def _repository(folder: str) -> Scope:
    return Scope(checkout(typed_path(folder))[0] or typed_path(folder), repository_only=True)
