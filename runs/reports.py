"""The questions that the library's `Feed` and the commands both ask of the store."""

from collections.abc import Callable, Generator
from contextlib import ExitStack

from ..model.errors import InputError
from ..model.run import AgentRun
from ..receipts.store import Store
from .costs import refresh_costs
from .current import CurrentStore
from .queries import by_prefix, editors_of, find_runs, readers_of, with_status
from .selection import Selection
from .usage import UsageReport, summarise
lazy from .load import load_runs
lazy from .origins import makers_of, writers_of
lazy from .search import matching, refresh_index

type Runs = Generator[AgentRun]


class Reports:
    def __init__(self, store: CurrentStore) -> None:
        self._store = store

    def runs(
        self,
        selection: Selection,
        *,
        limit: int | None = None,
        statuses: list[str] | None = None,
        file: str | None = None,
        line: int | None = None,
        commit: str | None = None,
        read: str | None = None,
    ) -> Runs:
        if line is not None and file is None:
            raise InputError("a line needs a file")

        def find(store: Store) -> list[list[int]]:
            found = [] if statuses is None else [with_status(store, statuses)]
            if file is not None:
                found.append(editors_of(store, file) if line is None else _writers(store, file, line))
            if commit is not None:
                found.append(makers_of(store, commit, selection.repo or selection.project or "."))
            return found if read is None else [*found, readers_of(store, read)]

        return self._listing(selection, limit, find)

    def search(self, words: list[str], selection: Selection, *, limit: int | None = None) -> Runs:
        if not words:
            raise InputError("there are no words to search for")
        return self._listing(selection, limit, lambda store: matching(store, words), refresh_index)

    def run(self, id: str) -> AgentRun:
        with self._store.open(refresh_costs) as store:
            for run in load_runs(store, [by_prefix(store, id)]):
                return run
        raise InputError(f"run {id} has just been forgotten")

    def usage(self, selection: Selection, by: list[str]) -> UsageReport:
        with self._store.open(refresh_costs) as store:
            return summarise(store, selection, by)

    def _listing(
        self,
        selection: Selection,
        limit: int | None,
        find: Callable[[Store], list[list[int]]],
        *refreshes: Callable[[Store], None],
    ) -> Runs:
        """The runs in every list that `find` gives. A mistake raises now, and they load one by one."""
        if limit is not None and (type(limit) is not int or limit < 1):
            raise InputError("the limit must be a whole number above 0")
        with ExitStack() as stack:
            store = stack.enter_context(self._store.open(refresh_costs, *refreshes))
            lists = find(store)
            among = list(set(lists[0]).intersection(*lists[1:])) if lists else None
            return _loaded(store, find_runs(store, selection, among=among, limit=limit), stack.pop_all())


def _writers(store: Store, file: str, line: int) -> list[int]:
    return writers_of(store, file, line)


def _loaded(store: Store, rowids: list[int], closing: ExitStack) -> Runs:
    with closing:
        yield from load_runs(store, rowids)
