"""The pinned Gemini CLI against a scripted model: headless, in its terminal UI, and over ACP."""

import json
import os
import signal
import subprocess
import threading
from contextlib import contextmanager

import pytest

from tests.commands import json_lines, start, turnfeed
from tests.feed.test_follow import backlog, now
from tests.real_hosts.scripted_model import Call, Reply, ScriptedModel
from tests.real_hosts.terminal import terminal
from tests.recorder.agents import Gemini
from tests.stores import configure, runs
from tests.waiting import PATIENCE, eventually
from turnfeed.hosts import host_named
from turnfeed.hosts.gemini import live
from turnfeed.hosts.protocol import GONE, UNKNOWN

pytestmark = pytest.mark.real_host


@pytest.fixture
def gemini(project, monkeypatch):
    with ScriptedModel() as model:
        agent = Gemini(model, project, monkeypatch)
        change_settings(security={"auth": {"selectedType": "gemini-api-key"}})
        yield agent


def change_settings(**settings):
    with open(os.path.expanduser("~/.gemini/settings.json"), "r+") as file:
        changed = json.dumps(json.load(file) | settings)
        file.seek(0)
        file.truncate()
        file.write(changed)


@contextmanager
def following():
    """Gives a function that waits for the next event."""
    with start("follow", "--json", "--after", now(), "--timeout", 3 * PATIENCE) as follower:
        try:
            yield lambda: json.loads(follower.stdout.readline())
        finally:
            follower.kill()


def seen(event):
    return event["event"], event["run"]["user"], event["run"]["assistant"]


def all_served(agent):
    """With the requests that are no part of the conversation."""
    return sum(served.usage.output_tokens for served in agent.model.served)


def test_headless_turns_reach_a_follower_whole(gemini, project):
    (project / "notes.txt").write_text("alpha\nbeta\n")
    edit = {"file_path": "notes.txt", "instruction": "rename", "old_string": "beta", "new_string": "gamma"}
    delegate = Call("invoke_agent", {"agent_name": "generalist", "prompt": "Count"})
    gemini.model.script(
        # The words look like an answer, and the call outlasts the quiet second.
        Reply("Done, I think.", [gemini.shell("sleep 2; exit 3")]),
        *(Call("replace", edit), delegate, Call("complete_task", {"result": {"response": "Two."}})),
        *("Renamed.", "Hello."),
    )
    with following() as next_event:
        gemini.run("-y", "-p", "Rename beta in @notes.txt")
        first = next_event()
        gemini.run("-r", "latest", "-p", "Say hello")
        second = next_event()
    assert seen(first) == ("completed", "Rename beta in @notes.txt", "Renamed.")
    assert seen(second) == ("completed", "Say hello", "Hello.")
    run = first["run"]
    assert (run["host"], run["project"], run["thread"]) == ("gemini", str(project), second["run"]["thread"])
    assert (run["usage"], second["run"]["usage"]) == (gemini.served(slice(5)), gemini.served(slice(5, None)))
    assert (run["tool_calls"][0]["status"], run["tool_calls"][0]["exit_code"]) == ("failed", 3)
    assert [child["assistant"] for child in run["subagents"]] == ["Two."]
    assert "-beta\n+gamma\n" in run["changes"][0]["diff"]


def test_a_diff_applies_to_files_with_carriage_returns(gemini, project, home):
    (home / "copy").mkdir()
    for folder in (project, home / "copy"):
        for name in ("a.txt", "b.txt"):
            (folder / name).write_bytes(b"\talpha\r\nbeta\r\n")
    edit = {"file_path": "a.txt", "instruction": "rename", "old_string": "beta", "new_string": "gamma"}
    write = {"file_path": "b.txt", "content": "\talpha\ndelta\n"}
    gemini.model.script(Call("replace", edit), Call("write_file", write), "Done.")
    gemini.run("-y", "-p", "Edit")
    patch = turnfeed("diff", runs()[0].id).stdout.encode()
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch, cwd=home / "copy", check=True)
    for name, word in (("a.txt", b"gamma"), ("b.txt", b"delta")):
        assert (
            (home / "copy" / name).read_bytes()
            == (project / name).read_bytes()
            == b"\talpha\r\n%s\r\n" % word
        )


