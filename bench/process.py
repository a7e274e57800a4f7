"""Measures whole processes: time, peak memory and CPU. Figures for a process tree need Linux's /proc."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

PATIENCE_SECONDS = 1800


class WrongAnswer(Exception):
    """A program failed, or did not do the work that was to be timed."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise WrongAnswer(f"{what}: found {found!r:.300}, wanted {wanted!r:.300}")


@dataclass
class Sample:
    value: float  # seconds, unless its row says otherwise
    peak_bytes: int = 0
    output: bytes = b""

    def json(self) -> Any:
        return json.loads(self.output)

    def json_lines(self) -> Iterator[Any]:
        return map(json.loads, self.output.splitlines())


@cache
def offline() -> list[str]:
    """A command prefix that takes the network away, where the system allows it."""
    if unshare := shutil.which("unshare"):
        for flags in ("-n", "-rn"):
            if subprocess.run([unshare, flags, "true"], capture_output=True).returncode == 0:
                return [unshare, flags]
    return []


class Process:
    def __init__(self, command: list[str], env: dict[str, str], stdin: bytes = b"") -> None:
        self.name = " ".join(Path(word).name for word in command[:3])
        reading, writing = os.pipe()
        self._report = open(reading)  # noqa: SIM115
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        stopwatch = [sys.executable, "-IS", str(Path(__file__).with_name("stopwatch.py")), str(writing)]
        with tempfile.TemporaryFile() as payload:
            payload.write(stdin)
            payload.seek(0)
            self._child = subprocess.Popen(
                [*offline(), *stopwatch, *command],
                bufsize=0,
                stdin=payload,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                env=env,
                cwd=env["HOME"],
                pass_fds=[writing],
                start_new_session=True,
            )
        os.close(writing)
        self._tree_peak = 0
        self._over = threading.Event()
        threading.Thread(target=self._watch_memory, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        if self._child.poll() is None:
            os.killpg(self._child.pid, signal.SIGKILL)
        with self._child, self._report, self._errors:
            pass

    def finish(self, statuses: tuple[int, ...] = (0,)) -> Sample:
        output, _ = self._child.communicate(timeout=PATIENCE_SECONDS)
        status, seconds, peak = self._report.readline().split() or ("127", "0", "0")
        if int(status) not in statuses:
            self._errors.seek(0)
            said = (self._errors.read() or output)[-400:].decode(errors="replace").strip()
            raise WrongAnswer(f"`{self.name}` exited {status}: {said}")
        return Sample(float(seconds), max(int(peak), self._tree_peak), output)

    def speaks_within(self, seconds: float) -> bool:
        """Whether output, or its end, arrives in time. None of it is consumed."""
        assert self._child.stdout
        return bool(select.select([self._child.stdout], [], [], seconds)[0])

    def read_line(self) -> bytes:
        assert self._child.stdout
        return self._child.stdout.readline()

    def cpu_seconds(self) -> float:
        """Spent so far. The scheduler counts nanoseconds, where `stat` has only 10 ms ticks."""
        return sum(int(counters.split()[0]) for counters in self._tree("task/*/schedstat")) / 1e9

    def _watch_memory(self) -> None:
        while not self._over.wait(0.1):
            pages = sum(int(counters.split()[1]) for counters in self._tree("statm"))
            self._tree_peak = max(self._tree_peak, pages * os.sysconf("SC_PAGESIZE"))

    def _tree(self, pattern: str) -> list[str]:
        """These /proc files of the command and all its descendants, known by the stopwatch's session id."""
        contents = []
        for entry in os.listdir("/proc") if sys.platform == "linux" else []:
            with suppress(OSError):  # a process may end at any moment
                if entry.isdigit() and int(entry) != self._child.pid == os.getsid(int(entry)):
                    contents += [file.read_text() for file in Path("/proc", entry).glob(pattern)]
        return contents
