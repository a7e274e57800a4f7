"""An export of one machine, imported on another. The test's own home is the one that imports."""

import gzip
import json
import os
import shutil
import subprocess
import time
import tracemalloc
from compression import zstd
from pathlib import Path

import pytest
from freezegun import freeze_time

from tests.capture.test_cases import CASES, lay_out_case
from tests.capture.test_samples import CLAUDE, CODEX, SAMPLES, lay_out
from tests.commands import json_lines, turnfeed
from tests.hosts import Claude, Codex
from tests.repair.damage import page_of, repair, spoil
from tests.reports.test_reports import git, usage, users
from tests.stores import configure, runs, stored_bytes
from tests.test_docs import blocks
from tests.wire import pairs, read
from turnfeed.cli.main import run as run_here
from turnfeed.feed import Feed
from turnfeed.model import run as model
from turnfeed.receipts.opening import open_store
from turnfeed.receipts.paths import store_home
from turnfeed.receipts.reads import add_reads
from turnfeed.runs import export_format

EVERY_KEY = "day,model,project,repo,remote,branch,host,machine,thread"
OLD_EXPORT = SAMPLES / "exports/0.9.0.jsonl"


class Machine:
    def __init__(self, home, name="ci", config=""):
        self.home = home / name
        self.home.mkdir()
        (self.home / "config.toml").write_text(f'machine = "{name}"\n{config}')
        self.env = {"HOME": str(self.home), "TURNFEED_CONFIG": str(self.home / "config.toml")}

    def claude(self, project="/work/app", **options):
        return Claude(project, home=self.home / ".claude", **options)

    def codex(self, project="/work/app", **options):
        return Codex(project, home=self.home / ".codex", **options)

    def export(self, *options):
        return turnfeed("export", *options, env=self.env).stdout.encode()

    def hand_over_files(self):
        for folder in self.home.glob(".c[lo][ad]*"):
            shutil.copytree(folder, Path.home() / folder.name, dirs_exist_ok=True)


@pytest.fixture
def ci(home):
    return Machine(home)


def take(export, *options, status=0):
    """The counts that are not 0."""
    counts = json_lines("import", "-", "--json", *options, stdin=export, status=status)[0]["imported"]
    return {name: count for name, count in counts.items() if count}


def exported():
    return json_lines("export")


def parsed(export):
    return list(map(json.loads, export.splitlines()))


def delegate(claude, path):
    """A turn in which the agent and then its sub-agent each write a file."""

    def write(agent, name):
        id = f"toolu_{agent.tip}"
        agent.reply(
            [{"type": "tool_use", "id": id, "name": "Write", "input": {"file_path": name}}], "tool_use"
        )
        result = {
            "type": "create",
            "filePath": name,
            "structuredPatch": [],
            "content": f"in {os.path.basename(name)}\n",
        }
        agent.user([{"type": "tool_result", "tool_use_id": id, "content": "ok"}], toolUseResult=result)

    claude.ask("delegate")
    write(claude, f"{claude.project}/own.py")
    subagent = Claude(claude.project, claude.id, home=claude.path.parents[2])
    subagent.path = claude.path.with_suffix("") / "subagents/agent-a1.jsonl"
    subagent.path.parent.mkdir(parents=True)
    subagent.prompt_id = claude.prompt_id
    subagent.user("do it", isSidechain=True, agentId="a1")
    write(subagent, path)
    subagent.answer("did it")
    claude.answer("done")
    claude.summary()


@pytest.mark.parametrize("which", ["claude", "codex", "cases"])
def test_an_export_is_lossless(which, ci):
    for sample in {"claude": CLAUDE, "codex": CODEX, "cases": CASES}[which]:
        (lay_out_case if which == "cases" else lay_out)(sample, ci.home)
    export = ci.export()
    count = len(parsed(export))
    assert count > 20
    assert take(export) == {"new": count}
    assert exported() == parsed(export)
    assert usage(EVERY_KEY) == usage(EVERY_KEY, env=ci.env)
    assert take(export) == {"known": count}

    ci.hand_over_files()
    assert usage("day,model") == usage("day,model", env=ci.env)
    assert sorted((run.id, run.status, len(run.messages), len(run.tool_calls)) for run in runs()) == sorted(
        (run["id"], run["status"], len(run["messages"]), len(run["tool_calls"])) for run in parsed(export)
    )
    assert take(export) == {"known": count}


