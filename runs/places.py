"""Finds threads by where they ran, or by the start of their id."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from ..model.paths import absolute, is_within, native, storable
from ..receipts.folders import checkout, is_url, plain_remote, remotes_of, typed_path
from ..receipts.scope import Scope
from ..receipts.store import Store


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


def threads_below(store: Store, folder: str) -> list[int]:
    scope, names = Scope(typed_path(folder)), _spellings(folder)

    def is_below(place: _Place) -> bool:
        if place.machine and place.project:
            return any(is_within(place.project, name) for name in names)
        return scope.holds(place.project)

    return _threads(filter(is_below, _places(store)))


def threads_of_repository(store: Store, repository: str) -> list[int]:
    main_checkout = None if names_a_remote(store, repository) else checkout(typed_path(repository))[0]
    named = remotes_of(main_checkout) if main_checkout else [plain_remote(repository)]
    remotes = {remote.casefold() for remote in named}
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


def names_a_remote(store: Store, name: str) -> bool:
    """Whether it is a URL, or else no folder, and a `host/path` that a thread has."""
    known = "SELECT 1 FROM threads WHERE remote = ? COLLATE NOCASE"
    return is_url(name) or (not is_folder(name) and bool(store.value(known, plain_remote(name))))


def _spellings(folder: str) -> set[str]:
    """A link on this machine says nothing of a folder on another."""
    return {typed_path(folder), storable(absolute(folder))}


def is_folder(folder: str) -> bool:
    return os.path.isdir(native(typed_path(folder)))
