"""A `tool` part as steps: the call, the edits that it made, and the plan that it set."""

from ..edits import edit_from_diff, edit_from_texts
from ..fields import absolute_path, epoch_ms, label, mapping, mappings, plan_step, string
lazy from ...model.saved import Json

_KINDS = {
    **dict.fromkeys(("read", "skill"), "read"),
    **dict.fromkeys(("edit", "multiedit", "write", "apply_patch", "patch"), "edit"),
    **dict.fromkeys(("bash", "shell"), "execute"),
    **dict.fromkeys(("grep", "glob", "list", "lsp"), "search"),
    **dict.fromkeys(("webfetch", "websearch", "codesearch"), "fetch"),
    **dict.fromkeys(("task", "todowrite", "todoread"), "think"),
    **dict.fromkeys(("plan_enter", "plan_exit"), "switch_mode"),
}
_STATUSES = {"pending": "pending", "running": "in_progress", "completed": "completed", "error": "failed"}
# OpenCode stops after these. A refusal "with the following feedback" goes to the model instead.
REFUSALS = (
    "The user rejected permission to use this specific tool call.",
    "The user dismissed this question",
)
_ABORTED = "<shell_metadata>\nUser aborted the command"


def call_steps(part: Json, id: str, folder: str) -> list[Json]:
    """`folder` is where relative paths start."""
    name, state = label(part.get("tool")), mapping(part.get("state"))
    arguments, metadata, times = (mapping(state.get(field)) for field in ("input", "metadata", "time"))
    output = string(state.get("output") or state.get("error"))
    files = mappings(metadata.get("files")) or [{"filePath": arguments.get("filePath")}]
    paths = [_path(file.get(field), folder) for file in files for field in ("filePath", "movePath")]
    call: Json = {
        "type": "tool",
        "id": id,
        "name": name,
        "kind": _KINDS.get(name, "other"),
        "status": _STATUSES.get(label(state.get("status")), "pending"),
        "input": arguments,
        "paths": [path for path in paths if path],
        "started_at": epoch_ms(times.get("start")) or None,
        "completed_at": epoch_ms(times.get("end")) or None,
    }
    if output:
        call["output"] = output
    if call["kind"] == "execute":
        # A command that fails, or is stopped, is `completed` all the same.
        code = metadata.get("exit") if type(metadata.get("exit")) is int else None
        call |= {"command": string(arguments.get("command")), "exit_code": code}
        if code or (code is None and _ABORTED in output[-200:]):
            call["status"] = "failed"
    if call["status"] != "completed":
        return [call]
    if name == "todowrite":
        return [call, plan_step(arguments.get("todos"), "content")]
    return [call, *_edits(call, metadata, folder)] if call["kind"] == "edit" else [call]


def was_refused(part: Json) -> bool:
    """A `task` call fails with its sub-agent's refusal, but its own turn goes on."""
    return part.get("tool") != "task" and string(mapping(part.get("state")).get("error")).endswith(REFUSALS)


def is_answered_by_a_request(part: Json) -> bool:
    """Whether OpenCode goes on to give the model this call's result."""
    is_orphan = mapping(mapping(part.get("state")).get("metadata")).get("interrupted")
    return not (is_orphan or mapping(part.get("metadata")).get("providerExecuted"))


def _path(value: object, folder: str) -> str:
    return absolute_path(value) or (f"{folder}/{label(value)}" if folder and label(value) else "")


def _edits(call: Json, metadata: Json, folder: str) -> list[Json]:
    id, at, arguments = call["id"], call["completed_at"], call["input"]
    if files := mappings(metadata.get("files")):
        return [_patched(id, file, folder, at) for file in files if _path(file.get("filePath"), folder)]
    if not call["paths"]:
        return []
    path = call["paths"][0]
    if call["name"] == "write":
        edit = edit_from_texts(id, path, None, string(arguments.get("content")), at)
        # What the file held before is recorded nowhere.
        return [edit | {"kind": "update", "exact": False} if metadata.get("exists") else edit]
    if arguments.get("oldString") == "":
        return [edit_from_texts(id, path, None, string(arguments.get("newString")), at)]
    return [_trimmed(edit_from_diff(id, path, string(metadata.get("diff")), at))]


def _patched(call: str, file: Json, folder: str, at: int | None) -> Json:
    old, new = (_path(file.get(field), folder) for field in ("filePath", "movePath"))
    kind = file["type"] if file.get("type") in ("add", "delete") else "update"
    diff = string(file.get("patch") or file.get("diff"))
    return _trimmed(edit_from_diff(call, new or old, diff, at, kind=kind, old_path=old))


def _trimmed(edit: Json) -> Json:
    """A tool's diff lacks the indentation that all its lines share. A file's first line has none."""
    starts_the_file = edit["diff"].startswith(("@@ -1,", "@@ -1 ", "@@ -0,"))
    return edit if starts_the_file else edit | {"exact": False}
