"""The tap's listener for an MCP server: it notes the ids of the rows that tool calls return."""

import json
import os
from collections.abc import Iterator
from typing import NamedTuple

from ..hosts.acp.conversation import request_id
from ..hosts.fields import label, mapping, mappings, string
from ..model.errors import InputError
from ..model.paths import storable
from ..receipts.launches import is_excluded
from ..receipts.reads import add_reads
from ..receipts.store import Store
from .child import working_folder
lazy from ..model.saved import Json

# Where Claude Code, Codex and goose put the id of the tool call in `_meta`. Gemini sends none.
_CALL_KEYS = ("claudecode/toolUseId", "callId", "agent-tool-call-request-id")
# Anything longer is content rather than an id.
_MAX_ID = 512
_MAX_DEPTH = 32


class _Read(NamedTuple):
    records: list[str]
    call: str | None
    at: int


class ReadLog:
    name = "mcp-proxy"

    def __init__(self, id_keys: list[str]) -> None:
        self._id_keys = id_keys
        self._launch = label(os.environ.get("TURNFEED_RUN_ID")) or None
        self._disabled = os.environ.get("TURNFEED_DISABLE") == "1"
        # The agent's id for the tool call, by the id of each open request and of each task.
        self._calls: dict[object, str | None] = {}
        self._tasks: dict[str, str | None] = {}
        self._reads: list[_Read] = []

    @property
    def due(self) -> int | None:
        return self._reads[0].at if self._reads else None

    def hear(self, from_child: bool, message: Json, at: int) -> None:
        if self._disabled:
            return
        id, method, params = request_id(message), message.get("method"), mapping(message.get("params"))
        if not from_child:
            self._hear_client(id, method, params)
        elif method is None and id in self._calls:
            self._hear_result(self._calls.pop(id), mapping(message.get("result")), at)
        elif method == "notifications/tasks":
            self._hear_result(self._tasks.get(label(params.get("taskId"))), params, at)

    def save(self, store: Store, final: bool) -> None:
        # Agents start their servers in the project's folder.
        project = storable(working_folder())
        if not is_excluded(store, project):
            with store.writing():
                for read in self._reads:
                    add_reads(store, read.records, read.call, self._launch, project, read.at)
        self._reads.clear()

    def _hear_client(self, id: object, method: object, params: Json) -> None:
        if method == "notifications/cancelled":
            self._calls.pop(request_id({"id": params.get("requestId")}), None)
        elif method == "tools/call" and id is not None:
            meta = mapping(params.get("_meta"))
            self._calls[id] = next(filter(None, (label(meta.get(key)) for key in _CALL_KEYS)), None)
        elif method in ("tasks/get", "tasks/result") and id is not None:
            self._calls[id] = self._tasks.get(label(params.get("taskId")))

    def _hear_result(self, call: str | None, result: Json, at: int) -> None:
        """A server may answer a call with a task, whose rows come later.

        MCP 2025-11-25 nests the task under `task`, and `tasks/result` gives the tool's result. In the
        later Tasks extension the task is the whole message, and once it is completed it holds the `result`.
        """
        task = mapping(result.get("task")) or result
        if task_id := label(task.get("taskId")):
            self._tasks[task_id] = call
        self._note(call, mapping(task.get("result")) or result, at)

    def _note(self, call: str | None, result: Json, at: int) -> None:
        if records := row_ids(result, self._id_keys):
            if not (call or self._launch):
                raise InputError(
                    "a read has no run: the client names no tool call, and TURNFEED_RUN_ID is not set"
                )
            self._reads.append(_Read(records, call, at))


def row_ids(result: Json, keys: list[str]) -> list[str]:
    """Each id once, in order."""
    if result.get("isError") is True:
        return []
    values = [result.get("structuredContent")]
    for block in mappings(result.get("content")):
        values += _json_in(string(block.get("text") or mapping(block.get("resource")).get("text")))
    return list(dict.fromkeys(id for value in values for id in _ids(value, keys, 0, listed=False)))


def _json_in(text: str) -> list[object]:
    """The text as one JSON value, or else those of its lines that are."""
    values = []
    for candidates in ([text], text.split("\n")):
        for candidate in candidates:
            if candidate.lstrip().startswith(("{", "[")):
                try:
                    values.append(json.loads(candidate))
                except ValueError, RecursionError:
                    continue
        if values:
            break
    return values


def _ids(value: object, keys: list[str], depth: int, *, listed: bool) -> Iterator[str]:
    """A row is an object with an id. What a row holds is its content, ids of other things included."""
    if depth > _MAX_DEPTH:
        return
    if type(value) is list:
        for item in value:
            yield from _ids(item, keys, depth + 1, listed=True)
    elif type(value) is dict:
        id = next((str(value[key]) for key in keys if type(value.get(key)) in (str, int)), "")
        if 0 < len(id) <= _MAX_ID:
            yield id
        if not id or not listed:
            # An object that is in no list may be an envelope with an id of its own.
            for item in value.values():
                if not id or type(item) is list:
                    yield from _ids(item, keys, depth + 1, listed=False)