def states():
    return [(line["thread"], line["state"]) for line in json_lines("status", "--json")]


def test_every_ending_in_the_terminal(gemini):
    with following() as next_event, terminal(gemini) as ui:
        ui.expect("Type your message")

        def ask(prompt, *replies):
            gemini.model.script(*replies)
            ui.submit(prompt)

        ask("first question", "First answer.")
        assert seen(event := next_event()) == ("completed", "first question", "First answer.")
        assert states() == [(event["run"]["thread"], "idle")]

        ask("stop me", Reply("Half of it\n", hold=threading.Event()))
        ui.expect("Half of it")
        ui.tmux("send-keys", "Escape")
        assert seen(next_event()) == ("interrupted", "stop me", "")

        ask("fail now", Reply("scripted failure", status=400))
        assert seen(event := next_event()) == ("failed", "fail now", "")
        assert "scripted failure" in event["run"]["error"]

        ask("ask for leave", Reply("May I?", [gemini.shell("touch made.txt")]))
        ui.expect("Allow once")
        assert states() == [(event["run"]["thread"], "working")]
        ui.tmux("send-keys", "Escape")
        assert seen(next_event()) == ("interrupted", "ask for leave", "May I?")

        ask("undo me", "To be undone.")
        assert seen(next_event()) == ("completed", "undo me", "To be undone.")
        ui.submit("/rewind")
        ui.expect("Stay at current position")
        ui.tmux("send-keys", "Up")
        ui.expect("● undo me")
        ui.tmux("send-keys", "Enter")
        ui.expect("Rewind conversation")
        ui.tmux("send-keys", "Enter")
        assert seen(next_event()) == ("retracted", "undo me", "To be undone.")


def test_a_killed_gemini_s_turn_is_interrupted(gemini, project, home):
    gemini.model.script(gemini.shell("touch begun; while [ -e begun ]; do sleep 0.1; done"))
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    lookout = host_named("gemini").lookout
    with subprocess.Popen([gemini.program, "-y", "-p", "Wait"], start_new_session=True, **quiet) as process:
        try:
            eventually((project / "begun").exists)
            [run] = runs()
            eventually(lambda: host_named("gemini").roster(str(home / ".gemini")).sightings())
            assert lookout(str(home / ".gemini")).presence(run.thread, "", "").state == UNKNOWN
            assert (run.status, run.tool_calls[0].status) == ("open", "pending")
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            (project / "begun").unlink(missing_ok=True)
    eventually(lambda: lookout(str(home / ".gemini")).presence(run.thread, "", "").state == GONE)
    eventually(lambda: [(run.status, run.stop_reason) for run in runs()] == [("interrupted", "host_exited")])


@pytest.mark.parametrize("lists_its_folders", [True, False])
def test_a_reviewer_does_not_review_itself(gemini, home, lists_its_folders):
    change_settings(context={"includeDirectoryTree": lists_its_folders})
    cursor = now()
    gemini.model.script("Written.", "Reviewed.", "Written again.")
    gemini.run("-p", "Write it")
    review = "TURNFEED_DISABLE=1 gemini -p Review"
    done = turnfeed("follow", "--after", cursor, "--exec", review, "--limit", 1, "--timeout", PATIENCE)
    assert "Reviewed." in done.stdout
    gemini.run("-p", "Write more")
    eventually(lambda: len(backlog("--after", cursor)) >= 2)
    assert [run.user for run in runs()] == ["Write it", "Write more"]
    assert len(list(home.glob(".gemini/tmp/project/chats/session-*"))) == 3