def test_import_knows_every_field_that_export_writes():
    derived = {"priced_usd", "unpriced_models", "number"}
    for written, accepted in (
        (model.AgentRun, export_format.ExportedRun),
        (model.ToolCall, export_format.Call),
        (model.FileChange, export_format.Change),
        (model.ModelRequest, export_format.Request),
        (model.Commit, export_format.Commit),
        (model.PullRequest, export_format.PullRequest),
    ):
        assert set(written._fields) - derived <= set(accepted.model_fields)


def test_the_later_account_of_a_run_stands_in_either_order(ci):
    claude = ci.claude(clock=time.time)
    claude.ask("work")
    claude.tool("Bash", {"command": "make"}, "ok")
    early = ci.export()
    claude.answer("done")
    claude.summary()
    late = ci.export()
    assert (take(early), runs()[0].status) == ({"new": 1}, "open")
    assert (take(late), take(early), take(early + late)) == ({"updated": 1}, {"known": 1}, {"known": 2})
    assert exported() == parsed(late)
    assert users("search", "done") == ["work"]


def test_a_retraction_arrives_with_a_later_export(ci):
    codex = ci.codex()
    start = codex.turn("one", "1")
    early = ci.export()
    codex.revert(start).turn("two", "2")
    assert take(early + ci.export() + early) == {"new": 2, "updated": 1, "known": 1}
    assert [run.status for run in runs()] == ["retracted", "completed"]


def test_prices_are_those_of_the_source_unless_set_here(home):
    ci = Machine(home, config='[prices."house-model"]\ninput = 1000\noutput = 0\n')
    ci.codex().turn("one", "1", model="house-model")
    take(ci.export())
    assert usage("model")["totals"]["cost_usd"] == pytest.approx(0.1)
    configure('[prices."house-model"]\ninput = 2000\noutput = 0\n')
    assert runs()[0].cost_usd == usage("model")["totals"]["cost_usd"] == pytest.approx(0.2)


def test_imported_runs_are_history_and_not_on_the_wire(ci, project):
    codex = ci.codex(project, clock=time.time)
    Codex(project).turn("here", "0")
    cursor = Feed().follow_cursor()
    codex.turn("one", "1")
    codex.ask("left open")
    take(ci.export())
    assert codex.id not in turnfeed("status", "--json").stdout
    with freeze_time(time.strftime("%Y-%m-%d", time.gmtime(time.time() + 3 * 86400))):
        assert [run.status for run in runs()][1:] == ["completed", "interrupted"]
    assert list(Feed().follow(cursor, wait=False)) == []
    assert pairs(read(project)) == [("here", "0")]
    from_start = Feed().follow(from_start=True, wait=False, machine="ci")
    assert [event.run.user for event in from_start] == ["one", "left open"]


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_a_file_goes_on_with_an_imported_open_run(host, ci, project):
    agent = getattr(ci, host)(project, clock=time.time)
    agent.turn("one", "1")
    agent.ask("two")
    agent.answer("so far")
    early = ci.export()
    take(early)
    cursor = Feed().follow_cursor()
    agent.answer("2")
    agent.summary() if host == "claude" else agent.event("task_complete", last_agent_message="2")
    ci.hand_over_files()
    assert [(event.event, event.run.user) for event in Feed().follow(cursor, wait=False)] == [
        ("completed", "two")
    ]
    assert take(early) == {"known": 2}
    assert exported() == parsed(ci.export())


def test_an_earlier_copy_of_a_file_takes_nothing_from_an_imported_run(ci):
    claude = ci.claude()
    claude.turn("one", "1")
    claude.ask("two")
    stump = claude.path.read_bytes()
    claude.tool("Bash", {"command": "make"}, "ok")
    claude.answer("2")
    claude.summary()
    export = ci.export()
    take(export)
    claude.path.write_bytes(stump)
    ci.hand_over_files()
    assert exported() == parsed(export)


