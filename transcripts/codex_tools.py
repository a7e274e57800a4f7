"""Tool calls out of Codex's response items and item events."""

from __future__ import annotations

import json
import os
import re

from .fields import content_text, label, mapping, mappings, plan_event, string, strings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..model.turn import Json

_KINDS = {
    **dict.fromkeys(("exec", "exec_command", "shell", "shell_command", "write_stdin"), "execute"),
    "apply_patch": "edit",
    "update_plan": "think",
    "view_image": "read",
}
_COMMAND_KINDS = {"read": "read", "list_files": "read", "search": "search"}
_JS_STRING = r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)"""


def call_events(payload: Json, cwd: str) -> list[Json]:
    """A call that the model made directly."""
    name, namespace = label(payload.get("name")), label(payload.get("namespace"))
    arguments = _decoded(string(payload["arguments"])) if "arguments" in payload else payload.get("input")
    call = _call(payload.get("call_id"), f"{namespace}.{name}" if namespace else name, arguments, "pending")
    if name == "apply_patch":
        patch = string(arguments) or string(mapping(arguments).get("input"))
        named = re.findall(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", patch, re.MULTILINE)
        call["paths"] = _absolute(named, cwd)
    return [call, plan_event(mapping(arguments).get("plan"), "step")] if name == "update_plan" else [call]


def script_events(payload: Json) -> list[Json]:
    """In code mode each tool that the script calls leaves an item, except `update_plan`."""
    events: list[Json] = []
    for index, source in enumerate(string(payload.get("input")).split("tools.update_plan(")[1:]):
        source = source.partition("await tools.")[0]
        steps = re.findall(r"""\bstep["']?\s*:\s*""" + _JS_STRING, source)
        statuses = re.findall(r"""\bstatus["']?\s*:\s*["'`](\w+)""", source)
        plan = [
            {"step": _decoded(f'"{step[1:-1]}"', step[1:-1]), "status": status}
            for step, status in zip(steps, statuses, strict=False)
        ]
        id = f"{label(payload.get('call_id'))}:{index}"
        events += [_call(id, "update_plan", {"plan": plan}, "completed"), plan_event(plan, "step")]
    return events


def output_event(payload: Json) -> Json:
    """What the model was told of a call. Only its first lines tell how a command ended."""
    output = content_text(payload.get("output"))
    ending = re.search(
        r"""(?:exited with code|Exit code:|"exit_code":) ?(-?\d+)|Process running""", output[:200]
    )
    status = "completed"
    if ending and ending[1] != "0":
        status = "failed" if ending[1] else "in_progress"
    return {"type": "tool", "id": label(payload.get("call_id")), "status": status, "output": output}


def item_event(item: Json, cwd: str) -> Json | None:
    """A finished call: an item of a paginated rollout, or an `_end` event of a legacy one."""
    kind, id = item.get("type"), item.get("id") or item.get("call_id")
    failed = item.get("status") in ("failed", "declined") or item.get("success") is False
    status = "failed" if failed else "completed"
    if kind == "CommandExecution":
        call = _call(id, "exec_command", {"cmd": command_line(item)}, status)
        call["output"] = string(item.get("aggregated_output"))
        parsed = mappings(item.get("parsed_cmd"))
        if len(parsed) == 1:
            call["kind"] = _COMMAND_KINDS.get(label(parsed[0].get("type")), "execute")
            call["paths"] = _absolute([parsed[0].get("path")], cwd)
    elif kind in ("FileChange", "patch_apply_end"):
        changes = mapping(item.get("changes"))
        call = _call(id, "apply_patch", changes, status)
        call["output"] = string(item.get("stdout")) + string(item.get("stderr"))
        call["paths"] = _absolute([*changes, *(mapping(c).get("move_path") for c in changes.values())], cwd)
    elif kind in ("McpToolCall", "mcp_tool_call_end"):
        invocation, result = mapping(item.get("invocation")) or item, mapping(item.get("result"))
        error = string(result.get("Err")) or string(mapping(item.get("error")).get("message"))
        result = mapping(result.get("Ok")) or result
        name = f"mcp__{label(invocation.get('server'))}.{label(invocation.get('tool'))}"
        call = _call(
            id, name, invocation.get("arguments"), "failed" if error or result.get("isError") else status
        )
        call["output"] = error or content_text(result.get("content"))
    elif kind in ("WebSearch", "web_search_end"):
        call = _call(id, "web_search", {"query": item.get("query")}, status) | {"kind": "fetch"}
    else:
        return None
    return call


def command_line(item: Json) -> str:
    words = strings(item.get("command"))
    return words[2] if len(words) == 3 and words[1] in ("-lc", "-c") else " ".join(words)


def _call(id: object, name: str, arguments: object, status: str) -> Json:
    kind = _KINDS.get(name, "other")
    return {"type": "tool", "id": label(id), "name": name, "kind": kind, "status": status, "input": arguments}


def _decoded(text: str, default: str | None = None) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text if default is None else default


def _absolute(paths: list[object] | list[str], cwd: str) -> list[str]:
    return [os.path.normpath(os.path.join(cwd, path)) for path in map(label, paths) if path]
