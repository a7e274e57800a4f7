"""The commits and pull requests that a run made, out of its steps."""

import re
from collections.abc import Iterable, Iterator

from ..hosts.git import COMMITTING, OPENING_PULL_REQUEST
from ..model.run import Commit, PullRequest
lazy from ..model.saved import Json


def commits_in(steps: list[Json]) -> list[Commit]:
    stated = [Commit(step["id"], step.get("branch")) for step in steps if step["type"] == "commit"]
    printed = [Commit(*commit) for call in _calls(steps, "commits", COMMITTING) for commit in call["commits"]]
    return printed + stated


def pull_requests_in(steps: list[Json]) -> list[PullRequest]:
    urls = [call["pull_requests"][-1] for call in _calls(steps, "pull_requests", OPENING_PULL_REQUEST)]
    urls += [step["id"] for step in steps if step["type"] == "pull_request"]
    return [
        PullRequest(url, int(last) if (last := url.rpartition("/")[2][:18]).isdecimal() else None)
        for url in urls
    ]


def distinct_commits(commits: Iterable[Commit]) -> tuple[Commit, ...]:
    """A hash can be abbreviated to any length from seven."""
    distinct: dict[str, Commit] = {}
    for commit in commits:
        distinct.setdefault(commit.sha[:7], commit)
    return tuple(distinct.values())


def _calls(steps: list[Json], field: str, action: str) -> Iterator[Json]:
    """The calls whose output names such things, and whose command makes them: `cat` and `git log` do not."""
    has_begun = False
    for step in steps if any(step.get(field) for step in steps) else ():
        if step["type"] == "tool":
            command = step.get("command")
            runs_something = step.get("kind") == "execute"
            asked = command or (str(step.get("input")) if runs_something else step.get("name", ""))
            acts = re.search(action, asked) is not None
            # A slow command's output comes with a later call, which polls it and has no command of its own.
            if step.get(field) and (acts or (has_begun and runs_something and not command)):
                yield step
            has_begun = acts or (has_begun and not command)
