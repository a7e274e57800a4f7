"""Matches each tool call with its result, for what neither row says alone."""

import re
from functools import cached_property

from ...model.saved import Saved
from ..fields import absolute_path, label, mapping, string
from ..git import Checkouts
from .tools import SHELLS
lazy from ...model.draft import Draft
lazy from ...model.saved import Json
lazy from ..parser import Held
lazy from .edits import recorded_edits
lazy from .seen_files import SeenFiles

_REMEMBERED = 64
_EXIT_CODE = r"(?:Error: )?Exit code (-?\d{1,12})\b"
# The command goes on, or Claude has taken an exit code other than 0 for a success, as with grep.
_WITHOUT_EXIT_CODE = ("backgroundTaskId", "interrupted", "returnCodeInterpretation")
_WITH_EDITS = ("structuredPatch", "bashEditDiff", "updated_file")
_IN_BACKGROUND = r"Command (?:running in|was manually|did not complete .{0,80}) ?.{0,20}background"


class Calls(Saved):
    SAVED = ("shells", "starts", "checkouts")

    def __init__(self, held: dict[str, Held]) -> None:
        # Of the calls whose result is still to come: which run a command, and when each was let run.
        self.shells: list[str] = []
        self.starts: dict[str, int] = {}
        self.checkouts = Checkouts()
        self._held = held

    @cached_property
    def seen_files(self) -> SeenFiles:
        return SeenFiles(self._held)

    def called(self, block: Json, row: Json, at: int | None, *, is_side: bool) -> None:
        id, name, arguments = label(block.get("id")), label(block.get("name")), mapping(block.get("input"))
        if name in SHELLS:
            self.shells = [*self.shells[-_REMEMBERED:], id]
            self.checkouts.expect(id, string(arguments.get("command")), absolute_path(row.get("cwd")) or "")
        elif is_side:
            self.seen_files.called(id, name, arguments, at)

    def started(self, row: Json, at: int | None) -> None:
        """A `call-started` row, which comes after any wait for permission."""
        if at:
            self.starts = dict(list(self.starts.items())[-_REMEMBERED:]) | {label(row.get("toolUseId")): at}

    def finish(self, run: Draft, step: Json, row: Json, at: int | None, *, is_side: bool) -> None:
        """Give the run the step that ends a call, and what the call did."""
        id, result = step["id"], mapping(row.get("toolUseResult"))
        if id in self.starts:
            step["started_at"] = self.starts.pop(id)
        if id in self.shells:
            self.shells.remove(id)
            step["exit_code"] = _exit_code(step, result)
            run.branch = self.checkouts.branch_after(step) or run.branch
        rebuilt = self.seen_files.edits(step, at) if is_side else []
        run.steps += [step, *(_recorded_edits(id, result, at) or rebuilt)]
        if "gitOperation" in result:
            run.steps += _git_steps(mapping(result["gitOperation"]))


def _recorded_edits(call: str, result: Json, at: int | None) -> list[Json]:
    if result.keys().isdisjoint(_WITH_EDITS):
        return []
    return recorded_edits(call, result, at)


def _exit_code(step: Json, result: Json) -> int | None:
    if step["status"] == "failed":
        return int(code[1]) if (code := re.match(_EXIT_CODE, step["output"])) else None
    goes_on = step["output"].startswith("Command ") and re.match(_IN_BACKGROUND, step["output"])
    return None if goes_on or any(map(result.get, _WITHOUT_EXIT_CODE)) else 0


def _git_steps(operation: Json) -> list[Json]:
    commit, request = mapping(operation.get("commit")), mapping(operation.get("pr"))
    steps: list[Json] = []
    if re.fullmatch("[0-9a-f]{7,64}", label(commit.get("sha"))):
        steps.append({"type": "commit", "id": commit["sha"], "branch": label(commit.get("branch")) or None})
    if request.get("action") == "created" and label(request.get("url")):
        steps.append({"type": "pull_request", "id": request["url"]})
    return steps
