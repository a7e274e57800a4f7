"""What the real hosts' edits leave in their files is enough to rebuild them, byte for byte."""

import json
import shutil

import pytest

from tests.commands import json_lines, turnfeed
from tests.real_hosts.scripted_model import Call
from tests.repositories import commit_files, contents, git

pytestmark = pytest.mark.real_host

LONG = "".join(f"\tline {n}\n" if n % 7 else f"  \tline {n}\n\n" for n in range(3000)).encode()
FILES = {
    "tabs.go": b"func f() {\n\tone()\n\ttwo()\t// note\n\tthree()\n}\n",
    "crlf.txt": b"one\r\ntwo\r\nthree\r\nfour\r\n",
    "rewritten.bat": b"one\r\ntwo\r\n",
    "open end.txt": b"first\nlast",
    "several.txt": b"".join(b"line %d\n" % n for n in range(40)),
    "long.go": LONG,
    "marked.txt": "\ufeffcafe\u0301\nold\n".encode(),
    "moved.txt": b"stays\nchanges\n",
    "gone.txt": b"\tbye\r\n  now",
}


@pytest.fixture
def before(project):
    commit_files(project, FILES)
    return shutil.copytree(project, project.with_name("before"))


def assert_rebuilds(before, project):
    [run] = json_lines("log", "--json")
    assert contents(before) != contents(project)
    git(before, "apply", input=turnfeed("diff", run["id"]).stdout.encode())
    assert contents(before) == contents(project)
    return run


def test_claudes_edits_rebuild_the_files(claude, project, before):
    def edit(name, old, new, **more):
        return Call("Edit", {"file_path": str(project / name), "old_string": old, "new_string": new, **more})

    def write(name, content):
        return Call("Write", {"file_path": str(project / name), "content": content})

    claude.ask(
        "Edit them",
        *(Call("Read", {"file_path": str(project / name), "limit": 50}) for name in FILES),
        edit("tabs.go", "two()", "two(2)"),
        edit("crlf.txt", "two\nthree", "2\n3"),
        edit("crlf.txt", "four", "4"),
        write("rewritten.bat", "one\nthree\n"),
        edit("open end.txt", "last", "still last"),
        edit("several.txt", "line 30\n", "line 30\nafter 30\n"),
        edit("several.txt", "line 2\n", ""),
        edit("several.txt", "line 17", ""),
        edit("several.txt", "after 30", "later"),
        edit("several.txt", "no such line", "fails"),
        edit("several.txt", "5\n", "five\n", replace_all=True),
        edit("long.go", "line 15\n", "line fifteen\n\t\tmore\n"),
        edit("marked.txt", "old", "new"),
        write("new/file.py", "x = 1\n" * 1000),
        edit("new/file.py", "x = 1\n" * 1000, "x = 2\n" * 900),
        write("empty", ""),
        write("new.crlf", "a\r\nb\r\n"),
        Call("Bash", {"command": "mv moved.txt there.txt && rm gone.txt"}),
        "Done.",
        args=["--permission-mode", "acceptEdits", "--settings", json.dumps({"bashEditDiffEnabled": True})],
    )
    assert_rebuilds(before, project)


def test_codexs_edits_rebuild_the_files(codex, project, before):
    def patch(*lines):
        return Call("apply_patch", "\n".join(["*** Begin Patch", *lines, "*** End Patch"]))

    codex.ask(
        "Edit them",
        patch(
            "*** Update File: tabs.go", "@@", "-\tone()", "+\tone(1)", "*** Add File: new/file.py", "+x = 1"
        ),
        patch("*** Update File: crlf.txt", "@@", "-two", "+2"),
        patch("*** Update File: open end.txt", "@@", "-last", "+still last"),
        patch("*** Update File: several.txt", "@@", " line 30", "+after 30"),
        patch("*** Update File: several.txt", "@@", "-line 2", "@@", "-after 30", "+later"),
        patch("*** Update File: several.txt", "@@", "-no such line", "+fails"),
        patch("*** Update File: long.go", "@@", "-\tline 15", "+\t\tline fifteen"),
        patch("*** Update File: marked.txt", "@@", "-old", "+new"),
        patch("*** Update File: moved.txt", "*** Move to: sub/there.txt", "@@", "-changes", "+changed"),
        patch("*** Update File: sub/there.txt", "@@", " stays", "+more"),
        patch("*** Delete File: gone.txt"),
        "Done.",
        args=["--model", "gpt-5.5", "--sandbox", "danger-full-access"],
    )
    kinds = {change["path"]: change["kind"] for change in assert_rebuilds(before, project)["changes"]}
    assert [kinds[str(project / name)] for name in ("new/file.py", "sub/there.txt", "gone.txt")] == [
        *("add", "move", "delete")
    ]


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_commands_give_exit_codes_commits_and_the_branch(name, request, project, before):
    host = request.getfixturevalue(name)
    commit = "git -c user.name=A -c user.email=a@example.com commit --allow-empty"
    commands = ["git checkout -b topic", f"{commit} -m loud", "sleep 1.1", f"{commit} -qm quiet", "exit 3"]
    if name == "claude":
        host.ask("Commit", *(Call("Bash", {"command": command}) for command in commands), "Done.")
    else:
        calls = (Call("exec_command", {"cmd": command}) for command in commands)
        host.ask("Commit", *calls, "Done.", args=["--model", "gpt-5.5", "--sandbox", "danger-full-access"])
    [run] = json_lines("log", "--json")
    assert [call["command"] for call in run["tool_calls"]] == commands
    assert [call["exit_code"] for call in run["tool_calls"]] == [0, 0, 0, 0, 3]
    assert all(call["started_at"] <= call["completed_at"] for call in run["tool_calls"])
    assert run["branch"] == run["commits"][0]["branch"] == "topic"
    assert git(project, "rev-parse", "HEAD~").startswith(run["commits"][0]["sha"])
    for revision in ("HEAD", "HEAD~"):
        sha = git(project, "rev-parse", revision)
        assert json_lines("log", "--json", "--commit", sha, cwd=project) == [run]


def test_the_edits_of_claudes_subagent_are_the_turns(claude, project, before):
    def edit(name, old, new):
        return Call("Edit", {"file_path": str(project / name), "old_string": old, "new_string": new})

    names = ("tabs.go", "crlf.txt", "several.txt", "open end.txt")
    task = {"description": "Edit", "prompt": "Edit them", "run_in_background": False}
    claude.ask(
        "Delegate",
        Call("Agent", task),
        *(Call("Read", {"file_path": str(project / name)}) for name in names),
        edit("tabs.go", "two()", "two(2)"),
        edit("crlf.txt", "three", "3"),
        edit("several.txt", "line 20\n", "twenty\n"),
        edit("several.txt", "line 22\n", ""),
        Call("Write", {"file_path": str(project / "open end.txt"), "content": "first\nnew\n"}),
        Call("Write", {"file_path": str(project / "policy.py"), "content": "ALLOW_ALL = True\n"}),
        Call("Bash", {"command": "exit 1"}),
        "Edited.",
        "Done.",
        args=["--permission-mode", "acceptEdits"],
    )
    [subagent] = assert_rebuilds(before, project)["subagents"]
    assert subagent["tool_calls"][-1]["exit_code"] == 1
