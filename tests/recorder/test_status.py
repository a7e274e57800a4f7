"""What `status` and the live events say of an agent under the recorder."""

import json

import pytest

from tests.commands import turnfeed
from tests.recorder.test_acp import Acp
from tests.status.agents import following, states, status
from tests.stores import stored_bytes
from tests.waiting import eventually

pytestmark = pytest.mark.usefixtures("config")


def await_request(acp):
    while json.loads(acp.process.stdout.readline()).get("method") != "session/request_permission":
        pass


def grant(acp):
    answer = {"id": 0, "result": {"outcome": {"outcome": "selected", "optionId": "allow_once"}}}
    print(json.dumps(answer), file=acp.process.stdin, flush=True)


def test_each_state_of_a_recorded_agent():
    with following("started,waiting,completed") as events:
        with Acp(env={"TMUX_PANE": "%3"}) as acp:
            acp.ask("permit edit", wait=False)
            await_request(acp)
            started, waiting = events.next(), events.next()
            assert (started["event"], waiting["waiting_for"]) == ("started", "permission")
            for env in ({}, {"TURNFEED_READ_ONLY": "1"}, {"TURNFEED_PORTABLE": "1"}):
                [row] = status(env=env)
                assert (row["host"], row["state"], row["tool_call"]["kind"]) == ("fake", "waiting", "edit")
                assert (row["pid"], row["pane"]) == (acp.process.pid, "%3")
            grant(acp)
            assert events.next()["event"] == "completed"
            eventually(lambda: states() == [("idle", None)])
        assert [(row["state"], row["run"]["status"]) for row in status()] == [("exited", "completed")]


def test_a_killed_recorder_has_exited_and_a_forgotten_call_is_gone():
    with Acp() as acp:
        acp.ask("permit edit", wait=False)
        [row] = eventually(lambda: states() == [("waiting", "permission")] and status())
        assert b"rm \\u001b" in stored_bytes()
        acp.process.kill()
        acp.process.wait()
        assert [(each["state"], each["run"]["stop_reason"]) for each in status()] == [
            ("exited", "host_exited")
        ]
    turnfeed("forget", "--run", row["run"]["id"], "--yes")
    assert b"rm \\u001b" not in stored_bytes()
    assert status() == []


def test_a_hidden_agent_does_not_show():
    with Acp(env={"TURNFEED_DISABLE": "1"}) as acp:
        acp.ask("permit edit", wait=False)
        await_request(acp)
        assert status() == []
        grant(acp)
    assert status() == []
