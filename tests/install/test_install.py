import json
import os
import stat
import subprocess
from pathlib import Path

import pytest

from tests.commands import start, turnfeed
from tests.install.files import FILES, append_stop_hook, commands, group, load, settings_of, write
from turnfeed.cli.main import run
from turnfeed.receipts.paths import store_home

THEIRS = {"description": "mine", "hooks": {"PreToolUse": [group("lint")], "Stop": [group("say done")]}}
PRETTY = json.dumps(THEIRS, indent=2) + "\n"
SPELLINGS = {
    "bom": "\ufeff" + PRETTY,
    "crlf": PRETTY.replace("\n", "\r\n"),
    "tabs": json.dumps(THEIRS, indent="\t"),
    "one line": json.dumps(THEIRS, separators=(",", ":")),
    "by hand": '{\n    "z": [1.50, 1e3],  "a": "\\u00e9 日本語 \\/ \\udcb2",\n\n    "b" : {}\n}\n\n',
}
each_host = pytest.mark.parametrize("host", FILES)


def files_under(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_both_hosts_get_their_synchronous_hooks():
    done = turnfeed("install")
    for host, name in (("claude", "process-turn"), ("codex", "codex-hook")):
        events = load(settings_of(host))["hooks"]
        assert list(events) == ["SessionStart", "Stop", "SessionEnd"]
        for [only] in events.values():
            [hook] = only["hooks"]
            assert hook.keys() == {"type", "command", "timeout"}
            assert f" {name} --home {store_home()} --config /" in hook["command"]
        assert events["Stop"][0]["hooks"][0]["timeout"] > 7
    assert "Hooks need review" in done.stdout
    assert os.listdir(settings_of("codex").parent) == ["hooks.json"], "trust is the user's to give"


@each_host
def test_one_host_can_be_chosen(host):
    turnfeed("install", "--host", host)
    assert [name for name in FILES if settings_of(name).exists()] == [host]


def test_the_hosts_own_variables_move_their_settings(home):
    env = {"CLAUDE_CONFIG_DIR": str(home / "a"), "CODEX_HOME": str(home / "b")}
    turnfeed("install", env=env)
    assert commands(home / "a/settings.json") and commands(home / "b/hooks.json")
    assert not any(settings_of(host).parent.exists() for host in FILES)


def test_project_scope_keeps_paths_out_of_the_settings_that_people_commit(project):
    subprocess.run(["git", "init", "-q", project], check=True)
    write(project / ".gitignore", "settings.local.json\n")
    done = turnfeed("install", "--scope", "project", cwd=project)
    assert os.listdir(project / ".claude") == ["settings.local.json"]
    assert os.listdir(project / ".codex") == ["hooks.json"]
    assert done.stdout.count(".gitignore") == 1
    assert "add .codex/hooks.json to .gitignore" in done.stdout
    assert not settings_of("claude").exists()

    turnfeed("uninstall", "--scope", "project", cwd=project)
    assert load(project / ".claude/settings.local.json") == load(project / ".codex/hooks.json") == {}


def test_a_second_install_touches_nothing(home):
    turnfeed("install")
    before = {path: path.stat().st_mtime_ns for path in files_under(home)}
    assert turnfeed("install").stdout.count("already") == 2
    assert {path: path.stat().st_mtime_ns for path in files_under(home)} == before


@pytest.mark.parametrize("command", ["install", "uninstall"])
def test_a_dry_run_shows_the_change_and_makes_none(home, command):
    settings = {"hooks": {"Stop": [group("turnfeed process-turn")]}, "key": "a secret"}
    write(settings_of("claude"), json.dumps(settings).encode())
    before = {path: path.read_bytes() for path in files_under(home)}
    shown = turnfeed(command, "--dry-run").stdout
    assert "would change" in shown and "process-turn" in shown and "a secret" not in shown
    assert {path: path.read_bytes() for path in files_under(home)} == before
    assert not os.path.exists(store_home())


@each_host
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_everything_else_in_the_file_is_kept_to_the_byte(host, spelling):
    original = SPELLINGS[spelling].encode()
    path = write(settings_of(host), original)
    turnfeed("install", "--host", host)
    assert "turnfeed" in commands(path)[-1]
    remaining = iter(path.read_bytes())
    assert all(byte in remaining for byte in original), "install may only insert"
    turnfeed("uninstall", "--host", host)
    assert path.read_bytes() == original


@pytest.mark.parametrize(("indent", "newline"), [(2, "\n"), (4, "\r\n"), ("\t", "\n")])
def test_our_entries_follow_the_files_style(indent, newline):
    path = write(settings_of("claude"), json.dumps(THEIRS, indent=indent).replace("\n", newline))
    turnfeed("install")
    assert path.read_bytes().decode() == json.dumps(load(path), indent=indent).replace("\n", newline)


@pytest.mark.parametrize("content", ["", " \n", "\ufeff", '{"hooks": null}', '{"hooks": {"Stop": []}}'])
def test_settings_that_say_nothing_are_filled(content):
    path = write(settings_of("claude"), content)
    turnfeed("install")
    assert len(commands(path)) == len(commands(path, "SessionEnd")) == 1


def test_entries_of_unknown_shapes_are_passed_over():
    odd = {
        "hooks": {"Stop": [7, {"hooks": "x"}, {"hooks": [None, {"command": 3}, {"command": "'"}]}], "X": 1}
    }
    path = write(settings_of("claude"), odd)
    turnfeed("install")
    assert len(load(path)["hooks"]["Stop"]) == 4
    turnfeed("uninstall")
    assert load(path) == odd


@pytest.mark.parametrize("command", ["install", "uninstall"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{\n  "a": 1,\n  // why\n}', ":3:3: not valid JSON"),
        (b'{\n"a": "caf\xe9"}', ":2: not UTF-8"),
        ("{}".encode("utf-16"), ":1: not UTF-8"),
        (b"[]", ":1: the settings must be a JSON object"),
        (b'{"hooks": []}', ': "hooks" must be an object'),
        (b'{"hooks": {"Stop": {}}}', ': "hooks.Stop" must be a list'),
        pytest.param(b"[" * 200_000, ": not valid JSON", id="deep"),
    ],
)
def test_settings_that_do_not_parse_are_named_and_left_alone(command, content, message):
    path = write(settings_of("claude"), content)
    done = turnfeed(command, status=1)
    assert f"{path}{message}" in done.stderr
    assert path.read_bytes() == content
    assert "Codex" in done.stdout


def test_a_folder_in_place_of_the_settings_is_named():
    settings_of("claude").mkdir(parents=True)
    assert f"{settings_of('claude')}: cannot be read" in turnfeed("install", status=1).stderr


def test_a_store_path_that_json_cannot_hold_is_refused(home):
    done = turnfeed("install", env={"TURNFEED_HOME": f"{home}/caf\udce9"}, status=1)
    assert "not UTF-8" in done.stderr
    assert not settings_of("claude").exists()


def test_a_link_is_written_through_and_the_mode_is_kept(home):
    target = write(home / "dotfiles/claude.json", THEIRS)
    target.chmod(0o640)
    link = settings_of("claude")
    link.parent.mkdir()
    link.symlink_to("../dotfiles/claude.json")
    turnfeed("install")
    assert link.is_symlink() and len(commands(target)) == 2
    assert mode(target) == 0o640
    assert os.listdir(target.parent) == ["claude.json"]


def test_for_read_only_settings_the_entry_is_printed():
    path = write(settings_of("claude"), THEIRS)
    path.chmod(0o444)
    message, _, printed = turnfeed("install", status=1).stderr.partition("\n")
    assert "read-only" in message and load(path) == THEIRS

    path.chmod(0o644)
    write(path, printed)
    assert "already" in turnfeed("install", "--host", "claude").stdout


def test_the_old_file_is_backed_up_privately():
    write(settings_of("claude"), PRETTY).chmod(0o644)
    done = turnfeed("install")
    [backup] = Path(store_home(), "backups").iterdir()
    assert backup.read_text() == PRETTY and str(backup) in done.stdout
    assert {mode(path) & 0o077 for path in [Path(store_home()), *Path(store_home()).rglob("*")]} == {0}


def backups():
    return sorted(Path(store_home(), "backups").glob("*"))


def leave_backups_of_0_9_0(*labels):
    for label in labels:
        for day in range(1, 6):
            name = f"{label}-2026010{day}-120000-a1b2c3d4.json"
            os.utime(write(Path(store_home(), "backups", name), '{"env": {"KEY": "made-up"}}'), (day, day))


def test_only_the_newest_backups_are_kept():
    leave_backups_of_0_9_0("claude-user", "claude-project")
    write(settings_of("claude"), PRETTY)
    turnfeed("install")
    *older, newest = [path for path in backups() if "user" in path.name]
    assert [path.name.split("-")[2] for path in older] == ["20260104", "20260105"]
    assert newest.read_text() == PRETTY and len(backups()) == 8


def test_uninstall_removes_the_hosts_backups_and_makes_none():
    turnfeed("install")
    leave_backups_of_0_9_0("claude-user", "claude-project", "codex-user")
    assert "would delete 10 backups" in turnfeed("uninstall", "--dry-run").stdout
    assert len(backups()) == 15
    assert "deleted 10 backups" in turnfeed("uninstall", "--host", "claude").stdout
    assert {path.name.split("-")[0] for path in backups()} == {"codex"}
    write(settings_of("codex"), "{}")
    turnfeed("uninstall")
    assert backups() == []


def test_backups_outlast_an_uninstall_that_finds_the_settings_broken():
    leave_backups_of_0_9_0("claude-user")
    write(settings_of("claude"), "{")
    turnfeed("uninstall", status=1)
    assert len(backups()) == 5


def test_a_write_that_fails_leaves_the_old_file_and_no_draft(monkeypatch, capsys):
    path = write(settings_of("claude"), PRETTY)

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "replace", full_disk)
    assert run(["install", "--host", "claude"]) == 1
    assert "No space left" in capsys.readouterr().err
    assert path.read_text() == PRETTY and os.listdir(path.parent) == [path.name]


def test_installs_at_once_add_one_hook():
    path = write(settings_of("claude"), THEIRS)
    processes = [start("install") for _ in range(6)]
    assert [process.communicate(timeout=120)[1] for process in processes] == [""] * 6
    assert len(commands(path)) == 2
    assert len(os.listdir(Path(store_home(), "backups"))) == 1


@pytest.mark.parametrize(
    "old",
    [
        {"command": "turnfeed process-turn", "async": True},
        {"command": "'/old place/python' -E '/old place/turnfeed' process-turn --home /x || exit 1"},
        {"command": r"/old\ place/turnfeed process-turn"},
        {"command": "/old/turnfeed", "args": ["process-turn"]},
    ],
)
def test_an_old_entry_is_known_by_its_command_and_updated_in_place(old):
    ours = {"hooks": [{"type": "command", "timeout": 99, **old}]}
    path = write(settings_of("claude"), {"hooks": {"Stop": [group("first"), ours, group("last"), ours]}})
    turnfeed("install")
    first, updated, last = load(path)["hooks"]["Stop"]
    assert (first, last) == (group("first"), group("last"))
    assert updated == group(*commands(path, "SessionEnd"), timeout=99)


@pytest.mark.parametrize(
    "theirs",
    [
        "say done && turnfeed process-turn",
        "turnfeed process-turn;say done",
        "turnfeed process-turn | tee log",
        "echo turnfeed process-turn",
        "/opt/not-turnfeed process-turn",
        "turnfeed log --limit 1",
    ],
)
def test_a_command_of_the_users_own_is_never_edited(theirs):
    path = write(settings_of("claude"), {"hooks": {"Stop": [group(theirs)]}})
    turnfeed("install")
    assert commands(path)[0] == theirs
    turnfeed("uninstall")
    assert commands(path) == [theirs]


def test_uninstall_keeps_the_data_and_a_hook_that_shares_our_group():
    kept = write(Path(store_home(), "turnfeed.db"), "data")
    path = write(settings_of("claude"), {"hooks": {"Stop": [group("turnfeed process-turn", "say done")]}})
    assert store_home() in turnfeed("uninstall").stdout
    assert load(path) == {"hooks": {"Stop": [group("say done")]}}
    assert kept.read_text() == "data"


@pytest.mark.parametrize(("command", "left"), [("install", ["codex-hook"]), ("uninstall", [])])
def test_claudes_hooks_that_codex_imported_are_ours_too(command, left):
    turnfeed("install", "--host", "claude")
    path = write(settings_of("codex"), load(settings_of("claude")))
    append_stop_hook(path, "say done")
    turnfeed(command)
    *ours, theirs = commands(path)
    assert ([line.split()[3] for line in ours], theirs) == (left, "say done")
    assert "process-turn" not in path.read_text()


def test_uninstall_with_nothing_installed_creates_nothing(home):
    before = set(home.rglob("*"))
    assert turnfeed("uninstall").stdout.count("no hooks of ours") == 2
    assert set(home.rglob("*")) == before


def test_uninstall_warns_of_each_codex_hook_that_it_shifts():
    path = write(settings_of("codex"), THEIRS)
    assert "moves" not in turnfeed("install").stdout
    append_stop_hook(path, "later \x1b[2J")
    shown = turnfeed("uninstall").stdout
    assert shown.count("trust it again") == 1
    assert "`later \\x1b[2J`" in shown


@pytest.mark.parametrize(
    ("content", "reason"), [("\ufeff{}", "byte order mark"), ('{"x": 1}', 'the key "x"')]
)
def test_install_says_when_codex_will_ignore_the_file(content, reason):
    write(settings_of("codex"), content)
    assert reason in turnfeed("install").stdout