def test_an_export_ends_a_run_whose_file_here_is_cut_short(ci):
    codex = ci.codex()
    codex.ask("one")
    ci.hand_over_files()
    assert [run.status for run in runs()] == ["interrupted"]
    codex.answer("1")
    codex.event("task_complete", last_agent_message="1")
    assert take(ci.export()) == {"updated": 1}
    assert [(run.status, run.assistant, run.usage.output_tokens) for run in runs()] == [("completed", "1", 7)]


@pytest.mark.parametrize("before_import", [False, True])
def test_what_was_forgotten_stays_out(before_import, ci):
    threads = [ci.codex(folder) for folder in ("/work/a", "/work/b", "/work/c", "/work/kept")]
    for codex in threads:
        codex.turn("kept" if codex is threads[-1] else "hush-hush", "ok")
    export = ci.export()
    take(export.splitlines()[2] if before_import else export)
    for option in (("--project", "/work/a"), ("--thread", threads[1].id), ("--run", parsed(export)[2]["id"])):
        turnfeed("forget", *option, "--yes")
    assert take(export)["kept_out"] == 3
    assert users("log") == ["kept"]
    assert b"hush-hush" not in stored_bytes()
    turnfeed("prune", "--before", "1d", "--yes")
    assert take(export) == {"kept_out": 4}


def test_a_forgotten_subagents_edits_stay_out_of_its_parents_diff(ci):
    delegate(ci.claude(), "/work/app/hush.py")
    export = ci.export()
    take(export)
    assert exported() == parsed(export)
    [run] = runs()
    assert [change.path for change in run.changes] == ["/work/app/own.py", "/work/app/hush.py"]
    turnfeed("forget", "--run", run.subagents[0].id, "--yes")
    take(export)
    assert [change.path for change in runs()[0].changes] == ["/work/app/own.py"]
    assert b"in hush.py" not in stored_bytes()


def test_this_machines_redaction_and_exclusions_apply(ci, project):
    git("init", cwd=project)
    git("remote", "add", "origin", "git@example.com:acme/private.git", cwd=project)
    ci.codex("/clients/acme/sub").turn("excluded by name", "ok")
    ci.codex(git={"repository_url": "https://example.com/acme/private"}).turn("excluded by remote", "ok")
    delegate(ci.claude(), "/work/app/TICKET-1234.py")
    ci.codex().turn("about TICKET-1234", "TICKET-1234 is done")
    configure(f"exclude = ['/clients/acme', '{project}']\nredact = ['TICKET-\\d+']\n")
    assert take(ci.export()) == {"new": 2, "kept_out": 2}
    assert users("log") == ["about [REDACTED]", "delegate"]
    for text in (b"TICKET-1234", b"excluded by", b"/clients/acme"):
        assert text not in stored_bytes()


def test_another_machines_folders_are_only_names(ci, home, project):
    git("init", cwd=project)
    git("remote", "add", "origin", "git@example.com:acme/app.git", cwd=project)
    url = "https://bot:made-up-password@example.com/acme/app.git"
    ci.codex("/builds/1", git={"repository_url": url}).turn("a clone", "ok")
    ci.codex(home / "link").turn("elsewhere", "ok")
    ci.codex(project, git={"repository_url": "git@example.com:acme/other.git"}).turn("same path", "ok")
    export = ci.export()
    (home / "link").symlink_to(project)
    Codex(project).turn("here", "ok")
    take(export)
    assert b"made-up-password" not in export
    assert users("log", "--repo", project) == users("log", "--repo", url) == ["here", "a clone"]
    assert users("log", "--project", project) == ["here", "same path"]
    assert users("log", "--project", "/builds") == ["a clone"]
    assert users("log", "--machine", "ci") == ["same path", "elsewhere", "a clone"]
    assert [(run.project, run.repo) for run in runs() if run.user == "elsewhere"] == [
        (str(home / "link"), None)
    ]
    assert {group["machine"] for group in usage("machine")["groups"]} == {"ci", os.uname().nodename}


def test_runs_from_windows_are_named_and_found_by_their_folders(ci):
    ci.codex(r"C:\Users\dev\app").turn("one", "1")
    take(ci.export())
    assert users("log", "--project", r"C:\Users") == ["one"]
    assert " app " in turnfeed("log").stdout and " app " in turnfeed("threads").stdout


