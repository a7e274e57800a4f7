"""A supervisor's own agents stay out of the store, whatever becomes of their turns and their hooks."""

import shlex

import pytest

from tests.commands import turnfeed
from tests.real_hosts.scripted_model import Reply
from tests.real_hosts.watching import Gate, following, headless, logged, running
from tests.stores import stored_bytes

pytestmark = pytest.mark.real_host
DISABLE = {"TURNFEED_DISABLE": "1"}
PROMPT = "supervise in secret"


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_the_reviewer_recipe_does_not_review_itself_without_a_hook(name, request, model, project):
    host = request.getfixturevalue(name)
    if name == "codex":
        turnfeed("install")  # Its hooks are not trusted yet.
    host.ask("work", "Done.")
    model.script("Reviewed.")
    review = f"TURNFEED_DISABLE=1 {shlex.join([name, *headless(host, PROMPT)])} </dev/null"
    follow = ("follow", "--project", ".", "--cursor-file", "review.cursor", "--from-start", "--no-wait")
    for _ in range(2):
        turnfeed(*follow, "--exec", review, cwd=project)
    assert [served.reply.text for served in model.served if not served.side] == ["Done.", "Reviewed."]
    assert [run["user"] for run in logged()] == ["work"]
    assert PROMPT.encode() not in stored_bytes()


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_hidden_turn_that_fails_or_is_killed(name, request, model):
    host, gate = request.getfixturevalue(name), Gate()
    turnfeed("install")
    if name == "codex":
        host.trust_hooks()
    with following() as follower:
        host.ask(PROMPT, Reply("scripted failure", status=400), env=DISABLE, status=1)
        model.script(gate.call(host))
        with running(host, *headless(host, PROMPT), env=DISABLE) as process:
            gate.await_start()
            assert logged() == []
            process.kill()
        gate.open()
        host.ask("work", "Done.")
        follower.runs()
    assert [run["user"] for run in logged()] == ["work"]
    assert PROMPT.encode() not in stored_bytes()
