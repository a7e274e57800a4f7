"""What Codex's records say of a tool call.

The model's own call and output are response items. A paginated rollout, and a legacy one for some tools,
also has an item of the finished call, which says more.
"""

import json
import re

from ...model.paths import joined
from ..fields import command_line, content_text, label, mapping, mappings, plan_step, string, strings
lazy from ...model.saved import Json

SHELLS = ("exec_command", "shell", "shell_command", "local_shell", "container.exec")

_KINDS = {
    **dict.fromkeys((*SHELLS, "exec", "write_stdin"), "execute"),
    **dict.fromkeys(("update_plan", "spawn_agent"), "think"),
    "apply_patch": "edit",
    "view_image": "read",
    "web_search": "fetch",
    "tool_search": "search",
}
_COMMAND_KINDS = {"read": "read", "list_files": "read", "search": "search"}
JS_STRING = r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)"""
PATCHED_FILE = r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\r?$"


def call_steps(payload: Json, cwd: str) -> list[Json]:
    """A call that the model made directly."""
    name, namespace = label(payload.get("name")), label(payload.get("namespace"))
    arguments = payload.get("arguments", payload.get("input", payload.get("action")))
    if "arguments" in payload and type(arguments) is str:
        arguments = _decoded(arguments)
    # The API's own tools are told by their type alone.
    name = name or label(payload.get("type")).removesuffix("_call")
    call = tool_step(payload.get("call_id"), f"{namespace}.{name}" if namespace else name, arguments)
    if name in SHELLS:
        call["command"] = command_line(mapping(arguments))
    if patch := patch_in(name, arguments):
        folder = joined(cwd, label(mapping(arguments).get("workdir")))
        call |= {"kind": "edit", "paths": _absolute(re.findall(PATCHED_FILE, patch), folder)}
    elif name == "view_image":
        call["paths"] = _absolute([mapping(arguments).get("path")], cwd)
    return [call, plan_step(mapping(arguments).get("plan"), "step")] if name == "update_plan" else [call]


def patch_in(name: str, arguments: object) -> str:
    if name == "apply_patch":
        return string(arguments) or string(mapping(arguments).get("input"))
    # Before it had a tool for that, the model gave its patches to the shell.
    command = mapping(arguments).get("command", mapping(arguments).get("cmd")) if name in SHELLS else None
    line = string(command) or "\n".join(strings(command))
    before, found, patch = line.partition("*** Begin Patch")
    is_applied = (
        "apply_patch" in before or "applypatch" in before or before.split()[-1:] in ([], ["-lc"], ["-c"])
    )
    return patch if found and is_applied else ""


def script_steps(payload: Json) -> list[Json]:
    """In code mode each tool that the script calls leaves an item, except `update_plan`."""
    found: list[Json] = []
    for index, source in enumerate(string(payload.get("input")).split("tools.update_plan(")[1:]):
        source = source.partition("await tools.")[0]
        steps = re.findall(r"""\bstep["']?\s*:\s*""" + JS_STRING, source)
        statuses = re.findall(r"""\bstatus["']?\s*:\s*["'`](\w+)""", source)
        plan = [
            {"step": _decoded(f'"{step[1:-1]}"', step[1:-1]), "status": status}
            for step, status in zip(steps, statuses, strict=False)
        ]
        call = tool_step(f"{label(payload.get('call_id'))}:{index}", "update_plan", {"plan": plan})
        found += [call | {"status": "completed"}, plan_step(plan, "step")]
    return found


def item_step(item: Json, cwd: str) -> Json | None:
    """A finished call: an item of a paginated rollout, or an `_end` event of a legacy one."""
    describe = _ITEMS.get(label(item.get("type")))
    if describe is None:
        return None
    failed = item.get("status") in ("failed", "declined") or item.get("success") is False
    status = "failed" if failed or item.get("exit_code") not in (None, 0) else "completed"
    return {"status": status} | describe(item, label(item.get("id") or item.get("call_id")), cwd)


