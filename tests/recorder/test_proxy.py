"""`turnfeed mcp-proxy`, and how its reads find their runs."""

import asyncio
import json
import os
import sys

import pytest
from mcp import Client, StdioServerParameters

from tests.commands import TURNFEED, turnfeed
from tests.hosts import Claude
from tests.recorder import records_server
from tests.recorder.processes import Peer, locked_store, logged_failures, runs
from tests.stores import stored_bytes
from tests.waiting import eventually
from turnfeed.receipts.opening import open_store
from turnfeed.receipts.paths import store_home
from turnfeed.receipts.reads import add_reads, reads_of, runs_that_read
from turnfeed.recorder.proxy import row_ids

pytestmark = pytest.mark.usefixtures("config")

SERVER = [sys.executable, records_server.__file__]
# It answers every line with the same row.
PARROT = ["sh", "-c", 'while read -r line; do echo "$0"; done']
PARROT.append(json.dumps({"id": "tools/call", "result": {"structuredContent": {"id": "row-1"}}}))


def claude_calls(project, id):
    transcript = Claude(project)
    transcript.ask("look it up")
    transcript.reply(
        [{"type": "tool_use", "id": id, "name": "mcp__records__lookup", "input": {}}], "tool_use"
    )
    transcript.answer("Found.")
    transcript.summary()


def call_parrot(times=1, **options):
    with Peer("mcp-proxy", "--", *PARROT, **options) as proxy:
        return [proxy.request("tools/call", _meta={"callId": "call-1"}) for _ in range(times)]


@pytest.mark.parametrize(
    ("options", "structured"), [([], "7"), (["--id-key", "key", "--id-key", "id"], "seven")]
)
def test_the_official_client_and_server_in_a_plain_claude_thread(project, options, structured):
    async def call():
        arguments = ["mcp-proxy", *options, "--", *SERVER]
        async with Client(
            StdioServerParameters(command=TURNFEED, args=arguments, env=dict(os.environ))
        ) as client:
            meta = {"claudecode/toolUseId": "toolu_1"}
            result = await client.call_tool("lookup", {"query": "q"}, meta=meta)
            await client.call_tool("structured", meta=meta)
            # This client kills a server that is slow to exit.
            await asyncio.to_thread(eventually, lambda: len(runs()[0]["reads"]) == 3)
            return result

    claude_calls(project, "toolu_1")
    assert records_server.BODY in asyncio.run(call()).content[0].text
    [run] = runs("--read", "q_1")
    assert run["reads"] == ["q_1", "q_2", structured]
    assert runs("--read", "q") == []
    assert records_server.BODY.encode() not in stored_bytes()


ROW = {"structuredContent": {"id": "row-1"}}
WORKING = {"taskId": "t", "status": "working"}
DONE = {"taskId": "t", "status": "completed", "result": ROW}
HANDLE = {"id": "tools/call", "result": {"resultType": "task", **WORKING}}
# What the server says to each request in turn.
TASKS = {
    "tasks/result": [
        {"id": "tools/call", "result": {"task": WORKING}},
        {"id": "tasks/get", "result": WORKING},
        {"id": "tasks/result", "result": ROW},
    ],
    "polled": [HANDLE, {"id": "tasks/get", "result": WORKING}, {"id": "tasks/get", "result": DONE}],
    "pushed": [HANDLE, {"method": "notifications/tasks", "params": DONE}],
}


@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("replies", TASKS.values(), ids=TASKS)
def test_the_rows_of_a_task_belong_to_the_call_that_began_it(project, replies, hidden):
    server = ["sh", "-c", 'for reply; do read -r line; echo "$reply"; done', "sh", *map(json.dumps, replies)]
    with Peer("mcp-proxy", "--", *server, env={"TURNFEED_DISABLE": "1" if hidden else ""}) as proxy:
        proxy.request("tools/call", _meta={"callId": "call-1"})
        for reply in replies[1:]:
            proxy.send(reply.get("id", "subscriptions/listen"), taskId="t")
            assert json.loads(proxy.process.stdout.readline()) == reply
    claude_calls(project, "call-1")
    assert runs()[0]["reads"] == ([] if hidden else ["row-1"])
    assert logged_failures() == []


