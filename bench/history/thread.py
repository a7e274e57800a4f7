"""A thread's file, and the truth about what was written to it."""

import hashlib
import time
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from typing import Any, ClassVar

import orjson

from . import script, text

type Row = dict[str, Any]
FIRST_DAY = datetime(2026, 9, 1, tzinfo=UTC).timestamp()
# Words that no other generated text holds, so that a search has a known answer.
NEEDLES = ("zeppelin", "飛行船")


def digest(value: str) -> str:
    return hashlib.sha256(value.encode()).hexdigest()


@dataclass
class Turn:
    user: str
    assistant_sha256: str
    edited: set[str]


class Thread(ABC):
    """Small enough to pickle by the thousand, and able to go on afterwards."""

    host: ClassVar[str]
    hook: ClassVar[str]
    models: ClassVar[tuple[str, ...]]

    def __init__(self, root: Path, project: Path, seed: str, parent: Thread | None = None) -> None:
        self.root, self.project, self.seed, self.parent = root, project, seed, parent
        self.rng = Random(seed)
        self.id = self.uuid()
        self.model = self.rng.choice(self.models)
        self.branch = self.rng.choice(("main", "main", "develop", f"fix/{text.name(self.rng)}"))
        self.clock: float = parent.clock if parent else FIRST_DAY + self.rng.uniform(0, 60 * 86400)
        self.live = False
        self.turn_id = ""
        self.turns: list[Turn] = []
        self.tokens: Counter[tuple[str, str]] = Counter()  # by model and field, with sub-agents
        self.size = self.delegated_size = 0
        self.rows: list[Row] = []
        self.path = self.locate()
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "rng"}

    def grow(self, turns: int) -> None:
        for _ in range(turns):
            self.answer()
            self.close()

    def answer(self, prompt: str = "") -> None:
        """Write a turn up to the moment its Stop hook fires."""
        self.rng = rng = Random(f"{self.seed}/{len(self.turns)}")
        self.turn_id = self.uuid()
        self.clock += 0 if self.parent else text.size(rng, 40)
        has_needles = not prompt and rng.random() < 0.05
        prompt = prompt or text.prose(rng, 25) + (" The {} ({})?".format(*NEEDLES) if has_needles else "")
        steps = script.steps(rng, str(self.project), may_delegate=not (self.parent or self.live))
        self.write_prompt(prompt)
        for step in steps:
            self.write_step(step)
            for field, count in step.tokens._asdict().items():
                (self.parent or self).tokens[self.model, field] += count
        self.flush()
        self.last_answer = steps[-1].says
        edited = {step.call.subject for step in steps if step.call and step.call.kind == "edit"}
        self.turns.append(Turn(prompt, digest(self.last_answer), edited))

    @property
    def payload(self) -> bytes:
        """What the host gives the newest turn's Stop hook."""
        payload = {
            "session_id": self.id,
            "transcript_path": str(self.path),
            "cwd": str(self.project),
            "prompt_id" if self.host == "claude" else "turn_id": self.turn_id,
            "hook_event_name": "Stop",
            "model": self.model,
            "permission_mode": "default",
            "stop_hook_active": False,
            "last_assistant_message": self.last_answer,
        }
        return orjson.dumps(payload)

    def close(self) -> None:
        """Write what follows the Stop hooks."""
        self.write_closing()
        self.flush()

    def delegate(self, task: str) -> Thread:
        child = type(self)(self.root, self.project, self.uuid(), self)
        child.answer(task)
        child.close()
        self.clock = child.clock
        self.delegated_size += child.size
        return child

    def flush(self) -> None:
        with self.path.open("ab") as file:
            self.size += file.write(b"".join([orjson.dumps(row) + b"\n" for row in self.rows]))
        self.rows.clear()

    def tick(self) -> str:
        self.clock = time.time() if self.live else self.clock + self.rng.random() * 2
        return datetime.fromtimestamp(self.clock, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"

    def hex(self, digits: int = 24) -> str:
        return self.rng.randbytes(digits // 2).hex()

    def uuid(self) -> str:
        x = self.hex(30)
        return f"{x[:8]}-{x[8:12]}-4{x[12:15]}-a{x[15:18]}-{x[18:]}"

    @abstractmethod
    def locate(self) -> Path: ...

    @abstractmethod
    def write_prompt(self, prompt: str) -> None: ...

    @abstractmethod
    def write_step(self, step: script.Step) -> None: ...

    @abstractmethod
    def write_closing(self) -> None: ...
