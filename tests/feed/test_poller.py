"""What stands in for inotify on other systems."""

import os

import pytest

from turnfeed.receipts import poller
from turnfeed.receipts.poller import Poller


@pytest.fixture
def files(project):
    """A thousand, the oldest first."""
    paths = [project / f"{number}.jsonl" for number in range(1000)]
    for number, path in enumerate(paths):
        path.touch()
        os.utime(path, (number + 1, number + 1))
    os.utime(project, (2000, 2000))
    return paths


def watching(project, files=None):
    watcher = Poller([])
    assert watcher.watch([str(project)], files) and not watcher.watch([str(project)], files)
    return watcher


@pytest.mark.parametrize("are_named", [False, True])
def test_an_old_file_is_found_within_a_round_and_then_at_once(project, files, are_named):
    watcher, old = watching(project, set(map(str, files)) if are_named else None), files[3]
    files[-1].write_text("new")
    assert watcher.changes() == {str(files[-1])}
    old.write_text("resumed")
    assert [changed for _ in range(41) if (changed := watcher.changes())] == [{str(old)}]
    old.write_text("resumed, and ended")
    assert watcher.changes() == {str(old)}


def test_a_new_file_asks_for_a_look_at_everything_and_is_then_watched(project, files):
    watcher, new = watching(project), project / "new.jsonl"
    new.touch()
    assert watcher.changes() is None
    new.write_text("more")
    assert watcher.changes() == {str(new)}


def test_a_folder_that_does_not_exist_yet(project):
    watcher = watching(project / "later")
    assert watcher.changes() == set()
    (project / "later").mkdir()
    assert watcher.changes() is None


def test_a_look_stamps_few_of_many_files(project, files, monkeypatch):
    watcher, stamped, stamp = watching(project), [], poller.path_stamp
    monkeypatch.setattr(poller, "path_stamp", lambda path: stamped.append(path) or stamp(path))
    assert watcher.changes() == set()
    assert 0 < len(stamped) < 60