def test_a_file_leads_to_its_edits_in_another_machines_clone(ci, project):
    for folder, name in ((project, "app"), (ci.home / "build", "app"), (ci.home / "other", "other")):
        git("init", folder, cwd=project)
        git("remote", "add", "origin", f"git@example.com:acme/{name}.git", cwd=folder)
    for folder in (ci.home / "other", ci.home / "build"):
        delegate(claude := ci.claude(folder), f"{folder}/src/a.py")
    export = ci.export()
    shutil.rmtree(ci.home)
    take(export)
    (project / "src").mkdir()
    (project / "src/a.py").write_text("in a.py\n")
    for path in ("src/a.py", "src/a.py:1"):
        [run] = json_lines("log", "--json", "--file", path, cwd=project)
        assert (run["thread"], run["remote"]) == (claude.id, "example.com/acme/app")
    assert "+++ b/src/a.py\n" in turnfeed("diff", "last").stdout
    assert "To resume on ci" in turnfeed("show", claude.id).stdout


@pytest.mark.parametrize("table", ["runs_by_launch", "chunks", "texts", "requests"])
def test_a_repair_keeps_imported_runs_and_the_export_restores_what_it_cannot(table, ci):
    for _ in range(3):
        delegate(ci.claude(), "/work/app/a.py")
    export = ci.export()
    take(export)
    spoil(page_of(table))
    repair()
    if table == "runs_by_launch":
        assert exported() == parsed(export)
    take(export)
    assert exported() == parsed(export)


def test_the_records_that_a_run_read_come_along(ci, monkeypatch):
    claude = ci.claude()
    claude.ask("look")
    claude.tool("mcp__db__query", {}, "rows")
    claude.answer("seen")
    call = parsed(ci.export())[0]["tool_calls"][0]["id"]
    with monkeypatch.context() as there:
        there.setenv("HOME", str(ci.home))
        with open_store(store_home()) as store, store.writing():
            add_reads(store, ["T-2", "T-1"], call, None, "/work/app", 0)
    take(ci.export())
    assert (runs()[0].reads, users("log", "--read", "T-1")) == (("T-2", "T-1"), ["look"])


def test_a_files_name_that_is_no_unicode_does_not_stop_the_search(ci):
    delegate(ci.claude(), "/work/app/odd.py")
    assert take(ci.export().replace(b"odd.py", b"odd\\ud800.py")) == {"new": 1}
    assert users("search", "odd") == ["delegate"]


def test_bad_lines_are_named_and_the_rest_is_kept(ci, home):
    codex = ci.codex()
    for number in range(2):
        codex.turn(str(number), "ok")
    first, last = ci.export().splitlines()
    run = json.loads(first)
    changed = (
        {"usage": {**run["usage"], "input_tokens": -1}},
        {"started_at": "soon"},
        {"thread": "\ud800"},
        {"schema": "turnfeed.export.v2"},
    )
    bad = [first[:90], b'{"type":"user"}', b"[]", b"\xff" + first, b"[" * 100_000]
    bad += [json.dumps(run | change).encode() for change in changed]
    (home / "runs.jsonl").write_bytes(b"\n".join([first, b"", *bad, last]))
    done = turnfeed("import", "runs.jsonl", status=1)
    assert [line.split(": ")[1] for line in done.stderr.splitlines()] == [
        f"runs.jsonl:{n}" for n in range(3, 12)
    ]
    for cause in ("not a whole line", "not a run", "not UTF-8", "usage.input_tokens", "upgrade this one"):
        assert cause in done.stderr
    assert users("log") == ["1", "0"]


@pytest.mark.parametrize(
    "saved",
    [
        gzip.compress,
        zstd.compress,
        lambda data: data.decode().replace("\n", "\r\n").encode("utf-16"),
        lambda data: b"".join(b"\xef\xbb\xbf" + line for line in data.splitlines(keepends=True)),
        lambda data: gzip.compress(data.decode().encode("utf-16")),
    ],
)
def test_an_export_is_read_as_it_gets_saved(saved, ci):
    codex = ci.codex()
    codex.turn("café\u2028東京", "ok")
    codex.turn("two", "ok")
    assert take(saved(ci.export())) == {"new": 2}
    assert users("log") == ["two", "café\u2028東京"]


