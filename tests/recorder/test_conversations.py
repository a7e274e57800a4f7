"""The ACP and OTLP parsers, on what the four agents really sent and on what the protocol allows."""

import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from turnfeed.hosts.acp.conversation import Conversation
from turnfeed.hosts.acp.telemetry import usage_records
from turnfeed.model.draft import METERED, PARTLY_METERED, UNMETERED

SAMPLES = Path(__file__).parents[1] / "samples" / "acp"


def lines(sample, name):
    return [json.loads(line) for line in (SAMPLES / sample / name).read_text().splitlines()]


def ended(rows):
    conversation, prompts = Conversation("launch", "/"), []
    for at, row in enumerate(rows):
        changed = conversation.feed(row["dir"] == "from_agent", row["msg"], at)
        prompts += [prompt for prompt in changed if prompt.ended_at is not None]
    return prompts


def turns(sample):
    return [prompt.turn() for prompt in ended(lines(sample, "acp.jsonl"))]


def tokens(requests):
    """Uncached input, cache reads, cache writes and output."""
    return [sum(getattr(r, n) for r in requests) for n in ("input", "cache_read", "cache_write", "output")]


def served(sample, key):
    expected = json.loads((SAMPLES / sample / "expected.json").read_text())
    usage = expected["per_prompt"].get(key) or expected[key]
    written = usage["cache_write_5m"] + usage["cache_write_1h"]
    return [usage["input_uncached"], usage["cache_read"], written, usage["output"]]


def tools(turn):
    return [event for event in turn.steps if event["type"] == "tool"]


@pytest.mark.parametrize("host", ["goose", "gemini", "codex", "claude"])
def test_each_prompt_is_one_run_and_a_replay_is_none(host):
    prompts = ended(lines(f"{host}_extended", "acp.jsonl"))
    refused = "interrupted" if host == "codex" else "completed"
    assert [(p.host, p.folder, p.inputs[0].removeprefix("Please do "), p.status) for p in prompts] == [
        (host, "/home/dev/project", f"[[{name}]]", status)
        for name, status in [
            ("rich#1", "completed"),
            ("deny#2", refused),
            ("cancel#3", "interrupted"),
            ("plain#4", "completed"),
            ("error#5", "failed"),
            ("plain#50", "completed"),
        ]
    ]
    assert len({prompt.id for prompt in prompts}) == 6
    assert "mock failure" in prompts[4].error and prompts[4].answer == ""
    assert [len(tools(prompt.turn())) for prompt in prompts[1:]] == [1, 1, 0, 1, 0]
    assert prompts[5].answer.startswith("Answer ") and prompts[5].answer.count("Answer") == 1


@pytest.mark.parametrize(
    ("host", "calls"),
    [
        ("goose", "shell:execute write:edit mcp__records__lookup:other shell:execute"),
        (
            "gemini",
            "write_todos:other read_file:read write_file:edit mcp_records_lookup:other "
            "run_shell_command:execute",
        ),
        ("codex", "exec_command:read Edit files:edit mcp__records.lookup:execute exec_command:read"),
        ("claude", "ToolSearch:other Read:read Write:edit mcp__records__lookup:other Bash:execute"),
    ],
)
def test_tool_calls_are_merged_by_id(host, calls):
    turn = turns(f"{host}_extended")[0]
    assert " ".join(f"{call['name']}:{call['kind']}" for call in tools(turn)) == calls
    write, lookup, failing = tools(turn)[-3:]
    assert write["paths"] == ["/home/dev/project/new.txt"] and "x\\n" in json.dumps(write["input"])
    assert "n_001" in lookup["output"] and lookup["status"] == "completed"
    assert "No such file" in failing["output"]
    assert failing["status"] == ("completed" if host == "gemini" else "failed")
    plans = [[entry["content"] for entry in e["entries"]] for e in turn.steps if e["type"] == "plan"]
    assert plans == ([["step A"]] if host in ("codex", "claude") else [])


@pytest.mark.parametrize("host", ["codex", "claude"])
def test_v2(host):
    first, second = turns(f"{host}_v2")
    assert [(turn.status, turn.stop_reason, turn.answer.new) for turn in (first, second)] == [
        ("completed", "end_turn", [f"Answer {n}."]) for n in (3, 4)
    ]
    [call] = tools(first)
    assert (call["status"], call["output"].strip()) == ("completed", "hello")
    assert call["input"]["command"] == "touch out.txt && echo hello"
    assert tokens(second.requests) == served(f"{host}_v2", "plain#2")


@pytest.mark.parametrize("sample", ["goose_extended", "goose_subagent", "gemini_extended", "gemini_auto"])
def test_telemetry_holds_each_request_once(sample):
    exports = [row["body"] for row in lines(sample, "otlp.jsonl")]
    records = {r.request.key: r.request for export in exports * 2 for r in usage_records(export, "run_123")}
    total = "total_without_side_calls" if "goose" in sample else "total_all"
    assert tokens(records.values()) == served(sample, total)
    assert not any(usage_records(export, "another launch") for export in exports)


@pytest.mark.parametrize(
    ("sample", "index", "prompt"),
    [
        ("gemini_extended", 0, "rich#1"),
        ("codex_extended", 0, "rich#1"),
        ("claude_extended", 1, "deny#2"),
        ("claude_subagent", 0, "total_all"),
        ("goose_custom", 0, "tool#1"),
    ],
)
def test_acp_s_own_usage_where_it_is_whole(sample, index, prompt):
    turn = turns(sample)[index]
    assert (tokens(turn.requests), turn.metered) == (served(sample, prompt), METERED)


