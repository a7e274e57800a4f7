import json
import subprocess

import pytest

from tests.commands import turnfeed
from tests.install.files import append_stop_hook, doctor, load, write
from tests.real_hosts.hosts import BLOCK_ONCE, DUMMY_KEY, OLD_CLAUDE_VERSION, PATIENCE, Claude
from tests.real_hosts.observer import pairs, read, wakes
from tests.real_hosts.scripted_model import Call, Reply
from tests.real_hosts.terminal import terminal
from tests.waiting import eventually
from turnfeed.model.text import digest

pytestmark = pytest.mark.real_host


@pytest.fixture
def claude(claude):
    turnfeed("install")
    return claude


def test_a_printed_turn_wakes_a_wait_and_is_read_exactly(claude, project):
    empty = read(project)
    with wakes(project, empty):
        result = claude.ask(
            "Say it in 日本語", Reply("Looking.", [Call("Bash", {"command": "ls"})]), "はい 🎌"
        )
    page = read(project, empty)
    assert (page["status"], page["host"]) == ("delta", "claude")
    assert pairs(page) == [("Say it in 日本語", "はい 🎌")]
    assert page["turns"][0]["origin_sha256"] == digest(result["session_id"])
    assert {check["status"] for check in doctor("--host", "claude").values()} == {"ok"}


def test_each_turn_of_an_open_conversation_arrives_while_it_stays_open(claude, model, project):
    arguments = ["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
    page = read(project)
    with subprocess.Popen(
        [claude.program, *arguments], cwd=project, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True
    ) as host:
        try:
            for turn in [("one", "First."), ("two", "Second."), ("three", "Third.")]:
                model.script(turn[1])
                message = {"type": "user", "message": {"role": "user", "content": turn[0]}}
                with wakes(project, page):
                    print(json.dumps(message), file=host.stdin, flush=True)
                page = read(project, page)
                assert pairs(page) == [turn]
                assert host.poll() is None
            host.communicate(timeout=PATIENCE)
        finally:
            host.kill()
    assert pairs(read(project, page)) == []


def test_the_terminal_loses_no_turn_to_the_flush_race(claude, model, project, home):
    first_run_answers = {
        "hasCompletedOnboarding": True,
        "projects": {str(project): {"hasTrustDialogAccepted": True}},
        "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]]},
    }
    write(home / ".claude.json", first_run_answers)
    # The same answer each time: an older copy of it must not pass the barrier.
    turns = [(f"question number {n}", "The same answer.") for n in range(6)]
    page = read(project)
    with terminal(claude) as ui:
        ui.expect("❯")
        for prompt, answer in turns:
            model.script(answer)
            with wakes(project, page):
                ui.submit(prompt)
            page = read(project, page)
            assert pairs(page) == [(prompt, answer)]
        ui.submit("/exit")
        eventually(lambda: not ui.is_open())
    assert pairs(read(project)) == turns
    assert doctor("--host", "claude")["store.failures"]["status"] == "ok"


def test_a_stop_that_another_hook_blocks_gives_one_turn_with_the_last_answer(claude, project):
    append_stop_hook(claude.settings, BLOCK_ONCE)
    meanwhile = []

    def second_answer(_):
        meanwhile.append(pairs(read(project, env={})))
        return "Really done."

    claude.ask("work", "Done?", second_answer)
    assert meanwhile == [[]]
    assert pairs(read(project)) == [("work", "Really done.")]


def test_a_stop_that_another_hook_fails_is_complete(claude, project):
    append_stop_hook(claude.settings, "exit 1")
    claude.ask("work", "Done.")
    assert pairs(read(project)) == [("work", "Done.")]


def test_the_same_words_twice_are_two_turns(claude, project):
    thread = claude.ask("again", "Yes.")["session_id"]
    claude.ask("again", "Yes.", args=["--resume", thread])
    page = read(project)
    assert pairs(page) == [("again", "Yes.")] * 2
    assert len({turn["source_sha256"] for turn in page["turns"]}) == 2


def test_a_turn_stays_with_its_project_after_cd(claude, project):
    (project / "below").mkdir()
    append_stop_hook(claude.settings, f"cat > {project}/payload.json")
    claude.ask("go down", Call("Bash", {"command": "cd below"}), "There.")
    assert load(project / "payload.json")["cwd"] == str(project / "below")
    assert pairs(read(project)) == [("go down", "There.")]
    assert pairs(read(project / "below")) == []


def test_a_turn_that_ends_in_an_api_error_is_not_on_the_feed(claude, project):
    resume = ["--resume", claude.ask("before", "Fine.")["session_id"]]
    assert claude.ask("fails", Reply("scripted failure", status=400), args=resume, status=1)["is_error"]
    assert pairs(read(project)) == [("before", "Fine.")]
    claude.ask("after", "Fine again.", args=resume)
    assert pairs(read(project)) == [("before", "Fine."), ("after", "Fine again.")]


def test_a_claude_that_writes_no_closing_record_is_captured(model, project, monkeypatch):
    claude = Claude(model, project, monkeypatch, OLD_CLAUDE_VERSION)
    turnfeed("install")
    with wakes(project, read(project)):
        thread = claude.ask("one", "First.")["session_id"]
    claude.ask("two", "Second.", args=["--resume", thread])
    assert pairs(read(project)) == [("one", "First."), ("two", "Second.")]


def test_turns_from_before_the_install_are_backfilled_and_none_follow_the_uninstall(claude, project):
    turnfeed("uninstall")
    thread = claude.ask("early", "Unseen.")["session_id"]
    assert pairs(read(project, env={})) == []
    turnfeed("install")
    claude.ask("late", "Seen.", args=["--resume", thread])
    turnfeed("uninstall")
    claude.ask("another thread", "Unseen.")
    assert pairs(read(project, env={})) == [("early", "Unseen."), ("late", "Seen.")]


def test_a_hidden_thread_is_not_captured(claude, project):
    claude.ask("supervise", "Watching.", env={"TURNFEED_DISABLE": "1"})
    assert pairs(read(project, env={})) == []
    claude.ask("work", "Working.")
    assert pairs(read(project)) == [("work", "Working.")]


def test_project_scope_and_another_config_folder_work(claude, project, home, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "elsewhere"))
    turnfeed("install", "--scope", "project", cwd=project)
    claude.ask("here", "Captured.")
    assert pairs(read(project)) == [("here", "Captured.")]


def test_a_repositorys_hooks_reach_a_claude_and_a_doctor_started_below_it(claude, project):
    turnfeed("uninstall")
    subprocess.run(["git", "init", "-q", project], check=True)
    turnfeed("install", "--scope", "project", cwd=project)
    claude.project = project / "below"
    claude.project.mkdir()
    claude.ask("down here", "Captured.")
    assert pairs(read(project)) == [("down here", "Captured.")]
    assert doctor("--host", "claude", cwd=claude.project)["claude.installed"]["status"] == "ok"


def test_settings_with_a_bom_and_crlf_still_load(claude, project):
    write(claude.settings, '\ufeff{\r\n\t"env": {}\r\n}\r\n')
    turnfeed("install")
    claude.ask("saved by Notepad", "Captured.")
    assert pairs(read(project)) == [("saved by Notepad", "Captured.")]