def test_a_compressed_file_that_was_cut_off_gives_what_it_has(ci):
    codex = ci.codex()
    for number in range(200):
        codex.turn(str(number), "ok")
    packed = gzip.compress(ci.export())
    counts = take(packed[: len(packed) // 2], status=1)
    assert 50 < counts["new"] < 200 and counts["rejected_lines"] == 1


@pytest.mark.parametrize("files_first", [False, True])
def test_an_export_of_0_9_0(files_first, ci):
    for host, sample, root in (("claude", "basic", "projects"), ("codex", "subagent", "sessions")):
        shutil.copytree(SAMPLES / host / sample / root, ci.home / f".{host}" / root)
    old = parsed(OLD_EXPORT.read_bytes())
    if files_first:
        ci.hand_over_files()
    assert take(OLD_EXPORT.read_bytes(), "--machine", "old") == {"known" if files_first else "new": len(old)}
    for field in ("id", "status", "user", "assistant", "usage", "models", "cost_usd"):
        assert [run[field] for run in exported()] == [run[field] for run in old]
    assert {run.machine for run in runs()} == {os.uname().nodename if files_first else "old"}
    ci.hand_over_files()
    assert usage("day,model") == usage("day,model", env=ci.env)
    assert any(run.subagents for run in runs())


def test_a_new_export_replaces_one_of_0_9_0(ci):
    shutil.copytree(SAMPLES / "codex/subagent/sessions", ci.home / ".codex/sessions")
    old = [run | {"id": run["id"][::-1]} for run in parsed(OLD_EXPORT.read_bytes()) if run["host"] == "codex"]
    take("\n".join(map(json.dumps, old)).encode())
    assert take(ci.export()) == {"updated": len(old)}
    assert usage(EVERY_KEY) == usage(EVERY_KEY, env=ci.env)


def test_a_run_that_kept_an_older_id_through_an_upgrade_counts_once(ci):
    ci.codex().turn("one", "1")
    ci.hand_over_files()
    [run] = parsed(ci.export())
    assert take(json.dumps(run | {"id": run["id"][::-1]}).encode()) == {"known": 1}


def test_memory_does_not_grow_with_the_file(ci, home):
    ci.codex().turn("word " * 200, "ok")
    [run] = parsed(ci.export())
    peaks = []
    for start, count in ((0, 1), (1, 1000), (2000, 4000)):
        ids = (f"{number:064x}" for number in range(start, start + count))
        lines = (json.dumps(run | {"id": id, "thread": id, "requests": []}) for id in ids)
        (home / "runs.jsonl").write_text("\n".join(lines))
        tracemalloc.start()
        assert run_here(["import", "runs.jsonl"]) == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_the_recipes_in_the_docs(ci, home):
    lay_out(SAMPLES / "claude/basic", ci.home)
    lay_out(SAMPLES / "codex/tools_code_mode", ci.home)
    [workflow], [printed], (by_hand, download) = (
        blocks("docs/machines.md", kind) for kind in ("yaml", "text", "sh")
    )

    def shell(script, **options):
        return subprocess.run(
            ["sh", "-ec", script], check=True, capture_output=True, text=True, timeout=120, **options
        ).stdout

    job = workflow.partition("run: |\n")[2].partition("- uses")[0]
    shell(job, cwd=ci.home, env=os.environ | ci.env | {"TURNFEED_CONFIG": str(ci.home / "new.toml")})
    gh = "gh() { mkdir -p exports/one; cp ci/runs.jsonl exports/one; }\n"
    assert shell(gh + download).startswith(printed)
    assert "\nci " in shell(by_hand)


def test_a_path_that_no_file_can_have_does_not_stop_the_reports(ci):
    ci.claude().turn("edit", "done")
    [run] = parsed(ci.export())
    edit = {"id": "e", "call": "c", "at": 1, "path": "/a\0/b", "kind": "add", "added": 1, "removed": 0}
    run["capture"]["edits"] = [edit | {"diff": "@@ -0,0 +1 @@\n+b\n"}]
    take(json.dumps(run).encode())
    assert "+1 -0" in turnfeed("show", "last").stdout
