"""The filters that reports and follow share."""

from collections.abc import Iterator
from typing import NamedTuple

from ..model.errors import InputError
from ..model.paths import storable
from ..model.text import json_line
from ..receipts.store import LISTED, Store
from . import filter_checks
from .places import threads_below, threads_named, threads_of_repository
from .prices import QUARTER_MS

# The run that a sub-agent's run `own` is counted under; any other run is its own.
TOP_RUN = "coalesce(own.root, own.id)"


class Selection(NamedTuple):
    """`since` (inclusive) and `until` (exclusive) are epoch milliseconds.

    `repo` is a folder or a remote's URL, and `thread` an id or the start of one.
    """

    project: str | None = None
    repo: str | None = None
    thread: str | None = None
    host: str | None = None
    since: int | None = None
    until: int | None = None
    branch: str | None = None
    machine: str | None = None

    def where(self, store: Store, time: str = "r.at", *, waiting: bool = False) -> tuple[str, list[object]]:
        """An SQL condition on a run `r` and its thread `t`, and its values. It holds for the threads so far.

        A filter that can match nothing is an error, unless the caller is `waiting` for runs to come.
        """
        if not waiting:
            for problem in self.problems(store):
                raise problem
        machine = self.machine and storable(self.machine)
        # A run that was not imported has no machine of its own in the store.
        or_ours = " OR r.machine IS NULL" if machine and machine == store.config.machine else ""
        conditions = ["NOT t.hidden"]
        values: list[object] = []
        for condition, value in (
            (f"t.id IN {LISTED}", self.project and json_line(threads_below(store, self.project))),
            (f"t.id IN {LISTED}", self.repo and json_line(threads_of_repository(store, self.repo))),
            (f"t.name IN {LISTED}", self.thread and json_line(threads_named(store, self.thread))),
            ("t.host = ?", self.host and storable(self.host)),
            ("r.branch = ?", self.branch and storable(self.branch)),
            (f"(r.machine = ?{or_ours})", machine),
            (f"{time} >= ?", self.since),
            (f"{time} < ?", self.until),
        ):
            if value is not None:
                conditions.append(condition)
                values.append(value)
        return " AND ".join(conditions), values

    def by_quarters(self) -> Selection:
        """For usage, which is kept by the quarter of an hour."""
        return self._replace(since=self.since and self.since // QUARTER_MS * QUARTER_MS)

    def problems(self, store: Store) -> Iterator[InputError]:
        """One for each filter that can match nothing. Those that waiting may cure are `NoMatch`."""
        if self.since is not None and self.until is not None and self.since > self.until:
            yield InputError("--since is later than --until")
        for check, value in (
            (filter_checks.check_host, self.host),
            (filter_checks.check_project, self.project),
            (filter_checks.check_repository, self.repo),
            (filter_checks.check_thread, self.thread),
            (filter_checks.check_branch, self.branch),
            (filter_checks.check_machine, self.machine),
        ):
            if value and (problem := check(store, value)):
                yield problem
