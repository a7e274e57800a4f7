"""A client of `codex app-server`, the only one who knows whether Codex trusts a hook."""

import json
import queue
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from ..model.errors import TurnfeedError
from ..model.version import VERSION

type Message = dict[str, Any]


class AppServer:
    def __init__(self, stdin: IO[bytes], stdout: IO[bytes], timeout: float) -> None:
        self._stdin = stdin
        self._timeout = timeout
        self._last_id = 0
        self._unclaimed: list[Message] = []
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        # A thread, since Windows cannot poll a pipe.
        threading.Thread(target=self._pump, args=(stdout,), daemon=True).start()

    def request(self, method: str, **params: object) -> Any:
        self._last_id += 1
        self.send({"id": self._last_id, "method": method, "params": params})
        reply = self.receive(lambda message: message.get("id") == self._last_id and "method" not in message)
        if "result" not in reply:
            raise TurnfeedError(f"`codex app-server` refused {method}: {str(reply.get('error'))[:200]}")
        return reply["result"]

    def send(self, message: Message) -> None:
        # If the server is gone, `receive` says so.
        with suppress(BrokenPipeError):
            self._stdin.write(json.dumps(message).encode() + b"\n")

    def receive(self, wanted: Callable[[Message], bool]) -> Message:
        """The oldest message that `wanted` accepts. The others are kept for later calls."""
        deadline = time.monotonic() + self._timeout
        while not (found := next(filter(wanted, self._unclaimed), None)):
            try:
                line = self._lines.get(timeout=max(0, deadline - time.monotonic()))
            except queue.Empty:
                raise TurnfeedError(f"`codex app-server` did not answer in {self._timeout:g} s") from None
            if not line:
                raise TurnfeedError("`codex app-server` exited without an answer")
            # A version manager's shim may print lines of its own.
            with suppress(ValueError):
                if isinstance(message := json.loads(line), dict):
                    self._unclaimed.append(message)
        self._unclaimed.remove(found)
        return found

    def _pump(self, stdout: IO[bytes]) -> None:
        with stdout:
            for line in stdout:
                self._lines.put(line)
        self._lines.put(b"")


@contextmanager
def app_server(program: str, timeout: float = 30) -> Iterator[AppServer]:
    """Start a server and greet it. `timeout` is the seconds allowed for each answer."""
    pipe = subprocess.PIPE
    process = subprocess.Popen(
        [program, "app-server"], bufsize=0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
    )
    assert process.stdin and process.stdout
    try:
        server = AppServer(process.stdin, process.stdout, timeout)
        client = {"name": "turnfeed", "version": VERSION}
        server.request("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        server.send({"method": "initialized"})
        yield server
    finally:
        # The server exits at the end of its input, and drops the requests that are still open.
        process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout / 6)
        process.kill()
        process.wait()
