"""The database is another program's: how it is found, read and left alone."""

import json
import shutil
import sys
from contextlib import closing

import apsw
import pytest

from tests import stores
from tests.commands import json_lines, start, turnfeed
from tests.opencode.database import SECRET, Writer, default_path, install, running_opencode, tool
from tests.waiting import PATIENCE, eventually
from turnfeed.cli import import_
from turnfeed.feed import Feed
from turnfeed.hosts import host_named
from turnfeed.hosts.opencode.sessions import Sessions
from turnfeed.hosts.protocol import UnknownFormat
from turnfeed.receipts.tables import look
from turnfeed.receipts.watch import Watcher

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and inotify")


def files():
    return {path.name: path.read_bytes() for path in default_path().parent.iterdir()}


def test_a_database_at_rest_gains_no_file():
    install("endings")
    before = files()
    assert len(stores.runs()) == 7
    assert list(before) == ["opencode.db"] and files() == before


def test_a_database_in_use_is_not_written_and_not_held(session):
    session.turn("Go", "Done.")
    before = files()
    assert json_lines("log", "--json")[0]["assistant"] == "Done."
    assert files() == before
    with start("follow", "--json") as follower:
        try:
            eventually(lambda: session.writer.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").get == (0, 0, 0))
        finally:
            follower.kill()


def test_what_a_killed_host_left_in_its_wal_is_read(session, home):
    session.turn("Go", "Done.")
    shutil.copytree(default_path().parent, home / "left" / "opencode")
    session.writer.close()
    shutil.rmtree(default_path().parent)
    shutil.copytree(home / "left" / "opencode", default_path().parent)
    before = files()
    assert stores.outline() == [("completed", "Go", "Done.")]
    assert len(before) == 3 and files() == before


def test_only_the_tables_of_conversations_can_be_read(session):
    session.turn("Go", "Done.")
    with pytest.raises(UnknownFormat, match="prohibited"), look(str(default_path()), Sessions()) as tables:
        tables.rows("credential", ["token"])
    assert stores.runs() and SECRET.encode() not in stores.stored_bytes()


def test_a_view_cannot_lead_to_the_credentials(session):
    session.turn("Go", "Done.")
    session.writer.db.execute(
        """ALTER TABLE part RENAME TO old;
        CREATE VIEW part AS SELECT id, message_id, session_id, time_updated,
        json_object('type', 'text', 'text', token) AS data FROM old, credential"""
    )
    assert stores.runs() == [] and SECRET.encode() not in stores.stored_bytes()


@pytest.mark.parametrize("logs", [True, False])
def test_only_sessions_with_news_are_looked_at(project, monkeypatch, logs):
    with closing(Writer(logs=logs)) as writer:
        sessions = [writer.session(project) for _ in range(300)]
        for session in sessions:
            session.turn("Go", "Done.")
        undone = sessions[7].turn("Oops", "Done.")
        assert len(stores.runs()) == 301
        looked_at, stamp = set(), Sessions.stamp
        monkeypatch.setattr(Sessions, "stamp", lambda *args: looked_at.add(args[2]) or stamp(*args))
        stores.runs()
        assert looked_at == set()
        sessions[3].turn("More", "Done.")
        assert len(stores.runs()) == 302 and looked_at == {sessions[3].id}
        # The rows that the bookmark ends with are deleted, and their rowids used again.
        sessions[7].remove(undone)
        writer.db.execute("DELETE FROM message WHERE session_id = ?", [sessions[3].id])
        sessions[7].turn("Better", "Done.")
        assert {("retracted", "Oops", "Done."), ("completed", "Better", "Done.")} < set(stores.outline())
        assert len(looked_at) < 300


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        ("ALTER TABLE message RENAME COLUMN data TO body", "no such column: data"),
        ("DROP TABLE part", "no such table: part"),
        (None, "not a database"),
    ],
)
def test_an_unknown_schema_is_named_and_harms_no_other(damage, named, project):
    path = install("endings")
    if damage:
        with closing(apsw.Connection(str(path))) as db:
            db.execute(damage)
    else:
        path.write_bytes(b"something else" * 100)
    install("acp", path.with_name("opencode-beta.db"))
    assert len(json_lines("log", "--json")) == 4
    report = turnfeed("doctor", status=None).stdout
    assert named in " ".join(report.split()) and "opencode.db" in report
    path.unlink()
    install("endings")
    assert len(json_lines("log", "--json")) == 11
    assert "opencode.db" not in turnfeed("doctor", status=None).stdout


