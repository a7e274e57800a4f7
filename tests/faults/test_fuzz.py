"""Mangled records and cursors never crash anything, and never harm the turns after them."""

import base64
import json
import random

import pytest

from tests.capture.test_samples import CLAUDE, CODEX, host_files
from tests.faults.checks import size
from tests.hosts import Claude, Codex
from tests.stores import runs
from tests.wire import schema
from turnfeed.feed import CursorError, Feed, InputError
from turnfeed.model.text import json_line

ODD = [
    None,
    True,
    0,
    -1,
    2**70,
    1.5,
    float("inf"),
    "",
    " ",
    "\udcb2\0",
    "x" * 5000,
    [],
    [[]],
    [None],
    {},
    {"type": {}},
]


def mangle(value, chance, rate, pool):
    """Replaces a few values, at any depth, with odd ones or with others from the same file."""
    if chance.random() < rate:
        return chance.choice(ODD if chance.random() < 0.6 or not pool else pool)
    if isinstance(value, dict):
        return {
            key: mangle(item, chance, rate, pool) for key, item in value.items() if chance.random() > rate / 2
        }
    if isinstance(value, list):
        return [mangle(item, chance, rate, pool) for item in value]
    pool.append(value)
    return value


@pytest.mark.parametrize("seed", range(size(40, 3000)))
def test_mangled_samples(seed, home, project):
    chance = random.Random(seed)
    sample = chance.choice(CLAUDE * 2 + CODEX)
    for path, data in host_files(sample, home).items():
        rows, pool = [json.loads(line) for line in data.splitlines()], []
        for _ in range(chance.randrange(8)):
            rows.insert(chance.randrange(1, len(rows)), chance.choice(rows))
            rows.pop(chance.randrange(1, len(rows)))
        rate = chance.choice([0, 0.01, 0.05, 0.2])
        for number, row in enumerate(rows):
            with open(str(path).removesuffix(".zst"), "a") as file:
                file.write(json.dumps(mangle(row, chance, rate if number else 0, pool)) + "\n")
            if chance.random() < 0.05:
                runs()
    later = Claude(project) if sample in CLAUDE else Codex(project)
    later.turn("unharmed", "yes")
    found = runs()
    assert ("unharmed", "yes") in [(run.user, run.assistant) for run in found]
    for run in found:
        json.loads(json_line(run.to_json()).encode(), parse_constant=pytest.fail)
    schema("observer-read").validate(Feed(project).read().to_json())


def test_mangled_cursors(project):
    chance, feed = random.Random(3), Feed(project)
    Codex(project).turn("one", "1")
    good, place = feed.read().through_cursor, feed.follow_cursor()
    fields = json.loads(base64.urlsafe_b64decode(good[5:] + "=="))

    def edited(text):
        at = chance.randrange(len(text))
        return text[:at] + chance.choice(["", ".", "A", "é", "\udcff", "\0", "9" * 30, "٣"]) + text[at + 1 :]

    for _ in range(size(300, 30_000)):
        packed = json.dumps(mangle(fields, chance, 0.2, []), separators=(",", ":")).encode()
        for bad in {edited(good), "tlc1." + base64.urlsafe_b64encode(packed).decode().rstrip("=")} - {good}:
            assert feed.read(bad).status == "resync_required"
        with pytest.raises(InputError):
            feed.read(good, through=good, page_token=edited("tlp1.1." + "a" * 64))
        try:
            assert list(feed.follow(edited(place), wait=False)) == []
        except CursorError:
            continue
