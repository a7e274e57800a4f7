"""`turnfeed run`."""

import json
import os
import pty
import signal

import pytest

from tests.commands import json_lines, start, turnfeed
from tests.recorder.processes import await_no_stray, locked_store, runs
from tests.stores import stored_bytes
from tests.waiting import PATIENCE

pytestmark = pytest.mark.usefixtures("config")


def test_the_answer_is_streamed_as_text():
    assert (
        turnfeed("run", "fake", "-", stdin="echo \x1b[2Jこんにちは".encode()).stdout == "\\x1b[2Jこんにちは\n"
    )
    assert runs()[0]["assistant"] == "\x1b[2Jこんにちは"


def test_json_prints_the_stored_run():
    assert json_lines("run", "fake", "garbage", "--json") == runs()
    assert runs()[0]["assistant"] == "Intact."


@pytest.mark.parametrize("how", ["excluded", "disabled"])
def test_json_prints_a_run_that_is_not_stored(config, project, how):
    config(f'exclude = ["{project}"]' if how == "excluded" else "")
    env = {"TURNFEED_DISABLE": "1" if how == "disabled" else ""}
    [run] = json_lines("run", "fake", "metered private words", "--json", env=env)
    assert (run["assistant"], run["usage"]["output_tokens"]) == ("private words", 9)
    assert runs() == [] and b"private words" not in stored_bytes()


def test_a_store_that_stays_locked_costs_only_the_record():
    with locked_store():
        done = turnfeed("run", "fake", "echo hi", "--json")
    assert '"assistant":"hi"' in done.stdout and "holds the store's lock" in done.stderr


@pytest.mark.parametrize(
    ("options", "answer"),
    [
        ([], "reject_once"),
        (["--allow", "read,edit"], "reject_once"),
        (["--allow", "read", "--allow", "delete"], "allow_once"),
        (["--allow", "all"], "allow_once"),
    ],
)
def test_permission_is_refused_unless_allowed(options, answer):
    done = turnfeed("run", "fake", "permit delete", *options, stdin=b"y\n")
    assert done.stdout == f"{answer}\n"
    assert ("`--allow delete` grants it" in done.stderr) == (answer == "reject_once")
    assert "\x1b" not in done.stderr