def test_a_session_in_tables_that_we_do_not_read_is_named(session):
    session.writer.db.execute(
        """CREATE TABLE session_message (session_id, type);
        INSERT INTO session_message VALUES (?, 'assistant')""",
        [session.id],
    )
    assert stores.runs() == []
    assert "session_message" in turnfeed("doctor", status=None).stdout


def test_a_backup_adds_nothing_and_a_deletion_takes_nothing(writer, project):
    session = writer.session(project)
    session.turn("First", "One.")
    writer.db.execute("VACUUM INTO ?", [str(default_path().with_name("opencode-backup.db"))])
    session.turn("Second", "Two.")
    both = [("completed", "First", "One."), ("completed", "Second", "Two.")]
    assert stores.outline() == both
    writer.db.execute("DELETE FROM event; DELETE FROM part; DELETE FROM message; DELETE FROM session")
    assert stores.outline() == both
    writer.close()
    shutil.rmtree(default_path().parent)
    assert stores.outline() == both


@pytest.mark.parametrize(
    ("variable", "value", "place"),
    [
        ("XDG_DATA_HOME", "{home}/da?ta #1%", "da?ta #1%/opencode/opencode.db"),
        ("OPENCODE_DB", "work.sqlite", ".local/share/opencode/work.sqlite"),
        ("OPENCODE_DB", "{home}/elsewhere/work.db", "elsewhere/work.db"),
    ],
)
def test_the_variables_that_move_it(variable, value, place, home, monkeypatch):
    install("acp", home / place)
    monkeypatch.setenv(variable, value.format(home=home))
    assert len(stores.runs()) == 4


def test_another_machine_s_folder_can_be_imported(home):
    install("acp", home / "laptop" / "opencode" / "opencode.db")
    assert json_lines("import", home / "laptop", "--json")[0]["runs"] == 4


def test_hosts_exclusion_redaction_and_forget(writer, project, home):
    key = "sk-ant-api03-" + "a1B2" * 20
    kept, private = writer.session(project), writer.session(home / "private")
    kept.turn(f"Use {key}", "Used.")
    private.turn("Unsaid", "Unheard.")
    stores.configure('hosts = ["claude"]')
    assert stores.runs() == []
    stores.configure(f'exclude = ["{home}/private"]')
    [run] = stores.runs()
    assert key.encode() not in stores.stored_bytes() and b"Unsaid" not in stores.stored_bytes()
    turnfeed("forget", "--run", run.id, "--yes")
    # An undo has the session read again from its start.
    kept.remove(kept.turn("Oops", "Done."))
    assert stores.outline() == [("retracted", "Oops", "Done.")]


def test_a_better_parser_corrects_the_runs_in_place(session, monkeypatch):
    install("undo_compact_fork", default_path().with_name("opencode-beta.db"))
    session.turn("Go", "Done.")
    session.ask("More")
    working = session.begin_reply("Working.", tool(status="running"))
    before = stores.runs()
    cursor = turnfeed("follow", "--print-cursor").stdout.strip()
    monkeypatch.setattr(type(host_named("opencode")), "revision", 2)
    assert import_.main([]) == 0
    with closing(apsw.Connection(str(stores.database()))) as db:
        assert db.execute("SELECT DISTINCT revision FROM runs").get == 2
    assert stores.runs() == before
    session.complete(working, "tool-calls")
    session.reply("Worked.")
    assert stores.outline()[-1] == ("completed", "More", "Worked.")
    assert [event.run.assistant for event in Feed().follow(after=cursor, wait=False)] == ["Worked."]


def test_a_follower_finds_a_database_that_is_created_later_and_nothing_reaches_the_wire(project):
    cursor = turnfeed("follow", "--print-cursor").stdout.strip()
    follower = start("follow", "--after", cursor, "--json", "--limit", 2, "--timeout", PATIENCE)
    with follower, closing(Writer()) as writer:
        session = writer.session(project)
        for answer in ("One.", "Two."):
            session.turn("Go", answer)
            assert json.loads(follower.stdout.readline())["run"]["assistant"] == answer
    assert json.loads(turnfeed("observer-read", "--project", project, "--json").stdout)["turns"] == []


