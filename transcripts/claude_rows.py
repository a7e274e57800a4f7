"""What a single row of a Claude Code transcript says."""

from __future__ import annotations

from ..model.clock import from_iso
from ..model.turn import Request
from .fields import (
    content_parts,
    content_text,
    count,
    has_counts,
    label,
    mapping,
    mappings,
    plan_event,
    version_numbers,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..model.turn import Json

_FIRST_VERSION_WITH_SUMMARY = [2, 1, 270]
_ECHOES = ("<local-command-", "<bash-stdout>", "<bash-stderr>")
_INJECTED_TAGS = ("system-reminder", "ide_opened_file", "ide_selection", "ide_diagnostics")
_TOOL_KINDS = {
    **dict.fromkeys(("Read", "NotebookRead"), "read"),
    **dict.fromkeys(("Write", "Edit", "MultiEdit", "NotebookEdit"), "edit"),
    **dict.fromkeys(("Bash", "PowerShell"), "execute"),
    **dict.fromkeys(("Grep", "Glob", "LS"), "search"),
    **dict.fromkeys(("WebFetch", "WebSearch", "web_fetch", "web_search"), "fetch"),
    **dict.fromkeys(("Agent", "Task", "TodoWrite"), "think"),
    **dict.fromkeys(("EnterPlanMode", "ExitPlanMode"), "switch_mode"),
}


def typed_input(content: object) -> tuple[str, str]:
    """A user row's kind and its text as the person typed it.

    The kind is `prompt`, `notification`, `command` (a prompt only if the model replies), `interrupt`,
    or `echo` for what no one typed.
    """
    text = "\n".join(filter(None, map(_without_injected, content_parts(content))))
    if not text or text.startswith(_ECHOES):
        return "echo", ""
    if text.startswith("[Request interrupted by user"):
        return "interrupt", ""
    if text.startswith("<task-notification>"):
        return "notification", text
    if text.startswith("<bash-input>"):
        return "command", "!" + _tagged(text, "bash-input")
    if text.startswith(("<command-name>", "<command-message>")):
        name = _tagged(text, "command-name").removeprefix("/")
        return "command", f"/{name} {_tagged(text, 'command-args')}"
    return "prompt", text


def _without_injected(text: str) -> str:
    text = text.strip()
    for tag in _INJECTED_TAGS:
        opening, closing = f"<{tag}>", f"</{tag}>"
        while text.startswith(opening) and closing in text:
            text = text.partition(closing)[2].lstrip()
        while text.endswith(closing) and "\n" + opening in text:
            text = text.rpartition("\n" + opening)[0].rstrip()
    return text


def _tagged(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0]


def predates(row: Json, at: int) -> bool:
    """Whether a row was made before a time. A prompt's time says nothing: it may have waited in the queue."""
    kind, _ = typed_input(mapping(row.get("message")).get("content"))
    prompt = row.get("type") == "user" and kind in ("prompt", "notification") and not row.get("isMeta")
    return not prompt and (from_iso(row.get("timestamp")) or at) < at


def writes_summary(version: object) -> bool:
    """Whether this version of Claude Code can be counted on to write `stop_hook_summary`."""
    return version_numbers(version) >= _FIRST_VERSION_WITH_SUMMARY


def stop_was_refused(summary: Json) -> bool:
    """Whether a Stop hook added context or blocked. One that merely failed lets the turn end."""
    errors, failed = summary.get("hookErrors"), summary.get("failedHookErrorIndexes")
    blocked = type(errors) is list and type(failed) is list and len(errors) > len(failed)
    return blocked or bool(summary.get("hookAdditionalContext"))


def tool_events(block: Json) -> list[Json]:
    name, arguments = label(block.get("name")), mapping(block.get("input"))
    path = label(arguments.get("file_path") or arguments.get("notebook_path"))
    call = {
        "type": "tool",
        "id": label(block.get("id")),
        "name": name,
        "kind": _TOOL_KINDS.get(name, "other"),
        "status": "pending",
        "input": arguments,
        "paths": [path] if path else [],
    }
    return [call, plan_event(arguments.get("todos"), "content")] if name == "TodoWrite" else [call]


def result_event(block: Json) -> Json:
    return {
        "type": "tool",
        "id": label(block.get("tool_use_id")),
        "status": "failed" if block.get("is_error") is True else "completed",
        "output": content_text(block.get("content")),
    }


def requests(key: str, message: Json, at: int | None) -> list[Request]:
    usage, model = mapping(message.get("usage")), label(message.get("model"))
    if not has_counts(usage):
        return []
    found = [_request(key, model, usage, at, "fast" if usage.get("speed") == "fast" else "")]
    for index, step in enumerate(mappings(usage.get("iterations"))):
        # The API leaves these steps out of the message's own counts, and bills them on top.
        if step.get("type") in ("advisor_message", "compaction"):
            found.append(_request(f"{key}:{index}", label(step.get("model")) or model, step, at, ""))
    return found


def _request(key: str, model: str, usage: Json, at: int | None, tier: str) -> Request:
    return Request(
        key,
        model,
        at,
        input=count(usage.get("input_tokens")),
        output=count(usage.get("output_tokens")),
        cache_read=count(usage.get("cache_read_input_tokens")),
        cache_write=count(usage.get("cache_creation_input_tokens")),
        cache_write_1h=count(mapping(usage.get("cache_creation")).get("ephemeral_1h_input_tokens")),
        reasoning=count(mapping(usage.get("output_tokens_details")).get("thinking_tokens")),
        tier=tier,
    )