def test_a_read_may_come_before_its_run_and_is_forgotten_with_it(project):
    call_parrot(times=2)
    claude_calls(project, "call-1")
    [run] = runs()
    assert run["reads"] == ["row-1"]
    turnfeed("forget", "--run", run["id"], "--yes")
    assert b"row-1" not in stored_bytes()


def test_a_locked_store_holds_up_no_call_and_loses_no_read(project):
    with Peer("mcp-proxy", "--", *PARROT) as proxy, locked_store():
        assert all(proxy.request("tools/call", _meta={"callId": "call-1"}) for _ in range(30))
    claude_calls(project, "call-1")
    assert runs()[0]["reads"] == ["row-1"]


@pytest.mark.parametrize("how", ["excluded", "disabled", "broken"])
def test_what_must_not_be_stored_is_not(config, project, how):
    config({"excluded": f'exclude = ["{project}"]', "broken": "mistake = 1"}.get(how, ""))
    assert call_parrot(env={"TURNFEED_DISABLE": "1" if how == "disabled" else ""})
    assert b"row-1" not in stored_bytes()
    assert bool(logged_failures()) == (how == "broken")


def test_a_read_that_can_find_no_run_is_logged():
    with Peer("mcp-proxy", "--", *PARROT) as proxy:
        proxy.request("tools/call")
    assert "TURNFEED_RUN_ID is not set" in logged_failures()[0]


def test_a_repeated_call_id_or_a_launch_is_settled_by_time():
    with open_store(store_home()) as store, store.writing():
        store.run_many(
            """INSERT INTO runs (digest, thread, status, audience, metered, started_at, at, active_at,
            completed_at, launch, revision, redaction)
            VALUES (?1, 1, 'completed', 1, 1, ?1, ?2, ?2, ?2, 'launch', 1, 1)""",
            [(10, 20), (30, 40)],
        )
        store.run("INSERT INTO tags VALUES (1, 'call', 'call_0'), (2, 'call', 'call_0')")
        for record, call, at in [("a", "call_0", 15), ("b", "call_0", 41), ("c", None, 35), ("d", None, 25)]:
            add_reads(store, [record], call, "launch", "/", at)
        assert [reads_of(store, run) for run in (1, 2)] == [["a"], ["c", "b"]]
        assert [runs_that_read(store, record) for record in "abcd"] == [[1], [2], [2], []]


def text(value):
    return {"content": [{"type": "text", "text": value if type(value) is str else json.dumps(value)}]}


@pytest.mark.parametrize(
    ("result", "ids"),
    [
        (text([{"id": 0}, {"id": "b"}, {"id": 0}]), ["0", "b"]),
        (text({"data": {"rows": [{"id": "a", "author": {"id": "x"}, "tags": [{"id": "y"}]}]}}), ["a"]),
        (text({"id": "a", "author": {"id": "x"}}), ["a"]),
        (text({"id": "query", "rows": [{"id": "a"}]}), ["query", "a"]),
        (text('Found these:\n{"id": "a"}\n{"id": "b"}'), ["a", "b"]),
        (
            text([{"id": True}, {"id": None}, {"id": "x" * 600}, {"id": {"x": 1}}, {"id": 2**70}]),
            [str(2**70)],
        ),
        (text("[" * 10**5), []),
        ({"content": [{"type": "resource", "resource": {"text": '{"id": "a"}'}}]}, ["a"]),
        ({**text({"id": "a"}), "isError": True}, []),
    ],
)
def test_row_ids(result, ids):
    assert row_ids(result, ["id"]) == ids
