"""Tool calls as steps, with the edits and the plans that they make."""

import json
import re

from ...model.dates import from_iso
from ...model.paths import is_absolute, joined
from ..edits import CARRIAGE_RETURNS, edit_from_texts
from ..fields import label, mapping, plan_step, string, strings
from ..git import reported_in
from ..protocol import PERMISSION, QUESTION
from .messages import function_responses
lazy from ...model.saved import Json

# A call that needs permission is recorded like one that runs, so only these are known to wait.
WAITS = {"ask_user": QUESTION, "exit_plan_mode": PERMISSION}

_SHELL = "run_shell_command"
_KINDS = {
    _SHELL: "execute",
    **dict.fromkeys(("read_file", "read_many_files", "read_mcp_resource"), "read"),
    **dict.fromkeys(("write_file", "replace"), "edit"),
    **dict.fromkeys(("glob", "grep_search", "search_file_content", "list_directory"), "search"),
    **dict.fromkeys(("web_fetch", "google_web_search"), "fetch"),
    **dict.fromkeys(("invoke_agent", "delegate_to_agent", "write_todos", "update_topic"), "think"),
    **dict.fromkeys(("enter_plan_mode", "exit_plan_mode"), "switch_mode"),
}
_STATUSES = {"success": "completed", "error": "failed", "cancelled": "failed"}
_UNTRUSTED = ("<untrusted_context>\n", "\n</untrusted_context>")
# Gemini's own lines, which follow a command's output.
_TRAILER = (
    r"(?:\nExit Code: (-?\d{1,10}|\(none\)))?(\nSignal: .*)?"
    r"(?:\nBackground PIDs: .*)?(?:\nProcess Group PGID: .*)?\Z"
)


def is_over(call: Json) -> bool:
    return label(call.get("status")) in _STATUSES


def call_steps(call: Json, folder: str, asked_at: int | None) -> list[Json]:
    """`asked_at` is the time of the response that made the call. A call's own is that of its last change."""
    name, arguments = label(call.get("name")), mapping(call.get("args"))
    step: Json = {
        "type": "tool",
        "id": label(call.get("id")),
        "name": name,
        "kind": _KINDS.get(name, "other"),
        "status": _STATUSES.get(label(call.get("status")), "pending"),
        "input": arguments,
        "paths": _paths(name, arguments, folder),
        "started_at": asked_at,
    }
    if name == _SHELL:
        step["command"] = string(arguments.get("command"))
    if not is_over(call):
        return [step]
    step |= {"output": _output(call), "completed_at": from_iso(call.get("timestamp"))}
    if step["status"] == "failed":
        return [step]
    if name == _SHELL:
        # Git names a commit at the start of a line, where Gemini puts its label.
        printed = re.sub("(?m)^Output: ", "", step["output"], count=1)
        return [step | _command_result(step["output"]) | reported_in(printed)]
    if name == "write_todos":
        return [step, plan_step(arguments.get("todos"), "description")]
    return [step, *_edit(step, mapping(call.get("resultDisplay")))]


def result_step(result: Json, at: int | None) -> Json:
    """From a result alone, as the model was given it."""
    status = "failed" if "error" in mapping(result.get("response")) else "completed"
    return {"type": "tool", "id": result["id"], "status": status, "output": _text(result), "completed_at": at}


def report(calls: list[Json]) -> str | None:
    """What a sub-agent hands back with the call that ends its work. None if there is no such call."""
    for call in calls:
        if call.get("name") == "complete_task" and call.get("status") == "success":
            value: object = call.get("args")
            while type(value) is dict and len(value) == 1:
                [value] = value.values()
            return value if type(value) is str else json.dumps(value, ensure_ascii=False, indent=2)
    return None


def _paths(name: str, arguments: Json, folder: str) -> list[str]:
    named = [arguments.get("file_path"), arguments.get("absolute_path")] if name in _KINDS else []
    return [joined(folder, path) if folder else path for path in map(label, strings(named)) if path]


def _output(call: Json) -> str:
    """What the model was given. A rewritten result may also hold those of the calls beside it."""
    results = function_responses(call.get("result"))
    own = [result for result in results if result.get("id") == call.get("id")] or results
    return _text(own[0]) if own else string(call.get("result")) or string(call.get("resultDisplay"))


def _text(result: Json) -> str:
    response = mapping(result.get("response"))
    text = string(response.get("output")) or string(response.get("error"))
    return text.removeprefix(_UNTRUSTED[0]).removesuffix(_UNTRUSTED[1])


def _command_result(output: str) -> Json:
    """Gemini calls a command successful whatever its status, which it names unless that is 0."""
    if not output.startswith(("Output: ", "Command: ")):
        return {}  # It has timed out, or gone into the background.
    tail = "\n".join(output.rsplit("\n", 4)[1:])
    found = re.search(_TRAILER, f"\n{tail}")
    assert found
    code, signal = found[1], found[2] not in (None, "\nSignal: (none)", "\nSignal: 0")
    if signal or code == "(none)":
        return {"status": "failed"}
    return {"exit_code": int(code or 0), "status": "failed" if int(code or 0) else "completed"}


def _edit(step: Json, shown: Json) -> list[Json]:
    path = label(shown.get("filePath")) or next(iter(step["paths"]), "")
    before, after = shown.get("originalContent"), shown.get("newContent")
    if step["kind"] != "edit" or type(after) is not str or not is_absolute(path):
        return []
    # Older versions do not say whether the file is new.
    before = None if shown.get("isNewFile", not before) else string(before)
    if before and "\r\n" in before:
        after = re.sub("\r?\n", "\r\n", after)  # Gemini does that too, as it writes.
    edit = edit_from_texts(step["id"], path, before, after, step["completed_at"])
    # `replace` records both texts without their carriage returns.
    is_stripped = before and step["name"] == "replace" and "\r" not in before
    return [edit | {"lost": [CARRIAGE_RETURNS]} if is_stripped else edit]
