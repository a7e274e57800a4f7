"""Any series of edits folds into a patch that git takes."""

import random

import pytest

from tests.repositories import commit_files, contents, git
from turnfeed.hosts.edits import edit_from_diff, edit_from_texts
from turnfeed.model import diffs
from turnfeed.runs.changes import fold

LINES = [
    "a\n",
    "}\n",
    "\n",
    "\tb\r\n",
    "-- c\n",
    "++ d\n",
    "@@ -1 +1 @@\n",
    "é\x0c\u2028\n",
    "x\ry\n",
    "\\ e\n",
]
NAMES = ["plain", "with space", 'odd"\t\\name', "日本語"]


def altered(chance, text):
    lines = diffs.lines_of(text or "")
    for _ in range(chance.randint(1, 3)):
        start = chance.randint(0, len(lines))
        new = [chance.choice([*LINES, f"{chance.random()}\n"]) for _ in range(chance.choice([0, 1, 2, 30]))]
        lines[start : start + chance.randint(0, 3)] = new
    return "".join(lines).removesuffix("\n" * (chance.random() < 0.2))


@pytest.mark.parametrize("seed", range(5))
def test_random_edits_rebuild_the_files(seed, project):
    chance = random.Random(seed)
    files = {
        f"{name}{n}": altered(chance, "".join(chance.choices(LINES, k=40)))
        for n in range(8)
        for name in NAMES
    }
    commit_files(project, {name: text.encode() for name, text in files.items()})
    names, edits = [*files, "new", "newer"], []
    for number in range(200):
        name = chance.choice(names)
        path, before = str(project / name), files.pop(name, None)
        after = None if before is not None and chance.random() < 0.1 else altered(chance, before)
        edit = edit_from_texts("call", path, before, after, 0)
        if edit["kind"] == "update" and chance.random() < 0.1:
            names.append(name := f"moved {number}")
            edit = edit_from_diff("call", str(project / name), edit["diff"], 0, old_path=path)
        edits.append(edit)
        files |= {} if after is None else {name: after}
    changes = fold(edits, str(project))
    git(project, "apply", "--whitespace=nowarn", input="".join(change.diff for change in changes).encode())
    assert contents(project) == {name: text.encode() for name, text in files.items()}
    assert all(change.exact and change.diff.count("\ndiff --git") == 0 for change in changes)


def versions(*texts):
    return [edit_from_texts("call", "/p/f", *pair, 0) for pair in zip(texts, texts[1:], strict=False)]


@pytest.mark.parametrize("texts", [("a\nb\n", "a\nc\n", "a\nb\n"), (None, "a\n", None), ("a\n", None, "a\n")])
def test_what_is_put_back_is_no_change(texts):
    assert fold(versions(*texts), "/p") == ()


def test_edits_with_an_unrecorded_one_between_stay_apart_and_are_not_exact():
    [change] = fold(versions("a\n", "b\n") + versions("B\n", "c\n"), "/p")
    assert (change.added, change.removed, change.exact, change.diff.count("diff --git")) == (2, 2, False, 2)


def test_a_long_file_with_every_other_line_changed_has_the_least_diff():
    old = [f"{n}\n" for n in range(20_000)]
    script = diffs.compare(old, [line if n % 2 else f"new {line}" for n, line in enumerate(old)])
    assert len(diffs.signed(script, "+")) == len(diffs.signed(script, "-")) == 10_000
