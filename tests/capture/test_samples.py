"""The real hosts' recorded files give their expected turns, however they arrive."""

import json
import random
import shutil
from compression import zstd
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from tests.commands import json_lines, turnfeed
from tests.stores import runs
from tests.wire import pairs, read
from turnfeed.feed import Feed
from turnfeed.receipts.activity import failures
from turnfeed.receipts.catchup import CatchUp
from turnfeed.receipts.opening import open_store
from turnfeed.receipts.paths import store_home

SAMPLES = Path(__file__).parent.parent / "samples"
CLAUDE, CODEX = (sorted((SAMPLES / host).iterdir()) for host in ("claude", "codex"))


def each(samples):
    return pytest.mark.parametrize("sample", samples, ids=lambda path: f"{path.parent.name}-{path.name}")


def host_files(sample, home):
    """Where each of a sample's files goes in `home`, and its uncompressed bytes."""
    found = {}
    for path in sorted(sample.glob("*/**/*.jsonl*")):
        if path.suffix != ".record":
            data = zstd.decompress(path.read_bytes()) if path.suffix == ".zst" else path.read_bytes()
            target = home / f".{sample.parent.name}" / path.relative_to(sample)
            target.parent.mkdir(parents=True, exist_ok=True)
            found[target] = data.replace(b"/home/dev", bytes(home))
    return found


def lay_out(sample, home, change=lambda data: data):
    for path, data in host_files(sample, home).items():
        path.write_bytes(zstd.compress(change(data)) if path.suffix == ".zst" else change(data))


def expected(sample):
    return json.loads((sample / "expected.json").read_text())


def check_claude(sample, home, found):
    turns = expected(sample)["turns"]
    assert len(found) == len(turns)
    for number, (run, turn) in enumerate(zip(found, turns, strict=True)):
        assert run.status == turn["status"]
        assert fnmatchcase(run.user, turn["user"])
        assert fnmatchcase(run.assistant, turn["assistant"])
        assert [call.name for call in run.tool_calls] == turn.get("tools", [])
        assert run.trigger == turn.get("trigger", "user")
        assert {name: getattr(run.usage, name) for name in turn["usage"]} == turn["usage"]
        assert run.project == str(home / "project")
        assert number == 0 or (run.thread != found[number - 1].thread) == turn.get("new_thread", False)


def check_codex(sample, home, found):
    facts = expected(sample)
    if sample.name == "ephemeral":
        assert found == []
        return
    completed = [run for run in found if run.status == "completed" and run.trigger in ("user", "goal")]
    assert len(completed) == len(facts["turns"])
    for run, turn in zip(completed, facts["turns"], strict=True):
        assert run.user.removeprefix("[image]\n").split("\n\n")[0] == (turn["user"] or "")
        assert (run.assistant, run.thread) == (turn["assistant"] or "", turn["thread_id"])
        if "tools" in turn:
            assert [call.name for call in run.tool_calls] == turn["tools"]
        assert totals([run]) == served([turn["tokens"], turn.get("child_tokens", {})])
    assert len([run for run in found if run.status == "retracted"]) == len(facts["reverted_turns"])
    usages = [request["usage"] for request in facts["requests_served"] if request.get("usage")]
    assert totals(found)[0::3] == tuple(
        sum(usage[key] for usage in usages) for key in ("input_tokens", "output_tokens")
    )


def totals(found):
    fresh, read, written, output, reasoning = (
        sum(run.usage[n] for run in found if run.usage) for n in range(5)
    )
    return fresh + read + written, read, written, output, reasoning


def served(parts):
    keys = ("input", "cached_input", "cache_write_input", "output", "reasoning_output")
    return tuple(sum(part.get(f"{key}_tokens", 0) for part in parts) for key in keys)


def check(sample, home):
    (check_claude if sample in CLAUDE else check_codex)(sample, home, runs())


@each(CLAUDE + CODEX)
def test_whole(sample, home):
    lay_out(sample, home)
    check(sample, home)


