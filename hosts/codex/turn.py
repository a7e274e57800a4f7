"""The one open turn of a rollout, and what the rollout's first record says of all its turns."""

from ...model.saved import Saved
from ..fields import count, label, mapping
from ..parser import OpenTurn
from . import parent_thread
lazy from ...model.saved import Json

KEY = "turn"


class CodexTurn(OpenTurn):
    SAVED = (
        *OpenTurn.SAVED,
        *("turn_id", "is_started", "is_current_format", "has_usage_records", "has_worked", "has_compacted"),
        *("spoke_last", "phase", "answer_is_plan", "notes", "last_input"),
    )

    def __init__(self, key: str = KEY, id: str = "", started_at: int | None = None) -> None:
        super().__init__(key, id, started_at)
        self.visible = False
        self.turn_id = ""
        # Rollouts up to 0.98 mark neither the start of a turn nor its end.
        self.is_started = False
        # Whether the Codex that runs it writes usage records, and the errors that end a turn.
        self.is_current_format = self.has_usage_records = False
        self.has_worked = self.has_compacted = False
        # Whether no tool call has followed the model's last words, and the phase that it gave them.
        self.spoke_last = False
        self.phase = ""
        self.answer_is_plan = False
        # Numbers its messages and thoughts.
        self.notes = 0
        # The fingerprint of the person's latest words.
        self.last_input = -1

    @property
    def has_final_answer(self) -> bool:
        return self.spoke_last and self.phase != "commentary"


class Header(Saved):
    SAVED = ("is_read", "created_at", "role", "parent", "branch", "own_start", "is_paginated", "copied_from")

    def __init__(self) -> None:
        self.is_read = False
        self.created_at = 0
        # "subagent", "side_chat", or empty for a thread of the person's own.
        self.role = ""
        self.parent: str | None = None
        self.branch: str | None = None
        # A sub-agent's file may start with a copy of its parent's history, which ends at this ordinal.
        self.own_start = 0
        self.is_paginated = False
        # Only a legacy fork copies turns. A paginated one points at them.
        self.copied_from: str | None = None

    def read(self, meta: Json, at: int | None, *, is_successor: bool) -> None:
        self.is_read, self.created_at = True, at or 0
        # The desktop app also says `subagent` of a thread that another one opened for the person.
        parent = parent_thread(meta)
        if "subagent" in mapping(meta.get("source")) or (meta.get("thread_source") == "subagent" and parent):
            self.role, self.parent = "subagent", parent
        elif meta.get("attached_thread") is True or meta.get("thread_source") == "tui_side_chat":
            self.role = "side_chat"
        self.branch = label(mapping(meta.get("git")).get("branch")) or None
        self.own_start = count(meta.get("subagent_history_start_ordinal"))
        self.is_paginated = meta.get("history_mode") == "paginated"
        if not (meta.get("history_base") or is_successor):
            self.copied_from = label(meta.get("forked_from_id")) or None
