"""What commands and their output say of commits, pull requests and checkouts, whatever the host."""

import re

from ..model.saved import Saved
lazy from ..model.saved import Json

_GIT = r"""\bgit(?:\.exe)?(?:\s+(?:-[Cc]\s+(?:"[^"]*"|'[^']*'|[^\s"'])+|--[\w-]+(?:=\S+)?)){0,8}\s+"""
COMMITTING = _GIT + r"(?:commit|cherry-pick|revert|merge|rebase|am)(?![\w-])"
OPENING_PULL_REQUEST = r"\b(?:gh\s+pr|glab\s+mr)\s+(?:create|new)\b|create_(?:pull|merge)_request"
# It stands at a line's start, which in the output of a script may be within a JSON string. A pattern that
# begins with the bracket, and looks behind it, is searched for twenty times as fast.
_COMMIT = (
    r"""\[(?:(?<![^\n"]\[)|(?<=\\n\[))"""
    r"(detached HEAD|[^\s\[\]]+) (?:\(root-commit\) )?([0-9a-f]{7,64})\] "
)
_PULL_REQUEST = r"https://[\w.:-]+(?:/[\w.-]+){2,8}?/(?:pull|merge_requests)/\d+"
_SWITCHED = r"(?m)^(?:Switched to (?:a new |and reset )?branch|Already on) '(\S+)'\r?$"
_SWITCHING = r"""(?:^|[;&|(\n])[ \t]*git\s+(?:checkout|switch)(?![\w-])([^;&|)\n]*)"""
_SILENCED = r"\s(?:-q[bBcC]?|--quiet)(?!\S)|>"
_ELSEWHERE = r"""\b(?:cd|pushd)\s+["']?([/~$][^\s;&"']*|\.\.)"""
_MOST_FOUND = 100
_MOST_AWAITED = 16


def reported_in(output: str) -> Json:
    """The commits and pull requests that an output names. Only its command can tell whether it made them."""
    found: Json = {}
    if "] " in output and (commits := re.findall(_COMMIT, output)[:_MOST_FOUND]):
        found["commits"] = [[sha, None if " " in branch else branch] for branch, sha in commits]
    if "/pull/" in output or "/merge_requests/" in output:
        # The new one is printed last. Of one that exists already, gh prints the address in its refusal.
        urls = [] if "already exists" in output else re.findall(_PULL_REQUEST, output)
        found |= {"pull_requests": list(dict.fromkeys(urls))[-_MOST_FOUND:]} if urls else {}
    return found


def switches_branch(command: str, folder: str) -> bool:
    """Whether a command may check out another branch in this folder, and not in some other repository."""
    if not (("checkout" in command or "switch" in command) and re.search(_SWITCHING, command)):
        return False
    return all(f"{place}/".startswith(f"{folder}/") for place in re.findall(_ELSEWHERE, command))


def branch_after(command: str, output: str, *, succeeded: bool) -> str | None:
    """The branch that such a command checked out. With --quiet only the command line tells."""
    if switched := re.findall(_SWITCHED, output):
        return str(switched[-1])
    # What follows `<<` may be a text that only mentions a checkout.
    for arguments in re.findall(_SWITCHING, command.partition("<<")[0])[-1:] if succeeded else ():
        words = arguments.split() if re.search(_SILENCED, arguments) else []
        created = [name for flag, name in zip(words, words[1:], strict=False) if _creates(flag)]
        named = created or [word for word in words if word[0] != "-"]
        # `git checkout NAME` also restores a file of that name, or detaches at a commit.
        is_branch = created or ("--detach" not in words and "git switch" in command)
        if is_branch and named and re.fullmatch(r"[\w./+@-]+", name := named[0].strip("\"'")):
            return str(name)
    return None


def _creates(flag: str) -> bool:
    return flag in ("--create", "--orphan") or re.fullmatch("-q?[bBcC]", flag) is not None


class Checkouts(Saved):
    """For a parser that gets a command and its result in different records."""

    SAVED = ("awaited",)

    def __init__(self) -> None:
        # By call: the branch that its command line names, if any.
        self.awaited: dict[str, str | None] = {}

    def expect(self, call: str, command: str, folder: str) -> None:
        if switches_branch(command, folder):
            latest = list(self.awaited.items())[-_MOST_AWAITED:]
            self.awaited = dict(latest) | {call: branch_after(command, "", succeeded=True)}

    def branch_after(self, result: Json) -> str | None:
        """`result` is the step that ends a call."""
        if result["id"] not in self.awaited or result.get("status") not in ("completed", "failed"):
            return None
        named = self.awaited.pop(result["id"])
        printed = branch_after("", result.get("output", ""), succeeded=False)
        return printed or (named if result["status"] == "completed" else None)
