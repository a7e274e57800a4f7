"""The hosts take the scripted model for a real one, so what it served is a fair measure of them."""

import json

import pytest

from tests.real_hosts.scripted_model import Call

pytestmark = pytest.mark.real_host


def test_claude_runs_a_scripted_tool_and_counts_what_was_served(claude, model, project):
    result = claude.ask("make it", Call("Bash", {"command": "touch made"}), "Made.")
    assert result["result"] == "Made."
    assert (project / "made").exists()
    served = [served.usage for served in model.served if not served.side]
    assert len(set(served)) == 2
    assert result["usage"]["output_tokens"] == sum(usage.output_tokens for usage in served)


def test_codex_runs_a_scripted_tool_and_counts_what_was_served(codex, model, project):
    model.script(Call("exec", 'await tools.exec_command({cmd: "touch made"})'), "Made.")
    done = codex.run("exec", "--json", "--skip-git-repo-check", "-s", "danger-full-access", "make it")
    *_, answer, end = map(json.loads, done.stdout.splitlines())
    assert answer["item"]["text"] == "Made."
    assert (project / "made").exists()
    assert end["usage"]["output_tokens"] == sum(served.usage.output_tokens for served in model.served)