def test_over_acp_a_run_has_the_router_s_request_too(gemini):
    change_settings(model={"name": "auto"})
    gemini.model.script(gemini.shell("true"), "Done.")
    with following() as next_event:
        [printed] = json_lines("run", "gemini", "Do it", "--json", "--allow", "all")
        followed = next_event()["run"]
    assert [served.side for served in gemini.model.served] == [True, False, False]
    for run in (printed, followed):
        assert (run["usage"]["output_tokens"], run["usage_partial"]) == (all_served(gemini), False)
    assert [run.id for run in runs()] == [printed["id"]]


def test_over_acp_a_follower_hears_of_a_failure_once(gemini):
    gemini.model.script(Reply("scripted failure", status=400))
    with following() as next_event:
        turnfeed("run", "gemini", "Do it", status=1)
        assert seen(next_event()) == ("failed", "Do it", "")
    assert backlog("--from-start") == [("failed", "Do it")]


def test_runs_that_were_recorded_from_acp_alone_stay_one_each(gemini):
    configure("hosts = []")
    change_settings(model={"name": "auto"})
    gemini.model.script("Forgotten.")
    [forgotten] = json_lines("run", "gemini", "Forget it", "--json")
    turnfeed("forget", "--run", forgotten["id"], "--yes")
    delegate = Call("invoke_agent", {"agent_name": "generalist", "prompt": "Count"})
    gemini.model.script(delegate, Call("complete_task", {"result": {"response": "Two."}}), "Done.")
    turnfeed("run", "gemini", "Do it", "--allow", "all", "--mode", "yolo")
    gemini.model.script(gemini.shell("true"), Reply("scripted failure", status=400))
    turnfeed("run", "gemini", "Fail", "--allow", "all", status=1)

    def facts():
        return [(run.status, run.user, run.assistant, run.error, run.usage, run.run_id) for run in runs()]

    before, events = facts(), backlog("--from-start")
    configure("")
    eventually(lambda: facts() == before, lambda: (facts(), before))
    delegating, failing = runs()
    # The router is asked for the sub-agent too.
    assert [(len(run.subagents), len(run.requests)) for run in (delegating, failing)] == [(1, 4), (0, 2)]
    kept = sum(run.usage.output_tokens for run in (delegating, failing))
    assert kept == all_served(gemini) - forgotten["usage"]["output_tokens"]
    assert failing.tool_calls[0].exit_code == 0
    assert backlog("--from-start") == events


@pytest.mark.parametrize("meanwhile", ["nothing", "read", "forgotten"])
def test_a_killed_recorder_s_run_stays_one_when_its_chat_turns_up(meanwhile, gemini):
    configure("hosts = []")
    gemini.model.script(Reply("Half", hold=threading.Event()))
    with start("run", "gemini", "Do it") as recorder:
        eventually(lambda: any(served.reply.hold for served in gemini.model.served))
        eventually(lambda: json_lines("log", "--json", env={"TURNFEED_READ_ONLY": "1"}))
        recorder.kill()
    eventually(lambda: not live.OpenChats(os.path.expanduser("~/.gemini")).sightings())
    if meanwhile != "nothing":
        [run] = runs()
    if meanwhile == "forgotten":
        turnfeed("forget", "--run", run.id, "--yes")
    configure("")
    eventually(lambda: all(run.status != "open" for run in runs()))
    wanted = [] if meanwhile == "forgotten" else [("interrupted", "Do it")]
    assert [(run.status, run.user) for run in runs()] == wanted
    assert len(backlog("--from-start")) == len(wanted)


def test_gemini_is_recognised_under_another_name(gemini, home):
    (home / "gem").symlink_to(gemini.program)
    gemini.model.script(Reply("Answer", hold=(hold := threading.Event())))
    with subprocess.Popen([home / "gem", "-p", "Wait"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL):
        try:
            eventually(lambda: any(served.reply.hold for served in gemini.model.served))
            [run] = eventually(runs)
            presence = host_named("gemini").lookout(str(home / ".gemini")).presence(run.thread, "", "")
        finally:
            hold.set()
    assert (run.status, presence.state) == ("open", UNKNOWN)
