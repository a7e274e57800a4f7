"""Tool calls, and the plan that some of them keep."""

from ...model.saved import Saved
from ..fields import content_text, label, mapping, plan_step, string
from ..parser import Held
lazy from ...model.saved import Json

SHELLS = ("Bash", "PowerShell")
_KINDS = {
    **dict.fromkeys(("Read", "NotebookRead"), "read"),
    **dict.fromkeys(("Write", "Edit", "MultiEdit", "NotebookEdit"), "edit"),
    **dict.fromkeys(SHELLS, "execute"),
    **dict.fromkeys(("Grep", "Glob", "LS"), "search"),
    **dict.fromkeys(("WebFetch", "WebSearch", "web_fetch", "web_search"), "fetch"),
    **dict.fromkeys(("Agent", "Task", "TodoWrite", "TaskCreate", "TaskUpdate"), "think"),
    **dict.fromkeys(("EnterPlanMode", "ExitPlanMode"), "switch_mode"),
}
_MAX_TASKS = 100


def call_steps(block: Json, at: int | None) -> list[Json]:
    """The call has no status of its own, since its result may have been written before it."""
    name, arguments = label(block.get("name")), mapping(block.get("input"))
    path = label(arguments.get("file_path") or arguments.get("notebook_path"))
    call: Json = {
        "type": "tool",
        "id": label(block.get("id")),
        "name": name,
        "kind": _KINDS.get(name, "other"),
        "input": arguments,
        "paths": [path] if path else [],
        "started_at": at,
    }
    if name in SHELLS:
        call["command"] = string(arguments.get("command"))
    return [call, plan_step(arguments.get("todos"), "content")] if name == "TodoWrite" else [call]


def result_step(block: Json, at: int | None) -> Json:
    # A tool that the API runs reports its failure as the type of its content.
    failed = block.get("is_error") is True or string(mapping(block.get("content")).get("type")).endswith(
        "error"
    )
    return {
        "type": "tool",
        "id": label(block.get("tool_use_id")),
        "status": "failed" if failed else "completed",
        "output": content_text(block.get("content")),
        "completed_at": at,
    }


class TaskList(Saved):
    """The plan that TaskCreate and TaskUpdate keep across a thread's turns. Its subjects are held text."""

    SAVED = ("statuses",)

    def __init__(self, held: dict[str, Held]) -> None:
        self._held = held
        self.statuses: dict[str, str] = {}

    def created(self, task: Json, at: int | None) -> list[Json]:
        """`task` is in the result of TaskCreate, which gives it its id."""
        id = label(str(task.get("id") or ""))
        if not id or id in self.statuses or "status" in task:
            return []
        # As Claude does, begin a new list once the old one is done.
        if len(self.statuses) >= _MAX_TASKS or set(self.statuses.values()) == {"completed"}:
            for old in list(self.statuses):
                self._remove(old)
        self.statuses[id] = "pending"
        self._held[f"task {id}"] = Held(string(task.get("subject")), at)
        return self._plan()

    def updated(self, arguments: Json, at: int | None) -> list[Json]:
        id = label(str(arguments.get("taskId")))
        if id not in self.statuses:
            return []
        self.statuses[id] = label(arguments.get("status")) or self.statuses[id]
        if subject := string(arguments.get("subject")):
            self._held[f"task {id}"] = Held(subject, at)
        if self.statuses[id] == "deleted":
            self._remove(id)
        return self._plan()

    def _remove(self, id: str) -> None:
        del self.statuses[id]
        self._held.pop(f"task {id}", None)

    def _plan(self) -> list[Json]:
        subjects = ((self._held.get(f"task {id}"), status) for id, status in self.statuses.items())
        entries = [{"content": held.text, "status": status} for held, status in subjects if held]
        return [plan_step(entries, "content")]