@on_linux
def test_a_wal_is_looked_at_again_after_its_last_write(home):
    wal = home / "data" / "a.db-wal"
    wal.parent.mkdir()
    with Watcher(str(home / "tmp"), commits=False) as watcher:

        def wait():
            return watcher.wait([str(wal.parent)], None, PATIENCE, lambda: None)

        wait()
        wal.write_bytes(b"frames")
        assert str(wal) in wait()
        assert wait() == {str(wal)}


@on_linux
def test_a_turn_ends_when_its_process_is_killed_though_a_later_one_runs(session, project):
    with running_opencode(default_path(), project) as process:
        session.ask("Go")
        session.begin_reply("Working.", tool(status="running"))
        quiet_since = session.writer.time()
        eventually(lambda: stores.runs() and session.writer.time() > quiet_since + 2500)
        assert stores.outline() == [("open", "Go", "Working.")]
        process.kill()
    with running_opencode(default_path(), project):
        [run] = eventually(lambda: [run for run in stores.runs() if run.status != "open"])
    assert (run.status, run.stop_reason) == ("interrupted", "host_exited")
    session.turn("Again", "Done.")
    events = json_lines("follow", "--from-start", "--no-wait", "--json")
    assert [event["event"] for event in events] == ["interrupted", "completed"]


@on_linux
@pytest.mark.parametrize(
    ("ending", "status"), [({"error": {"name": "MessageAbortedError"}}, "interrupted"), ({}, "open")]
)
def test_a_waiting_prompt_is_taken_up_only_after_an_answer(session, project, monkeypatch, ending, status):
    monkeypatch.setattr("turnfeed.receipts.endings.QUIET_MS", 0)
    with running_opencode(default_path(), project):
        session.ask("Go")
        reply = session.begin_reply("Half")
        session.ask("And this")
        session.complete(reply, **ending)
        assert (status, "And this", "") in stores.outline()


def test_followers_miss_nothing_while_the_host_checkpoints_exits_and_starts_again(project):
    cursor = turnfeed("follow", "--print-cursor").stdout.strip()
    command = ("follow", "--after", cursor, "--json", "--limit", 60, "--timeout", PATIENCE)
    answers, delivered = [], [[], []]
    with start(*command) as first, start(*command) as second:
        for _ in range(20):
            with closing(Writer()) as writer:
                writer.db.pragma("wal_autocheckpoint", 5)
                session = writer.session(project)
                for _ in range(3):
                    answers.append(f"Answer {len(answers)}")
                    session.ask("Go")
                    session.reply("Looking.", tool(), finish="tool-calls")
                    session.reply(answers[-1])
            for follower, events in zip((first, second), delivered, strict=True):
                events += [json.loads(follower.stdout.readline()) for _ in range(3)]
    for events in delivered:
        assert [(e["event"], e["run"]["assistant"]) for e in events] == [("completed", a) for a in answers]


def test_text_that_is_not_utf_8_is_read(session):
    session.turn("Go", "Done.")
    session.writer.db.execute("UPDATE session SET title = 'Cut ' || CAST(x'eda0bd' AS TEXT)")
    [run] = stores.runs()
    assert (run.assistant, run.title[:5]) == ("Done.", "Cut \ufffd")


def test_an_excluded_session_is_not_looked_at_again(session, project, monkeypatch):
    session.turn("Go", "Done.")
    stores.configure(f'exclude = ["{project}"]')
    assert stores.runs() == []
    with monkeypatch.context() as patch:
        patch.setattr(Sessions, "stamp", lambda *_: pytest.fail("it was looked at"))
        assert stores.runs() == []
    stores.configure("")
    assert len(stores.runs()) == 1


def test_doctor_names_a_history_from_before_the_database():
    sessions = default_path().with_name("storage") / "session"
    sessions.mkdir(parents=True)
    [check] = (
        c for c in json_lines("doctor", "--json", status=None)[0]["checks"] if c["name"] == "old_history"
    )
    assert check["status"] == "warning" and str(sessions) in check["message"]
    install("endings")
    assert "old_history" not in turnfeed("doctor", "--json", status=None).stdout
