"""Says why a filter can match nothing, and what may have been meant."""

import os
from collections.abc import Iterable

from .. import hosts
from ..model.errors import InputError
from ..model.paths import storable
from ..model.suggestions import did_you_mean, nearest
from ..receipts.folders import checkout, is_url, plain_remote, typed_path
from ..receipts.store import Store
from .places import is_folder, threads_below, threads_named, threads_of_repository
lazy from ..hosts.acp import KNOWN_AGENTS

_NAMES_LISTED = 6


class NoMatch(InputError):
    """A filter that matches nothing yet, but may once an agent has run."""


def check_host(store: Store, host: str) -> InputError | None:
    known = {*hosts.NAMES, *store.column("SELECT DISTINCT host FROM threads")}
    if host in known:
        return None
    known.update(KNOWN_AGENTS)
    known.update(runtime.get("host") or name for name, runtime in store.config.runtimes.items())
    if host in known:
        return None
    # An ACP agent can have any name, so only a near miss is surely a mistake.
    kind = InputError if nearest(host, known, likeness=0.8) else NoMatch
    return kind(f"no host is named {host!r}{_advice(host, known, 'hosts')}")


def check_project(store: Store, folder: str) -> InputError | None:
    if is_folder(folder) or threads_below(store, folder):
        return None
    projects = _known(store, "project")
    return NoMatch(
        f"{folder} is not a folder, and no thread ran there{_folder_advice(folder, projects, 'project')}"
    )


def check_repository(store: Store, repository: str) -> InputError | None:
    if (is_folder(repository) and checkout(typed_path(repository))[0]) or threads_of_repository(
        store, repository
    ):
        return None
    known = _known(store, "repo") + _known(store, "remote")
    shown = plain_remote(repository) if is_url(repository) else repository
    return NoMatch(
        f"{shown} is not a repository that is here or has runs{_folder_advice(shown, known, 'repo')}"
    )


def check_thread(store: Store, start: str) -> InputError | None:
    found = threads_named(store, start)
    if len(found) > 1:
        return InputError(f"several threads have an id that starts with {start}: {_some(found)}")
    if found:
        return None
    advice = did_you_mean(start, _known(store, "name"), 0.8) or "; `turnfeed threads` lists them"
    return NoMatch(f"no thread has an id that starts with {start}{advice}")


def check_branch(store: Store, branch: str) -> InputError | None:
    if store.value("SELECT 1 FROM runs WHERE branch = ? LIMIT 1", storable(branch)):
        return None
    known = store.column("SELECT DISTINCT branch FROM runs WHERE branch IS NOT NULL")
    return NoMatch(f"no run was on a branch named {branch!r}{_advice(branch, known, 'branches')}")


def check_machine(store: Store, machine: str) -> InputError | None:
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
