"""Shapes that users' files really have. Each folder holds old files, and the runs that they must give."""

import json
import random
import shutil

import pytest

from tests.capture.test_samples import SAMPLES
from tests.commands import json_lines
from tests.stores import runs

CASES = sorted(path for path in (SAMPLES / "cases").iterdir() if path.is_dir())
each_case = pytest.mark.parametrize("case", CASES, ids=lambda path: path.name)


def files_of(case, home):
    """Where each file goes in `home`, and its bytes."""
    found = {}
    for path in sorted(case.glob("*/**/*.jsonl")):
        target = home / f".{path.relative_to(case)}"
        target.parent.mkdir(parents=True, exist_ok=True)
        found[target] = path.read_bytes()
    return found


def lay_out_case(case, home):
    for path, data in files_of(case, home).items():
        path.write_bytes(data)


def check_case(case):
    expected = json.loads((case / "expected.json").read_text())
    found = json_lines("export")
    for run in found:
        calls = run["tool_calls"]
        run |= run["usage"] or {}
        run["tool_calls"], run["tool_statuses"] = [c["name"] for c in calls], [c["status"] for c in calls]
        run["paths"] = [path for call in calls for path in call["paths"]]
    assert len(found) == len(expected["runs"]), [(run["status"], run["user"]) for run in found]
    for run, wanted in zip(found, expected["runs"], strict=True):
        assert {key: run[key] for key in wanted} == wanted
    totals = json_lines("usage", "--json")[0]["totals"]
    assert {key: totals[key] for key in expected.get("totals", ())} == pytest.approx(
        expected.get("totals", {})
    )


@each_case
def test_whole(case, home):
    lay_out_case(case, home)
    check_case(case)


@each_case
def test_while_it_is_being_copied(case, home):
    """Every line's end then looks like that of a file that has long been silent."""
    chance = random.Random(case.name)
    for path, data in files_of(case, home).items():
        for line in data.splitlines(keepends=True):
            # An objection after a whole answer does make a continuation, so that case is cut only in
            # mid-line.
            cuts = (0, chance.randrange(1, len(line)), len(line))
            for start, end in zip(cuts, cuts[1:], strict=False):
                with path.open("ab") as file:
                    file.write(line[start:end])
                if end < len(line) or case.name != "claude-stop-block-cap":
                    runs()
    check_case(case)


@each_case
def test_a_backup_and_a_sync_conflict_add_nothing(case, home):
    lay_out_case(case, home)
    for path in files_of(case, home):
        shutil.copy(path, path.with_name(f"{path.stem}.sync-conflict-20260102-101010-ABCDEFG.jsonl"))
        shutil.copy(path, path.with_name(f"{path.stem}_1.jsonl"))
    check_case(case)
