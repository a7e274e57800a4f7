"""Settings files, and doctor's report, as the tests write and read them."""

import json
from pathlib import Path

from tests.commands import turnfeed

FILES = {"claude": ".claude/settings.json", "codex": ".codex/hooks.json"}
TURN = ("ask", "done")


def settings_of(host):
    return Path.home() / FILES[host]


def write(path, content):
    if isinstance(content, dict):
        content = json.dumps(content, indent=2) + "\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def load(path):
    return json.loads(path.read_bytes())


def script(path, body):
    write(path, f"#!/bin/sh\n{body}\n").chmod(0o755)
    return path


def group(*commands, **fields):
    return {"hooks": [{"type": "command", "command": command, **fields} for command in commands]}


def commands(path, event="Stop"):
    return [hook["command"] for group in load(path)["hooks"][event] for hook in group["hooks"]]


def append_stop_hook(path, command):
    settings = load(path) if path.exists() else {}
    settings.setdefault("hooks", {}).setdefault("Stop", []).append(group(command))
    write(path, settings)


def stop_payload(project):
    """Write a Claude transcript of TURN, and return the payload of its Stop."""
    rows = [
        {
            "type": role,
            "cwd": str(project),
            "message": {"role": role, "content": [{"type": "text", "text": text}]},
        }
        for role, text in zip(("user", "assistant"), TURN, strict=True)
    ]
    path = write(Path.home() / ".claude/projects/p/thread.jsonl", "\n".join(map(json.dumps, rows)))
    return {"session_id": "thread", "cwd": str(project), "transcript_path": str(path)}


def doctor(*args, status=0, **options):
    """The checks, as {"subject.name": check}. Of two with one name, the worse."""
    report = json.loads(turnfeed("doctor", "--json", *args, status=status, **options).stdout)
    assert report["ok"] == (status == 0)
    order = ["ok", "skipped", "warning", "failed"]
    for check in report["checks"]:
        assert bool(check["fix"]) == (check["status"] in ("warning", "failed")), check
    checks = sorted(report["checks"], key=lambda check: order.index(check["status"]))
    return {f"{check['subject']}.{check['name']}": check for check in checks}


def failed(checks):
    return {name for name, check in checks.items() if check["status"] == "failed"}
