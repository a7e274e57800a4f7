import json
from compression import zstd

from tests.hosts import Codex
from tests.stores import outline, runs
from tests.wire import cursor, pairs, read, served


def test_a_turn_is_visible_only_after_task_complete(project):
    codex = Codex(project)
    codex.ask("one")
    codex.answer("1")
    codex.stop()
    assert served(project) == []
    codex.event("task_complete")
    assert served(project) == [("one", "1")]


def test_reverts_chain(project):
    first = Codex(project)
    first.turn("one", "1")
    two = first.turn("two", "2")
    second = first.revert(two)
    second.turn("two b", "2b")
    third = second.revert(second.turn("three", "3"))
    third.turn("three b", "3b")
    third.stop()
    assert served(project) == [("one", "1"), ("two b", "2b"), ("three b", "3b")]
    third.revert(two)
    assert served(project) == [("one", "1")]
    assert sum(run.usage.output_tokens for run in runs()) == 5 * 7


def test_a_rollback_inside_an_old_file(project):
    codex = Codex(project, legacy=True)
    for number in "123":
        codex.turn(number, "ok")
    codex.event("thread_rolled_back", num_turns=2)
    codex.turn("4", "ok")
    assert served(project) == [("1", "ok"), ("4", "ok")]


def test_archiving_compressing_and_deleting_leave_cursors_good(home, project):
    codex = Codex(project)
    codex.turn("one", "1")
    after = cursor(project)
    codex.turn("two", "2")
    (archive := home / ".codex/archived_sessions").mkdir()
    packed = archive / f"{codex.path.name}.zst"
    packed.write_bytes(zstd.compress(codex.path.read_bytes()))
    codex.path.unlink()
    assert pairs(read(project, after)) == [("two", "2")]
    codex.append(zstd.decompress(packed.read_bytes()))
    packed.unlink()
    codex.turn("three", "3")
    assert pairs(read(project, after)) == [("two", "2"), ("three", "3")]
    codex.path.unlink()
    assert pairs(read(project, after)) == [("two", "2"), ("three", "3")]


def test_a_side_chat_is_a_run_but_not_on_the_wire(project):
    Codex(project).turn("main", "1")
    side = Codex(project, thread_source="tui_side_chat", attached_thread=True)
    side.turn("aside", "2")
    side.stop()
    assert served(project) == [("main", "1")]
    assert [run.trigger for run in runs()] == ["user", "side_chat"]


def test_before_usage_records_a_token_count_counts_when_its_total_advances(project):
    codex = Codex(project, legacy=True)
    codex.ask("one")
    for total in (110, 110, 220):
        last = {"input_tokens": 100, "cached_input_tokens": 30, "output_tokens": 10}
        codex.event(
            "token_count", info={"total_token_usage": {"total_tokens": total}, "last_token_usage": last}
        )
    codex.event("token_count", info=None)
    codex.event("task_complete", last_agent_message="1")
    assert runs()[0].usage == (140, 60, 0, 20, 0)


def write_minimal(codex, *turns):
    """As Observer's tests do: no ids, the prompt before the start, and the file rewritten whole."""
    rows = [{"type": "session_meta", "payload": {"id": codex.id, "cwd": str(codex.project)}}]
    for user, assistant in turns:
        events = [
            ("user_message", user),
            ("task_started", None),
            ("agent_message", assistant),
            ("task_complete", None),
        ]
        rows += [
            {"type": "event_msg", "payload": {"type": kind, "message": text}}
            for kind, text in events[: 4 if assistant else 2]
        ]
    codex.path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def test_observers_minimal_rollout(project):
    codex = Codex(project)
    write_minimal(codex, ("same", "same"))
    after = cursor(project)
    write_minimal(codex, ("same", "same"), ("crashed", None), ("same", "same"))
    assert pairs(read(project, after)) == [("same", "same")]
    assert [status for status, _, _ in outline()] == ["completed", "interrupted", "completed"]


def test_a_rewritten_turn_is_another_turn(project):
    codex = Codex(project)
    write_minimal(codex, ("one", "1"), ("two", "2"))
    before = read(project)
    write_minimal(codex, ("one", "1"), ("two", "other"))
    assert read(project, before["throughCursor"])["status"] == "resync_required"
    after = read(project)
    assert pairs(after) == [("one", "1"), ("two", "other")]
    assert after["turns"][1]["source_sha256"] != before["turns"][1]["source_sha256"]
