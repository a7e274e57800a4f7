"""The filters that reports and follow share."""

from __future__ import annotations

import os
from typing import NamedTuple

from ..receipts.threads import IN_PROJECT, checkout, resolved, storable, within

# The run that a sub-agent's run `own` is counted under; any other run is its own.
TOP_RUN = """CASE WHEN own.root IS NULL THEN own.id
    ELSE coalesce((SELECT min(id) FROM runs WHERE alias = own.root), own.id) END"""


class Selection(NamedTuple):
    """`since` (inclusive) and `until` (exclusive) are epoch milliseconds. Folders need not exist."""

    project: str | None = None
    repo: str | None = None
    thread: str | None = None
    host: str | None = None
    since: int | None = None
    until: int | None = None

    def where(self, time: str = "r.at") -> tuple[str, list[object]]:
        """An SQL condition on a run `r` and its thread `t`, and its values."""
        conditions = ["NOT t.hidden"]
        values: list[object] = []
        if self.project is not None:
            conditions.append(IN_PROJECT)
            values += within(real_path(self.project))
        repo = self.repo and (checkout(real_path(self.repo))[0] or real_path(self.repo))
        for condition, value in (
            ("t.repo = ?", repo),
            ("t.name = ?", self.thread and storable(self.thread)),
            ("t.host = ?", self.host and storable(self.host)),
            (f"{time} >= ?", self.since),
            (f"{time} < ?", self.until),
        ):
            if value is not None:
                conditions.append(condition)
                values.append(value)
        return " AND ".join(conditions), values


def real_path(path: str) -> str:
    return resolved(os.path.expanduser(path))