def _command(item: Json, id: str, cwd: str) -> Json:
    call = tool_step(id, "exec_command", {"cmd": command_line(item)})
    call |= {"output": string(item.get("aggregated_output")), "command": command_line(item)}
    call["exit_code"] = item["exit_code"] if type(item.get("exit_code")) is int else None
    parsed = mappings(item.get("parsed_cmd"))
    if len(parsed) == 1:
        call["kind"] = _COMMAND_KINDS.get(label(parsed[0].get("type")), "execute")
        call["paths"] = _absolute([parsed[0].get("path")], cwd)
    return call


def _file_change(item: Json, id: str, cwd: str) -> Json:
    changes = mapping(item.get("changes"))
    paths = _absolute([*changes, *(mapping(change).get("move_path") for change in changes.values())], cwd)
    output = string(item.get("stdout")) + string(item.get("stderr"))
    return tool_step(id, "apply_patch", changes) | {"output": output, "paths": paths}


def _mcp_call(item: Json, id: str, cwd: str) -> Json:
    invocation, result = mapping(item.get("invocation")) or item, mapping(item.get("result"))
    error = string(result.get("Err")) or string(mapping(item.get("error")).get("message"))
    result = mapping(result.get("Ok")) or result
    name = f"mcp__{label(invocation.get('server'))}.{label(invocation.get('tool'))}"
    call = tool_step(id, name, invocation.get("arguments")) | {
        "output": error or content_text(result.get("content"))
    }
    return call | {"status": "failed"} if error or result.get("isError") else call


def _web_search(item: Json, id: str, cwd: str) -> Json:
    return tool_step(id, "web_search", {"query": item.get("query")})


def _image_view(item: Json, id: str, cwd: str) -> Json:
    path = label(item.get("path")).removeprefix("file://")
    return tool_step(id, "view_image", {"path": path}) | {"paths": _absolute([path], cwd)}


def _image_generation(item: Json, id: str, cwd: str) -> Json:
    """Its `result` is the image itself."""
    call = tool_step(id, "image_generation", {"prompt": item.get("revised_prompt")})
    return call | {"paths": _absolute([item.get("saved_path")], cwd)}


def _dynamic_call(item: Json, id: str, cwd: str) -> Json:
    name = ".".join(filter(None, (label(item.get("namespace")), label(item.get("tool")))))
    output = string(item.get("error")) or content_text(item.get("content_items"))
    return tool_step(id, name, item.get("arguments")) | {"output": output}


def _agent_call(item: Json, id: str, cwd: str) -> Json:
    return tool_step(id, label(item.get("tool")) or "spawn_agent", {"prompt": item.get("prompt")})


def _extension(item: Json, id: str, cwd: str) -> Json:
    """Tools that are built on top of Codex, such as its search, name themselves in `kind`."""
    kind = label(item.get("kind")).replace(".", "_")
    for start, describe in (("web_search", _web_search), ("image_gen", _image_generation)):
        if kind.startswith(start):
            return describe(item, id, cwd)
    fields = {key: value for key, value in item.items() if key not in ("type", "kind", "id", "status")}
    return tool_step(id, kind or "extension", fields)


_ITEMS = {
    **dict.fromkeys(("CommandExecution", "exec_command_end"), _command),
    **dict.fromkeys(("FileChange", "patch_apply_end"), _file_change),
    **dict.fromkeys(("McpToolCall", "mcp_tool_call_end"), _mcp_call),
    **dict.fromkeys(("WebSearch", "web_search_end"), _web_search),
    **dict.fromkeys(("ImageView", "view_image_tool_call"), _image_view),
    **dict.fromkeys(("ImageGeneration", "image_generation_end"), _image_generation),
    "DynamicToolCall": _dynamic_call,
    "CollabAgentToolCall": _agent_call,
    "Extension": _extension,
}


def tool_step(id: object, name: str, arguments: object) -> Json:
    kind = _KINDS.get(name.rpartition(".")[2] if name.startswith("collaboration.") else name, "other")
    return {"type": "tool", "id": label(id), "name": name, "kind": kind, "input": arguments}


def _decoded(text: str, default: str | None = None) -> object:
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return text if default is None else default


def _absolute(paths: list[object] | list[str], cwd: str) -> list[str]:
    return [joined(cwd, path) for path in map(label, paths) if path]
