"""Under a locale that cannot spell a project's name."""

import subprocess
import time

import pytest

from tests.commands import json_lines, turnfeed
from tests.hosts import Claude, Codex
from tests.real_hosts.npm import unavailable
from tests.stores import configure
from tests.waiting import PATIENCE
from tests.wire import pairs, read


@pytest.fixture(params=["1", "0"], ids=["in Python's UTF-8 mode", "without it"])
def latin_1(request, home):
    (home / "locales").mkdir()
    command = ["localedef", "-i", "en_US", "-f", "ISO-8859-1", home / "locales/en_US.ISO-8859-1"]
    if subprocess.run(["env", *command], capture_output=True, timeout=PATIENCE).returncode:
        unavailable("a Latin-1 locale cannot be made")
    return {"LOCPATH": str(home / "locales"), "LANG": "en_US.ISO-8859-1", "PYTHONUTF8": request.param}


@pytest.mark.parametrize("host", [Claude, Codex])
def test_every_command_works_and_agrees_with_utf_8(host, home, latin_1):
    for name in ("案件/.git", "秘密", "設定"):
        (home / name).mkdir(parents=True)
    project, env = home / "案件", latin_1 | {"TURNFEED_HOME": str(home / "設定/store")}
    configure('exclude = ["~/秘密"]')
    host(home / "秘密").turn("confidential", "1")
    thread = host(project, clock=time.time)
    thread.ask("質問")
    if host is Claude:
        thread.tool("Edit", {"file_path": f"{project}/表.py"}, "ok")
    thread.answer("答え")
    thread.stop(env=env)
    thread.summary() if host is Claude else thread.event("task_complete")
    page = read(project, env=env)
    assert (pairs(page), page) == ([("質問", "答え")], read(project, env=env | {"LANG": "C.UTF-8"}))
    for options in ((), ("--project", project), ("--repo", project)):
        [run] = json_lines("log", "--json", *options, env=env)
        assert (run["project"], run["repo"]) == (str(project), str(project))
    assert len(json_lines("log", "--json", "--file", project / "表.py", env=env)) == (host is Claude)
    assert (
        "質問"
        in turnfeed(
            "follow", "--from-start", "--timeout", 1, "--project", project, env=env, status=124
        ).stdout
    )
    for command in (["usage", "--by", "project"], ["show", run["id"]], ["export", "--format", "csv"]):
        assert "案件" in turnfeed(*command, env=env).stdout
    assert "Erased 1 run" in turnfeed("forget", "--project", project, "--yes", env=env).stdout
