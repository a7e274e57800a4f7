"""Whole histories: which threads a machine holds, generated once and reusable."""

import os
import pickle
import shutil
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from . import text
from .claude import Transcript
from .codex import LegacyRollout, Rollout
from .thread import Thread, Turn, digest

MIXED = (Transcript, Rollout, Transcript, LegacyRollout, Transcript, Rollout)


@dataclass(frozen=True)
class Shape:
    kinds: tuple[type[Thread], ...]
    threads: int
    megabytes: float
    projects: int


SHAPES = {
    "small": Shape(MIXED, 12, 4, 3),
    "usual": Shape(MIXED, 800, 680, 40),
    "tenfold": Shape(MIXED, 8000, 6800, 400),
    # Legacy, because Throughline reads no other mode.
    "rollouts": Shape((LegacyRollout,), 1000, 200, 10),
    "crowd": Shape((Rollout, Rollout, LegacyRollout), 10_000, 2000, 10),
    "giant-claude": Shape((Transcript,), 1, 1000, 1),
    "giant-codex": Shape((Rollout,), 1, 1000, 1),
}


def folder_size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


@dataclass
class History:
    """`root` is laid out as a home folder, with `.claude`, `.codex` and the projects."""

    root: Path
    seed: int
    threads: list[Thread] = field(default_factory=list)

    def start(self, kind: type[Thread], project: int = 0) -> Thread:
        folder = self.root / "code" / f"project-{project}"
        if not folder.exists():
            (folder / ".git").mkdir(parents=True)
            (folder / ".git/HEAD").write_text("ref: refs/heads/main\n")
        self.threads.append(kind(self.root, folder, f"{self.seed}/{len(self.threads)}"))
        return self.threads[-1]

    @property
    def size(self) -> int:
        return folder_size(self.root / ".claude") + folder_size(self.root / ".codex")

    @property
    def turns(self) -> list[Turn]:
        return [turn for thread in self.threads for turn in thread.turns]

    @property
    def tokens(self) -> Counter[tuple[str, str]]:
        return sum((thread.tokens for thread in self.threads), Counter())

    @property
    def newest(self) -> Thread:
        return max(self.threads, key=lambda thread: thread.clock)

    @property
    def current(self) -> Thread:
        """The first project's thread with the newest turn."""
        project = self.threads[0].project
        return max((thread for thread in self.threads if thread.project == project), key=lambda t: t.clock)


def load(folder: Path, name: str, seed: int) -> History:
    """The history of that shape, as first generated: turns that an earlier case appended are cut off."""
    root = folder / f"{name}-{seed}"
    generator = "".join(file.read_text("utf-8") for file in sorted(Path(__file__).parent.glob("*.py")))
    truth = root / f"truth-{digest(generator + str(root))[:12]}.pickle"
    if not truth.exists():
        shutil.rmtree(root, ignore_errors=True)
        truth.write_bytes(pickle.dumps(_generate(History(root, seed), SHAPES[name])))
    history: History = pickle.loads(truth.read_bytes())
    for thread in history.threads:
        if thread.path.stat().st_size != thread.size:
            os.truncate(thread.path, thread.size)
    return history


def _generate(history: History, shape: Shape) -> History:
    rng = Random(history.seed)
    weights = [text.size(rng, 100) for _ in range(shape.threads)]
    bytes_left, weight_left = shape.megabytes * 1e6, sum(weights)
    for index, weight in enumerate(weights):
        thread = history.start(rng.choice(shape.kinds) if index else shape.kinds[0], index % shape.projects)
        target = bytes_left * weight / weight_left
        while not thread.turns or thread.size + thread.delegated_size < target:
            thread.grow(1)
        bytes_left -= thread.size + thread.delegated_size
        weight_left -= weight
    return history