def test_acp_s_own_usage_where_it_is_partial_or_missing():
    assert [turn.metered for turn in turns("goose_extended")] == [PARTLY_METERED] * 6
    assert turns("goose_subagent")[0].metered == PARTLY_METERED
    assert turns("gemini_auto")[0].metered == PARTLY_METERED
    cancelled = turns("gemini_extended")[2]
    assert (cancelled.requests, cancelled.metered) == ([], UNMETERED)


def ask(id, text, session="s"):
    params = {"sessionId": session, "prompt": [{"type": "text", "text": text}]}
    return {"dir": "to_agent", "msg": {"id": id, "method": "session/prompt", "params": params}}


def reply(id, **result):
    return {"dir": "from_agent", "msg": {"id": id, "result": result}}


def update(kind, session="s", **fields):
    params = {"sessionId": session, "update": {"sessionUpdate": kind, **fields}}
    return {"dir": "from_agent", "msg": {"method": "session/update", "params": params}}


def say(text, session="s", kind="agent_message_chunk", **fields):
    return update(kind, session, content={"type": "text", "text": text}, **fields)


def test_sessions_and_queued_prompts_stay_apart():
    rows = [ask(0, "a"), ask("0", "b", "other"), ask(1, "c"), say("A"), say("B", "other")]
    rows += [reply(0, stopReason="end_turn"), say("C"), reply("0", stopReason="max_tokens")]
    prompts = ended([*rows, reply(1, stopReason="end_turn")])
    assert [(p.inputs, p.answer, p.stop_reason) for p in prompts] == [
        (["a"], "A", "end_turn"),
        (["b"], "B", "max_tokens"),
        (["c"], "C", "end_turn"),
    ]


def test_the_answer_is_the_last_message_and_thoughts_are_kept():
    rows = [ask(1, "a"), say("Let me look."), update("tool_call", toolCallId="t", title="Look")]
    rows += [say("Fou"), say("Hm", kind="agent_thought_chunk"), say("nd."), reply(1, stopReason="end_turn")]
    [prompt] = ended(rows)
    assert prompt.answer == "Found."
    assert [event["text"] for event in prompt.turn().steps if event["type"] == "thought"] == ["Hm"]


def test_v2_snapshots_steering_upserts_and_errors():
    def state(state, **fields):
        return update("state_update", state=state, **fields)

    whole = update("agent_message", messageId="m", content=[{"type": "text", "text": "Right."}])
    plan = update("plan_update", plan={"type": "items", "entries": [{"content": "x", "status": "pending"}]})
    rows = [ask(1, "a"), state("idle", stopReason="cancelled"), reply(1, messageId="u1"), state("running")]
    rows += [ask(2, "b"), reply(2, messageId="u2"), say("Wrong", messageId="m"), whole, plan]
    rows += [state("idle", stopReason="end_turn"), state("idle", stopReason="end_turn")]
    rows += [
        ask(3, "c"),
        reply(3, messageId="u3"),
        state("idle", stopReason="error", error={"message": "no"}),
    ]
    first, second = ended(rows)
    assert (first.inputs, first.answer, first.status) == (["a", "b"], "Right.", "completed")
    assert first.plan["entries"] == [{"content": "x", "status": "pending"}]
    assert (second.status, second.error) == ("failed", "no")


def test_goose_s_repeated_usage_is_not_counted_again():
    usage = {"inputTokens": 10, "outputTokens": 2, "totalTokens": 12}
    greeting = [
        {"dir": "to_agent", "msg": {"id": 0, "method": "initialize"}},
        reply(0, agentInfo={"name": "goose"}),
    ]
    rows = [
        row for n in (1, 2) for row in (ask(n, "a"), say("b"), reply(n, stopReason="end_turn", usage=usage))
    ]
    assert [tokens(prompt.turn().requests) for prompt in ended(greeting + rows)] == [[10, 0, 0, 2], [0] * 4]


def test_attachments_are_only_named():
    row = ask(1, "see")
    row["msg"]["params"]["prompt"] += [
        {"type": "image", "data": "AAAA"},
        {"type": "resource", "resource": {"uri": "file:///a.py", "text": "secret contents"}},
    ]
    assert ended([row, reply(1, stopReason="end_turn")])[0].inputs == ["see\n[image]\n[file:///a.py]"]


def places(value):
    for key in range(len(value)) if type(value) is list else value if type(value) is dict else ():
        yield value, key
        yield from places(value[key])


@settings(max_examples=150, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.sampled_from(sorted(path.name for path in SAMPLES.iterdir() if path.is_dir())),
    st.randoms(use_true_random=True),
)
def test_a_field_of_another_type_is_passed_over(sample, random):
    rows = lines(sample, "acp.jsonl")
    exports = (
        [row["body"] for row in lines(sample, "otlp.jsonl")]
        if (SAMPLES / sample / "otlp.jsonl").exists()
        else []
    )
    fields = [place for value in [row["msg"] for row in rows] + exports for place in places(value)]
    for holder, key in random.sample(fields, len(fields) // 20):
        holder[key] = random.choice([None, True, -1, 1.5, "", "x", "\udcb2", [], [[]], {}, {"a": []}])
    for prompt in ended(rows):
        assert all(type(event["id"]) is str for event in prompt.turn().steps)
    for export in exports:
        assert all(min(tokens([record.request])) >= 0 for record in usage_records(export, "run_123"))


@pytest.mark.parametrize("sample", ["claude_extended", "codex_extended", "gemini_extended"])
def test_an_agents_diff_becomes_an_edit(sample):
    edits = [step for turn in turns(sample) for step in turn.steps if step["type"] == "edit"]
    assert [(edit["path"], edit["kind"], edit["diff"]) for edit in edits] == [
        ("/home/dev/project/new.txt", "add", "@@ -0,0 +1,1 @@\n+x\n")
    ]
