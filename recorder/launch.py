"""One launch of an ACP agent, with everything that records it."""

import os
import uuid
from contextlib import suppress
from functools import partial
from typing import Self

from ..hosts.acp.conversation import Conversation
from ..hosts.acp.telemetry import usage_records
from ..model.paths import storable
from . import telemetry
from .child import Child, working_folder
from .host_files import HostFiles
from .recording import Recording
from .runtimes import Runtime, install_fix
from .tap import Tap
lazy from ..model.saved import Json
lazy from .receiver import Receiver


class Launch:
    """Leaving the `with` block stores what is left, so end the agent first."""

    def __init__(self, runtime: Runtime) -> None:
        self.id, self._runtime = uuid.uuid4().hex, runtime
        self.env = telemetry.without_ours(dict(os.environ)) | runtime.env | {"TURNFEED_RUN_ID": self.id}
        hidden = self.env.get("TURNFEED_DISABLE") == "1"
        self.recording = Recording(self.conversation(), self.id, HostFiles(self.id, self.env), hidden=hidden)
        self.tap = Tap(self.recording)
        self._receiver: Receiver | None = None
        # Why the agent went, if it was not told to.
        self.cause: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.tap.call(partial(self.recording.hang_up, self.cause))
        self.tap.close()
        if self._receiver:
            self._receiver.server_close()

    def conversation(self) -> Conversation:
        return Conversation(self.id, storable(working_folder()), self._runtime.host, self._runtime.name)

    def start(self, *, keep_stderr: bool = False) -> Child:
        runtime, env = self._runtime, self.env
        if telemetry.is_free(runtime.likely_host, runtime.command, env):
            # Where no port can be had, ACP's own figures have to do.
            with suppress(OSError):
                self._receiver = Receiver(self._deliver)
                self.recording.expects_telemetry = True
                env = telemetry.redirected(runtime.likely_host, env, self._receiver.url, self.id)
        return Child(runtime.command, env, own_group=True, keep_stderr=keep_stderr, fix=install_fix(runtime))

    def _deliver(self, export: Json) -> None:
        if records := usage_records(export, self.id):
            self.tap.call(partial(self.recording.add_usage, records))


def exit_cause(status: int) -> str:
    return f"the agent exited with status {status} before it had answered"
