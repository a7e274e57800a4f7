"""Writes the records of edits and commands, in the shapes that tests/real_hosts/test_diff.py sees."""

import difflib
import re
import uuid

from tests.hosts import Claude


def call(claude, name, arguments, output="ok", result=None, failed=False, **row):
    id = f"toolu_{uuid.uuid4().hex}"
    claude.reply([{"type": "tool_use", "id": id, "name": name, "input": arguments}], "tool_use", **row)
    block = {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed}
    claude.user([block], **row, **({"toolUseResult": result} if result else {}))


def write(claude, path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode())
    result = {"type": "create", "filePath": str(path), "content": content, "structuredPatch": []}
    call(claude, "Write", {"file_path": str(path), "content": content}, result=result)


def edit(claude, path, old, new, *, is_long=False):
    before = path.read_text()
    path.write_text(after := before.replace(old, new, 1))
    result = {
        "filePath": str(path),
        "oldString": old,
        "newString": new,
        "originalFile": None if is_long else before,
        "structuredPatch": _for_display(before, after),
    }
    call(claude, "Edit", {"file_path": str(path), "old_string": old, "new_string": new}, result=result)


def _for_display(*texts):
    shown = [re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), text).splitlines() for text in texts]
    hunks = []
    for line in list(difflib.unified_diff(*shown, lineterm=""))[2:]:
        if numbers := re.match(r"@@ -(\d+),?(\d*) \+(\d+),?(\d*)", line):
            names = ("oldStart", "oldLines", "newStart", "newLines")
            hunks.append({name: int(n or 1) for name, n in zip(names, numbers.groups(), strict=True)})
        else:
            hunks[-1].setdefault("lines", []).append(line)
    return hunks


def finish(claude, answer="Done."):
    claude.answer(answer)
    claude.summary()


def subagent_of(claude, task):
    agent = Claude(claude.project, claude.id, clock=claude.clock)
    agent.path = claude.path.with_suffix("") / "subagents" / "agent-a1.jsonl"
    agent.path.parent.mkdir(parents=True)
    agent.prompt_id = claude.prompt_id
    agent.user(task, isSidechain=True)
    return agent


def command(codex, line, output="", exit_code=0, **event):
    item = {"type": "CommandExecution", "id": uuid.uuid4().hex, "command": ["/bin/bash", "-lc", line]}
    codex.event("item_completed", item=item | {"aggregated_output": output, "exit_code": exit_code}, **event)


def patch(codex, changes, status="completed"):
    item = {"type": "FileChange", "id": uuid.uuid4().hex, "changes": changes, "status": status}
    codex.event("item_completed", item=item)
