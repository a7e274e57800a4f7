import json
import os
import time
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from tests.commands import json_lines, turnfeed
from tests.install.files import TURN, doctor, failed, stop_payload, write
from turnfeed.receipts.activity import log_failure, note_hook_ran
from turnfeed.receipts.paths import DATABASE, config_file, store_home


@pytest.fixture(autouse=True)
def installed():
    turnfeed("install")


@pytest.fixture
def database(project):
    turnfeed("process-turn", stdin=stop_payload(project))
    return Path(store_home(), DATABASE)


def test_a_store_in_use_is_intact_and_private(database):
    checks = doctor()
    assert {check["status"] for name, check in checks.items() if name.startswith("store.")} == {"ok"}
    assert checks["store.integrity"]["message"].endswith("runs: 1")


def test_loose_permissions_are_named_and_repaired(database):
    database.chmod(0o644)
    assert str(database) in doctor()["store.permissions"]["message"]
    assert doctor("--repair")["store.permissions"]["status"] == "ok"
    assert database.stat().st_mode & 0o077 == 0


def test_a_damaged_database_is_broken_until_repair_rebuilds_it(database, project):
    for sidecar in database.parent.glob(f"{DATABASE}-*"):
        sidecar.unlink()
    database.write_bytes(b"not a database" * 500)
    assert "--repair" in doctor(status=1)["store.integrity"]["fix"]
    set_aside = doctor("--repair")["store.repair"]["message"].rpartition(" ")[2]
    assert Path(set_aside).exists()
    [page] = json_lines("observer-read", "--project", project, "--json")
    assert [(turn["user"], turn["assistant"]) for turn in page["turns"]] == [TURN]


def test_a_newer_store_asks_for_an_upgrade(database):
    with closing(apsw.Connection(str(database))) as connection:
        connection.execute("PRAGMA user_version = 9999")
    assert doctor(status=1)["store.integrity"]["fix"] == "upgrade turnfeed"


def test_a_file_in_place_of_the_store_is_broken(home):
    file = write(home / "file", "")
    assert "store.integrity" in failed(doctor(status=1, env={"TURNFEED_HOME": str(file)}))


def test_a_mistake_in_the_config_is_named_by_its_key():
    write(Path(config_file()), 'history_limit = "many"')
    assert "history_limit" in doctor(status=1)["store.config"]["message"]


def test_skipped_lines_are_counted_by_file(project):
    payload = stop_payload(project)
    transcript = Path(payload["transcript_path"])
    first, second = transcript.read_text().splitlines()
    transcript.write_text(f'{first}\n{{"type": "assi\n{second}\n')
    turnfeed("process-turn", stdin=payload)
    assert f"{transcript} (1)" in doctor()["store.skipped_lines"]["message"]


def test_a_stop_that_yields_no_turn_is_never_silent(project):
    payload = stop_payload(project)
    Path(payload["transcript_path"]).write_text('{"type": "a-new-format"}\n')
    turnfeed("process-turn", stdin=payload, status=None)
    check = doctor(status=1)["store.failures"]
    assert "HOOK_NO_TURN" in check["message"] and "upgrade" in check["fix"]


def test_a_failure_is_broken_until_the_hook_runs_again():
    for cause in ("an older cause", "the disk is full"):
        log_failure(store_home(), "codex", "HOOK_CODEX_FAILED", cause)
    message = doctor(status=1)["store.failures"]["message"]
    assert "2 x HOOK_CODEX_FAILED" in message and message.endswith("the disk is full")
    note_hook_ran(store_home(), "codex")
    os.utime(Path(store_home(), "codex.ran"), (0, time.time() + 1))
    assert doctor()["store.failures"]["status"] == "warning"


def test_old_and_garbled_failures_are_passed_over():
    old = {"at": 1000, "host": "claude", "code": "HOOK_NO_TURN", "message": ""}
    write(Path(store_home(), "failures.jsonl"), f'{json.dumps(old)}\n{{"code": 1, "at": []}}\n{{"co')
    assert doctor()["store.failures"]["status"] == "ok"