@each(CLAUDE + CODEX)
def test_saved_with_a_bom_and_crlf(sample, home):
    lay_out(sample, home, lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"))
    check(sample, home)


@each(CLAUDE + CODEX)
def test_cut_in_and_around_every_line(sample, home, monkeypatch):
    # As when a reader keeps up with a live host: no answer is ten minutes old before the next row comes.
    monkeypatch.setattr("turnfeed.receipts.endings.now", lambda: 0)
    chance = random.Random(sample.name)
    with open_store(store_home()) as store:
        for path, data in host_files(sample, home).items():
            for line in data.splitlines(keepends=True):
                cut = chance.randrange(1, len(line) - 1)
                for piece in (line[:cut], line[cut:-1], line[-1:]):
                    with open(str(path).removesuffix(".zst"), "ab") as file:
                        file.write(piece)
                    CatchUp(store).machine()
        assert store.value("SELECT sum(skipped) FROM sources") in (0, None)
    monkeypatch.setattr("turnfeed.receipts.endings.now", lambda: 2**50)
    monkeypatch.setattr("turnfeed.receipts.catchup.now", lambda: 2**50)
    check(sample, home)


@each(CLAUDE + CODEX)
def test_a_copy_in_another_folder_counts_once(sample, home):
    lay_out(sample, home)
    before = runs()
    if before:
        shutil.copytree(home / f".{sample.parent.name}", home / "backup")
        turnfeed("import", home / "backup")
    assert runs() == before


@each([sample for sample in CLAUDE if sample.name != "no_hooks"])
def test_claude_hook_by_hook(sample, home, project):
    files = {str(path): data.splitlines(keepends=True) for path, data in host_files(sample, home).items()}
    hooks = map(json.loads, (sample / "hooks.jsonl").read_text().replace("/home/dev", str(home)).splitlines())
    delivered, cursor = [], read(project)["throughCursor"]

    def keep_up():
        nonlocal cursor
        for _ in range(2):
            page = read(project, cursor)
            page = read(project) if page["status"] == "resync_required" else page
            delivered.extend(turn for turn in page["turns"] if turn not in delivered)
            cursor = page["throughCursor"]

    for hook in hooks:
        payload, count = hook["payload"], hook["rows_on_disk"]
        rows, path = files[payload["transcript_path"]], Path(payload["transcript_path"])
        answer = json.dumps(payload.get("last_assistant_message", ""))[1:-1].encode()
        said = [n for n, row in enumerate(rows) if answer in row and b'"type":"assistant"' in row]
        if answer and said[0] >= count:
            count = said[0] + 1  # The recording caught the flush race: the answer came as the hook waited.
        path.write_bytes(b"".join(rows[:count]))
        turnfeed("process-turn", stdin=payload)
        keep_up()
        summary = next((n for n in range(count, len(rows)) if b"stop_hook_summary" in rows[n]), None)
        if summary and payload["hook_event_name"] == "Stop":
            path.write_bytes(b"".join(rows[: summary + 1]))
            keep_up()
    lay_out(sample, home)
    keep_up()
    turns = [
        (t["user"], t["assistant"])
        for t in expected(sample)["turns"]
        if t["status"] in ("completed", "retracted")
    ]
    if sample.name == "v2_1_207":
        turns[:1] = [("fix the bug", "Answer to: fix the bug"), ("", "Tests now pass.")]
    assert len(delivered) == len(turns)
    for (user, assistant), turn in zip(pairs({"turns": delivered}), turns, strict=True):
        assert fnmatchcase(user, turn[0])
        assert assistant == turn[1]
    assert failures(store_home()) == []


@each(CODEX)
def test_codex_wire_and_follow(sample, home, project):
    lay_out(sample, home)
    turns = [] if sample.name == "ephemeral" else expected(sample)["turns"]
    last_thread = [turn["assistant"] or "" for turn in turns if turn["thread_id"] == turns[-1]["thread_id"]]
    assert [turn.assistant for turn in Feed(project).read().turns] == last_thread
    events = list(Feed().follow(from_start=True, wait=False))
    live = [e.run for e in events if e.event == e.run.status == "completed" and e.run.trigger != "review"]
    assert [run.assistant for run in live] == [turn["assistant"] or "" for turn in turns]


@pytest.mark.parametrize("name", ["basic", "stop_blocked", "no_hooks", "stop_adds_context"])
def test_cost_equals_claudes_own_figure(name, home):
    lay_out(SAMPLES / "claude" / name, home)
    rows = [json.loads(line) for path in home.glob(".claude/projects/*/*.jsonl") for line in path.open()]
    own = [row["totalCostUSD"] for row in rows if row["type"] == "cost-state"][-1]
    assert json_lines("usage", "--json")[0]["totals"]["cost_usd"] == pytest.approx(own, abs=1e-9)


@pytest.mark.parametrize("name", ["tools_code_mode", "tools_direct", "legacy_history"])
def test_codex_tool_details_are_the_same_in_every_mode(name, home):
    lay_out(SAMPLES / "codex" / name, home)
    run = runs()[0]
    assert [(call.kind, call.status) for call in run.tool_calls[:3]] == [
        ("execute", "completed"),
        ("execute", "failed"),
        ("edit", "completed"),
    ]
    assert run.tool_calls[0].input == {"cmd": "echo hi"}
    assert run.tool_calls[2].paths == (str(home / "project/hello.txt"),)
    assert run.tool_calls[4].output == "echo: ping"
    assert run.plan == (("Look", "completed"), ("Edit", "in_progress"))


def test_a_command_that_outlives_its_turn_joins_it(home):
    lay_out(SAMPLES / "codex/late_items", home)
    assert runs()[0].tool_calls[-1].output == "late\n"


@pytest.mark.parametrize(
    ("name", "prompt"), [("claude/headless_mix", "AGENT go"), ("codex/subagent", "Delegate")]
)
def test_show_lists_the_sub_agent(name, prompt, home):
    lay_out(SAMPLES / name, home)
    (parent,) = [run for run in runs() if run.user == prompt]
    (child,) = json_lines("show", parent.id[:8], "--json")[0]["subagents"]
    assert (child["parent"], child["status"], child["trigger"]) == (parent.id, "completed", "subagent")
    assert child["id"][:10] in turnfeed("show", parent.id).stdout
