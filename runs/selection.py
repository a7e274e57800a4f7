"""The filters that reports and follow share."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .. import hosts
from ..model.errors import InputError
from ..model.paths import absolute, is_within, native, storable
from ..model.suggestions import did_you_mean, nearest
from ..model.text import json_line
from ..receipts.folders import Scope, checkout, is_url, plain_remote, remotes_of, typed_path
from ..receipts.store import LISTED, Store
from .prices import QUARTER_MS

# The run that a sub-agent's run `own` is counted under; any other run is its own.
TOP_RUN = "coalesce(own.root, own.id)"
_NAMES_LISTED = 6


class NoMatch(InputError):
    """A filter that matches nothing yet, but may once an agent has run."""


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
            (f"t.id IN {LISTED}", self.project and json_line(_threads_below(store, self.project))),
            (f"t.id IN {LISTED}", self.repo and json_line(_threads_of_repository(store, self.repo))),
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
            (_check_host, self.host),
            (_check_project, self.project),
            (_check_repository, self.repo),
            (_check_thread, self.thread),
            (_check_branch, self.branch),
            (_check_machine, self.machine),
        ):
            if value and (problem := check(store, value)):
                yield problem


class _Place(NamedTuple):
    """Where some threads ran. With a `machine`, the folders are that one's, and are only names here."""

    project: str | None
    repo: str | None
    remote: str | None
    machine: str | None
    threads: list[int]


def threads_in(store: Store, scope: Scope) -> list[int]:
    return _threads(place for place in _places(store) if scope.covers(*place[:4]))


def threads_named(store: Store, start: str) -> list[str]:
    """The thread with this id, or else those whose ids start with it. Sub-agents' count only in full."""
    start = storable(start)
    if store.value("SELECT 1 FROM threads WHERE name = ?", start):
        return [start]
    return store.column(
        """SELECT DISTINCT name FROM threads WHERE substr(name, 1, length(?1)) = ?1 AND NOT hidden
        AND coalesce(family, name) = name ORDER BY name""",
        start,
    )


def _places(store: Store) -> list[_Place]:
    query = "SELECT project, repo, remote, machine, group_concat(id) FROM threads GROUP BY 1, 2, 3, 4"
    return [_Place._make((*place, list(map(int, ids.split(","))))) for *place, ids in store.rows(query)]


def _threads(places: Iterable[_Place]) -> list[int]:
    return [id for place in places for id in place.threads]


def _threads_below(store: Store, folder: str) -> list[int]:
    scope, names = Scope(typed_path(folder)), _spellings(folder)

    def is_below(place: _Place) -> bool:
        if place.machine and place.project:
            return any(is_within(place.project, name) for name in names)
        return scope.holds(place.project)

    return _threads(filter(is_below, _places(store)))


def _threads_of_repository(store: Store, repository: str) -> list[int]:
    main_checkout = None if is_url(repository) else checkout(typed_path(repository))[0]
    if main_checkout and (_exists(repository) or not _is_remote(store, repository)):
        remotes = {remote.casefold() for remote in remotes_of(main_checkout)}
    else:
        main_checkout, remotes = None, {plain_remote(repository).casefold()}
    scope = Scope(main_checkout or typed_path(repository), repository_only=True)
    names = {main_checkout} if main_checkout else _spellings(repository)

    def is_of_it(place: _Place) -> bool:
        if place.remote and place.remote.casefold() in remotes:
            return True
        if place.machine:
            # Containers keep any repository at the same path, so another remote outweighs the name.
            return place.repo in names and not (place.remote and main_checkout and remotes)
        return scope.covers(place.project, place.repo, place.remote)

    return _threads(filter(is_of_it, _places(store)))


def _is_remote(store: Store, name: str) -> bool:
    return bool(store.value("SELECT 1 FROM threads WHERE remote = ? COLLATE NOCASE", plain_remote(name)))


def _spellings(folder: str) -> set[str]:
    """A link on this machine says nothing of a folder on another."""
    return {typed_path(folder), storable(absolute(folder))}


def _exists(folder: str) -> bool:
    return os.path.isdir(native(typed_path(folder)))


def _check_host(store: Store, host: str) -> InputError | None:
    known = {*hosts.NAMES, *store.column("SELECT DISTINCT host FROM threads")}
    if host in known:
        return None
    from ..hosts.acp import KNOWN_AGENTS

    known.update(KNOWN_AGENTS)
    known.update(runtime.get("host") or name for name, runtime in store.config.runtimes.items())
    if host in known:
        return None
    # An ACP agent can have any name, so only a near miss is surely a mistake.
    kind = InputError if nearest(host, known, likeness=0.8) else NoMatch
    return kind(f"no host is named {host!r}{_advice(host, known, 'hosts')}")


def _check_project(store: Store, folder: str) -> InputError | None:
    if _exists(folder) or _threads_below(store, folder):
        return None
    projects = _known(store, "project")
    return NoMatch(
        f"{folder} is not a folder, and no thread ran there{_folder_advice(folder, projects, 'project')}"
    )


def _check_repository(store: Store, repository: str) -> InputError | None:
    if (_exists(repository) and checkout(typed_path(repository))[0]) or _threads_of_repository(
        store, repository
    ):
        return None
    known = _known(store, "repo") + _known(store, "remote")
    shown = plain_remote(repository) if is_url(repository) else repository
    return NoMatch(
        f"{shown} is not a repository that is here or has runs{_folder_advice(shown, known, 'repo')}"
    )


def _check_thread(store: Store, start: str) -> InputError | None:
    found = threads_named(store, start)
    if len(found) > 1:
        return InputError(f"several threads have an id that starts with {start}: {_some(found)}")
    if found:
        return None
    advice = did_you_mean(start, _known(store, "name"), 0.8) or "; `turnfeed threads` lists them"
    return NoMatch(f"no thread has an id that starts with {start}{advice}")


def _check_branch(store: Store, branch: str) -> InputError | None:
    if store.value("SELECT 1 FROM runs WHERE branch = ? LIMIT 1", storable(branch)):
        return None
    known = store.column("SELECT DISTINCT branch FROM runs WHERE branch IS NOT NULL")
    return NoMatch(f"no run was on a branch named {branch!r}{_advice(branch, known, 'branches')}")


def _check_machine(store: Store, machine: str) -> InputError | None:
    known = {store.config.machine, *store.column("SELECT DISTINCT machine FROM runs WHERE machine NOT NULL")}
    if storable(machine) in known:
        return None
    return NoMatch(f"no run is from a machine named {machine!r}{_advice(machine, known, 'machines')}")


def _known(store: Store, column: str) -> list[str]:
    """Not those of a thread that is hidden, excluded or forgotten, which has no text."""
    has_text = "EXISTS (SELECT 1 FROM runs r JOIN texts x ON x.run = r.id WHERE r.thread = t.id)"
    return store.column(
        f"SELECT DISTINCT {column} FROM threads t WHERE {column} NOT NULL AND NOT hidden AND {has_text}"
    )


def _advice(typed: str, known: Iterable[str], plural: str) -> str:
    names = sorted(known)
    return did_you_mean(typed, names) or (f"; the {plural} are {_some(names)}" if names else "")


def _folder_advice(typed: str, known: list[str], key: str) -> str:
    """Folders share most of their paths, so it is their last names that are compared."""
    by_name = {os.path.basename(folder): folder for folder in known}
    name = nearest(os.path.basename(typed.rstrip("/")), by_name)
    return (
        f"; did you mean {by_name[name]}?" if name else f"; `turnfeed usage --by {key}` lists those with runs"
    )


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_LISTED
    return ", ".join(names[:_NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")
