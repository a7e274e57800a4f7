"""An ACP tool call, merged from updates that each carry only what changed."""

import binascii
from collections.abc import Iterator

from ...model.paths import joined
from ..edits import PLACE, edit_from_texts
from ..fields import command_line, content_text, label, mapping, mappings, string
lazy from ...model.saved import Json

KINDS = ("read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode", "other")

# goose gives no kind, or calls everything `other`.
_GOOSE_KINDS = {
    "shell": "execute",
    **dict.fromkeys(("write", "edit", "text_editor"), "edit"),
    **dict.fromkeys(("read", "read_image", "tree"), "read"),
}
_SEND_WHOLE_FILES = ("gemini",)
_FIELDS = ("name", "title", "kind", "status", "rawInput", "rawOutput", "content", "locations")


class Call:
    def __init__(self, id: str, host: str) -> None:
        self.id, self._host = id, host
        self._fields: Json = {}
        self._meta: Json = {}
        self._diffs: list[Json] = []
        self._terminal = ""
        self._printed = bytearray()
        self._exit_status: Json = {}
        self.started_at: int | None = None
        self.completed_at: int | None = None

    def update(self, fields: Json) -> None:
        self._fields.update({key: fields[key] for key in _FIELDS if fields.get(key) not in (None, [], {})})
        meta = mapping(fields.get("_meta"))
        # The first update names the tool, and a later one has other things under the same keys.
        self._meta = meta | self._meta
        delta = mapping(meta.get("terminal_output_delta") or meta.get("terminal_output"))
        self._printed += string(delta.get("data")).encode("utf-8", "replace")
        content = mappings(fields.get("content"))
        self._diffs = [item for item in content if item.get("type") == "diff"] or self._diffs
        for item in content:
            self._terminal = label(item.get("terminalId")) or self._terminal

    def note_time(self, at: int) -> None:
        """Call it after each update."""
        self.started_at = self.started_at or at
        if self.status in ("completed", "failed"):
            self.completed_at = self.completed_at or at

    def add_content(self, item: object) -> None:
        self.update({"content": [*mappings(self._fields.get("content")), item]})

    def terminal_update(self, update: Json) -> None:
        """In v2 a command's output comes apart from its call, whole or in pieces, in base64."""
        if update.get("terminalId") != self._terminal:
            return
        self._exit_status = mapping(update.get("exitStatus")) or self._exit_status
        if "output" in update:
            self._printed.clear()
        try:
            self._printed += binascii.a2b_base64(
                string((mapping(update.get("output")) or update).get("data"))
            )
        except ValueError:
            self._printed += "\ufffd".encode()

    @property
    def title(self) -> str:
        return string(self._fields.get("title"))

    @property
    def status(self) -> str:
        return label(self._fields.get("status")) or "pending"

    @property
    def is_mcp(self) -> bool:
        # A title is no evidence: it may be a command line that the model wrote.
        return self._own_name.startswith("mcp_")

    @property
    def name(self) -> str:
        return self._own_name or self.title

    @property
    def _own_name(self) -> str:
        """An MCP tool's name starts with `mcp_`, whatever the agent."""
        arguments = mapping(self._fields.get("rawInput"))
        if self._meta.get("is_mcp_tool_call") is True:
            return f"mcp__{label(arguments.get('server'))}.{label(arguments.get('tool'))}"
        if name := label(mapping(mapping(self._meta.get("goose")).get("toolCall")).get("toolName")):
            name = name.removeprefix("developer__")
            return f"mcp__{name}" if "__" in name else name
        name = label(self._fields.get("name")) or label(mapping(self._meta.get("claudeCode")).get("toolName"))
        if not name and self._host == "gemini" and "__" in self.id:
            return self.id.partition("__")[0]
        return name

    @property
    def kind(self) -> str:
        kind = label(self._fields.get("kind"))
        if kind in KINDS and kind != "other":
            return kind
        return _GOOSE_KINDS.get(self.name, "other") if self._host == "goose" else "other"

    @property
    def input(self) -> object:
        """Gemini never sends the arguments, nor does Codex for reads and edits: the rest stands in."""
        changes = [{key: diff[key] for key in diff if key not in ("type", "_meta")} for diff in self._diffs]
        return self._fields.get("rawInput", {"title": self.title} | ({"diffs": changes} if changes else {}))

    def steps(self, folder: str) -> list[Json]:
        return [self._step(folder), *(self._edits(folder) if self.status == "completed" else ())]

    def _edits(self, folder: str) -> Iterator[Json]:
        """Agents send a whole file, or only the part that changed, and do not say which."""
        for index, diff in enumerate(self._diffs):
            old, new = diff.get("oldText"), string(diff.get("newText"))
            if not (path := label(diff.get("path"))) or "newText" not in diff:
                continue
            path, kind = joined(folder, path), mapping(diff.get("_meta")).get("kind")
            before, after = string(old) or None, None if kind == "delete" else new
            edit = edit_from_texts(self.id, path, before, after, self.completed_at) | {
                "id": f"{self.id} {index}"
            }
            if before and after is not None and self._host not in _SEND_WHOLE_FILES:
                edit |= {"lost": [PLACE], "hints": [before, after], "exact": False, "unplaced": True}
            yield edit

    def _command(self) -> str | None:
        arguments = mapping(self._fields.get("rawInput"))
        return (command_line(arguments) or None) if self.kind == "execute" or self._terminal else None

    def _exit_code(self) -> int | None:
        raw = mapping(self._fields.get("rawOutput"))
        places = (raw, mapping(self._meta.get("terminal_exit")), self._exit_status)
        codes = (place.get(key) for place in places for key in ("exit_code", "exitCode"))
        return next((code for code in codes if type(code) is int), None)

    def _step(self, folder: str) -> Json:
        places = mappings(self._fields.get("locations")) + self._diffs
        places += [change for diff in self._diffs for change in mappings(diff.get("changes"))]
        paths = [label(place.get(key)) for place in places for key in ("oldPath", "path")]
        return {
            "type": "tool",
            "id": self.id,
            "name": self.name,
            "kind": self.kind,
            "status": self.status,
            "input": self.input,
            "output": self._output(),
            "paths": list(dict.fromkeys(joined(folder, p) for p in paths if p)),
            "command": self._command(),
            "exit_code": self._exit_code(),
            "started_at": self.started_at,
            "completed_at": self.completed_at,
        }

    def failed_with(self, endings: tuple[str, ...]) -> bool:
        return self.status == "failed" and string(self._output()).endswith(endings)

    def _output(self) -> object:
        raw = self._fields.get("rawOutput")
        shown = [item.get("content") for item in mappings(self._fields.get("content"))]
        return (
            self._printed.decode("utf-8", "replace")
            or content_text(raw)
            or content_text(mapping(mapping(raw).get("result")).get("content"))
            # Until the call has ended, its content is a description of it.
            or (content_text(shown) if self.status in ("completed", "failed") else "")
            or raw
        )