@pytest.mark.parametrize(("typed", "answer"), [(b"y\n", "allow_once"), (b"\n", "reject_once")])
def test_a_terminal_is_asked(typed, answer):
    person, terminal = pty.openpty()
    with start("run", "fake", "permit delete", stdin=terminal, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while b"[y/N]" not in shown:
            shown += os.read(person, 1000)
        os.write(person, typed)
        assert process.communicate(timeout=PATIENCE)[0] == f"{answer}\n"
    os.close(person)
    assert b"delete: rm \\x1b[2J" in shown


@pytest.mark.parametrize("layout", ["flat", "grouped"])
def test_a_mode_is_set_through_config_options(layout):
    env = {"CONFIG_OPTIONS": layout}
    assert turnfeed("run", "fake", "mode", env=env).stdout == "auto\n"
    assert turnfeed("run", "fake", "mode", "--mode", "plan", env=env).stdout == "plan\n"
    refused = turnfeed("run", "fake", "mode", "--mode", "bold", env=env, status=2)
    assert "it has auto, default, plan" in refused.stderr


def test_an_agent_that_asks_too_little_is_made_to_ask_through_config_options():
    env = {"CONFIG_OPTIONS": "flat", "AGENT_NAME": "claude-agent-acp", "TURNFEED_DISABLE": "1"}
    assert turnfeed("run", "fake", "mode", env=env).stdout == "default\n"
    assert turnfeed("run", "fake", "mode", "--allow", "all", env=env).stdout == "auto\n"


def test_the_model_is_found_by_its_category():
    [run] = json_lines("run", "fake", "metered", "--json", env={"CONFIG_OPTIONS": "flat"})
    assert run["models"] == ["gpt-4.1"] and run["cost_usd"] > 0


def test_an_agent_is_given_no_work_in_a_deleted_folder(project):
    project.rmdir()
    assert "folder has been deleted" in turnfeed("run", "fake", "echo hi", status=1).stderr


def test_an_unknown_request_is_declined():
    assert turnfeed("run", "fake", "unknown").stdout == "-32601\n"


def test_an_agent_that_dies():
    done = turnfeed("run", "fake", "die", status=1)
    assert done.stdout == "So far\n"
    assert done.stderr.startswith("last words\n") and "exited with status 7" in done.stderr
    assert [run["status"] for run in runs()] == ["failed"]
    await_no_stray()


def test_ctrl_c_ends_an_agent_that_ignores_it():
    with start("run", "fake", "hang") as process:
        assert process.stdout.readline() == "Thinking\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 130
    assert [run["status"] for run in runs()] == ["interrupted"]
    await_no_stray()


def test_a_timeout_ends_a_program_that_never_greets(config):
    config('[runtimes.mute]\ncommand = ["sleep", "600"]')
    assert "timed out after 0.2 s" in turnfeed("run", "mute", "hi", "--timeout", 0.2, status=124).stderr
    assert runs() == []


def test_a_timeout_covers_the_reading_of_opencode_s_settings(config):
    config('[runtimes.opencode]\ncommand = ["sh", "-c", "exec sleep 600"]')
    assert "timed out after 0.2 s" in turnfeed("run", "opencode", "hi", "--timeout", 0.2, status=124).stderr


def test_opencode_is_told_to_ask_about_the_other_tools_of_a_server(config, home):
    settings = {"mcp": {"db": {}}, "permission": {"db_drop": "deny", "bash": "allow"}}
    (home / "settings").write_text(json.dumps(settings))
    script = f'if [ "$1" = debug ]; then cat {home}/settings; else echo "$OPENCODE_PERMISSION" >&2; fi'
    config(f"[runtimes.opencode]\ncommand = {json.dumps(['sh', '-c', script, 'sh'])}")
    told = turnfeed("run", "opencode", "hi", "--allow", "edit,fetch", status=1).stderr.splitlines()[0]
    assert list(json.loads(told).items()) == [
        ("db_*", "ask"),
        ("db_drop *", {"*": "deny"}),
        ("bash *", {"*": "allow"}),
        ("task *", "deny"),
    ]


def test_a_timeout_cancels():
    assert turnfeed("run", "fake", "hang", "--timeout", 10, status=124).stdout == "Thinking\n"
    assert [(run["status"], run["assistant"]) for run in runs()] == [("interrupted", "Thinking")]
    await_no_stray()


def test_the_config_overrides_a_built_in_runtime(config):
    config('[runtimes.goose]\ncommand = ["sh", "-c", "echo $WORD >&2"]\nenv = {WORD = "mine"}')
    done = turnfeed("run", "goose", "hi", status=1)
    assert done.stderr.startswith("mine\n") and "is it an ACP agent?" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["fake", " "], 2, "the prompt is empty"),
        (["fake", "hi", "--allow", "write"], 2, "'write' is not one of read, edit"),
        (["fake", "hi", "--mcp", "server"], 2, "write NAME=COMMAND"),
        (["fake", "hi", "--mcp", "a='b"], 2, "does not parse"),
        (["fake", "hi", "--mcp", "a=nothing"], 2, "cannot find the program 'nothing'"),
        (["fake", "hi", "--mcp", "a=/bin/sh", "--mcp", "a=/bin/sh"], 2, "the same name"),
        (["fake", "hi", "--mode", "bold"], 2, "no mode 'bold'"),
        (["gemini", "hi"], 1, "npm install -g @google/gemini-cli"),
    ],
)
def test_bad_input(arguments, status, message):
    assert message in turnfeed("run", *arguments, status=status, env={"PATH": "/nowhere"}).stderr
