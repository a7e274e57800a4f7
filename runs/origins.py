"""Leads from a commit, or from a line of a file, to the runs that it came from."""

import os
import re
from collections.abc import Iterator
from itertools import groupby

from ..hosts.git import COMMITTING
from ..model import diffs
from ..model.dates import from_iso
from ..model.errors import InputError
from ..model.paths import absolute, storable
from ..model.run import AgentRun
from ..receipts.edited_files import as_shown, read_text
from ..receipts.folders import checkout, typed_path
from ..receipts.store import Store
from .changes import relative_path
from .load import changes_of, load_runs
from .queries import editors_of, find_runs, top_runs
from .repository import ask_git
from .selection import Selection

_HASH = "[0-9a-f]{4,64}"
_NEIGHBOURS = 5
_MOST_BYTES = 64 * 2**20
# git keeps whole seconds.
_SECOND_MS = 1000


def makers_of(store: Store, revision: str, folder: str) -> list[int]:
    """The runs that made a commit. The repository around `folder`, if it has the commit, tells more of it."""
    folder, revision = typed_path(folder), revision.strip()
    shown = ("log", "-1", "--no-show-signature", "--format=%H %at %ct %s", "--end-of-options")
    described = ask_git(folder, *shown, f"{revision}^{{commit}}", "--")
    sha, *facts = described.rstrip("\n").split(" ", 3) if described else [revision.lower()]
    if not re.fullmatch(_HASH, sha):
        raise InputError(f"{revision!r} is neither a commit's hash nor a commit of this repository")
    tagged = store.column(
        "SELECT run FROM tags WHERE kind = 'commit' AND value >= ?1 AND value < ?1 || 'g'", sha[:7]
    )
    found = [
        rowid
        for rowid in top_runs(store, tagged)
        for run in load_runs(store, [rowid])
        if any(sha.startswith(commit.sha) or commit.sha.startswith(sha) for commit in run.commits)
    ]
    if found or not facts:
        return found
    # It was made quietly, or has been rebased or amended since, which keeps its author's time.
    authored, committed, subject = facts
    return _committing_at(store, folder, int(authored), subject) or _committing_at(
        store, folder, int(committed), subject
    )


def _committing_at(store: Store, folder: str, second: int, subject: str) -> list[int]:
    at = second * _SECOND_MS
    running = store.column(
        "SELECT id FROM runs WHERE (at >= ?1 OR status = 'open') AND started_at < ?1 + ?2", at, _SECOND_MS
    )
    ours = find_runs(store, Selection(repo=folder), among=top_runs(store, running))
    commands = {id: list(_commands_at(run, at)) for id in ours for run in load_runs(store, [id])}
    named = [id for id in commands if any(subject in command for command in commands[id])]
    return named or [id for id in commands if commands[id]]


def _commands_at(run: AgentRun, at: int) -> Iterator[str]:
    for call in (call for each in run.family() for call in each.tool_calls):
        start, end = from_iso(call.started_at), from_iso(call.completed_at)
        if call.command and start and end and start - _SECOND_MS < at <= end:
            if re.search(COMMITTING, call.command):
                yield call.command


def writers_of(store: Store, path: str, number: int) -> list[int]:
    """The runs that wrote the line which now has this number, wherever in the file it was then."""
    file = storable(absolute(path))
    if not os.path.isfile(absolute(path)):
        raise InputError(f"{path} is not a file; without a line, --file also finds one that is gone")
    stored_form = store.config.redactor.lines(diffs.lines_of(read_text(file, _MOST_BYTES)))
    lines = list(map(as_shown, stored_form))
    if not 1 <= number <= len(lines):
        raise InputError(f"{path} has no line {number}; it has {len(lines):,}")
    name = "/" + relative_path(file, checkout(typed_path(os.path.dirname(file)))[1] or os.path.dirname(file))
    places = [place for place, line in enumerate(lines) if line == lines[number - 1]]
    return [
        run
        for run in editors_of(store, path)
        if any(
            _adds(diffs.parse(change.diff), lines, places, number - 1)
            for change in changes_of(store, run)
            if change.path.replace("\\", "/").endswith(name)
        )
    ]


def _adds(script: diffs.Script, lines: list[str], places: list[int], wanted: int) -> bool:
    """`places` are those of the lines that read like the wanted one. Their neighbours tell them apart."""
    position = 0
    for is_known, group in groupby(script, lambda item: isinstance(item, str)):
        if not is_known:
            position += sum(map(int, group))
            continue
        hunk = [item for item in map(str, group) if item[0] != "-"]
        written = [as_shown(item[1:]) for item in hunk]
        for index, item in enumerate(hunk):
            if item[0] == "+" and written[index] == lines[wanted]:
                then = position + index
                agreement, _, best = max(
                    (_agreement(written, index, lines, place), -abs(place - then), place) for place in places
                )
                if best == wanted and (agreement or len(places) == 1 or then == wanted):
                    return True
        position += len(hunk)
    return False


def _agreement(written: list[str], index: int, lines: list[str], place: int) -> int:
    before = zip(
        *(text[max(at - _NEIGHBOURS, 0) : at][::-1] for text, at in ((written, index), (lines, place))),
        strict=False,
    )
    after = zip(
        written[index + 1 : index + 1 + _NEIGHBOURS], lines[place + 1 : place + 1 + _NEIGHBOURS], strict=False
    )
    return sum(then == now for then, now in (*before, *after))
