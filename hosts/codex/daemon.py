"""Listens to the daemon that Codex's terminals share: JSON-RPC, in a WebSocket, on a Unix socket.

Only it knows of a wait for approval. We never start it, load or join a thread, or answer a request of its.
"""

import json
import os
import select
import socket
import time

from wsproto import ConnectionType, WSConnection, events
from wsproto.utilities import ProtocolError

from ...model.clock import now
from ...model.version import VERSION
from ..fields import absolute_path, label, mapping, strings
from ..presence import Sighting
from ..protocol import BUSY, HIDDEN_MARK, IDLE, PERMISSION, QUESTION, UNKNOWN
lazy from ...model.saved import Json

# Codex puts any other client's name into the User-Agent of all its threads' requests, and makes the first
# one their originator. This is the name that it keeps for clients which only look.
_CLIENT = {"name": "codex_app_server_daemon", "title": "turnfeed", "version": VERSION}
# An answer that takes longer is taken up by a later look.
_PATIENCE_SECONDS = 0.25
_MAX_MESSAGE = 16 * 2**20
_STATES = {"active": BUSY, "idle": IDLE, "systemError": IDLE}
_WAITS = {"waitingOnApproval": PERMISSION, "waitingOnUserInput": QUESTION}


class Daemon:
    """Every method raises OSError once the connection is of no more use."""

    def __init__(self, path: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._websocket = WSConnection(ConnectionType.CLIENT)
        self._message = ""
        # The methods of the requests that await an answer, by id. The handshake is the first.
        self._awaited = {0: "handshake"}
        self._last_id = 0
        self._threads: dict[str, Json] = {}
        self._changed_at: dict[str, int] = {}
        try:
            self._socket.setblocking(False)
            # The path is a link, since one in the user's home can be too long for a socket.
            self._socket.connect(os.path.realpath(path))
            self._send(events.Request(host="localhost", target="/"))
        except OSError:
            self.close()
            raise
        self._patient_until = time.monotonic() + _PATIENCE_SECONDS

    @property
    def descriptor(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def sightings(self) -> dict[str, Sighting]:
        """By thread. Codex asks for titles in threads of their own, which are ephemeral."""
        self._receive()
        found = {
            id: self._sighting(id) for id, thread in self._threads.items() if not thread.get("ephemeral")
        }
        for id, sighting in list(found.items()):
            # A sub-agent's request comes up in the terminal of the thread that it serves.
            served = label(self._threads[id].get("sessionId"))
            if served != id and served in found and sighting.is_waiting:
                parent = found[served]
                parent.state, parent.is_waiting = BUSY, True
                parent.waiting_for, parent.since = sighting.waiting_for, sighting.since
        return found

    def _sighting(self, id: str) -> Sighting:
        thread = self._threads[id]
        status = mapping(thread.get("status"))
        waits = [_WAITS[flag] for flag in strings(status.get("activeFlags")) if flag in _WAITS]
        is_subagent = bool(thread.get("parentThreadId"))
        return Sighting(
            id,
            _STATES.get(label(status.get("type")), UNKNOWN),
            waiting_for=waits[0] if waits else None,
            since=self._changed_at.get(id, 0),
            folder=absolute_path(thread.get("cwd")),
            title=label(thread.get("name")) or None,
            is_hidden=is_subagent or thread.get("originator") == HIDDEN_MARK,
        )

    def _receive(self) -> None:
        """Take what has come. Only a new connection waits for its answers."""
        poller = select.poll()
        poller.register(self._socket, select.POLLIN)
        # A daemon that never stops talking must not hold us either.
        end = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < end:
            patience = max(self._patient_until - time.monotonic(), 0) if self._awaited else 0
            if not poller.poll(patience * 1000):
                return
            if not (data := self._socket.recv(2**16)):
                raise ConnectionResetError("the daemon has hung up")
            try:
                self._websocket.receive_data(data)
                for event in self._websocket.events():
                    self._take_event(event)
            except (ProtocolError, ValueError, RecursionError) as error:
                raise ConnectionError("the daemon cannot be understood") from error

    def _take_event(self, event: events.Event) -> None:
        if isinstance(event, events.AcceptConnection):
            del self._awaited[0]
            self._request("initialize", clientInfo=_CLIENT)
        elif isinstance(event, events.Ping):
            self._send(event.response())
        elif isinstance(event, events.TextMessage) and len(self._message) < _MAX_MESSAGE:
            self._message += event.data
            if event.message_finished:
                message, self._message = mapping(json.loads(self._message)), ""
                self._take_message(message)
        elif not isinstance(event, events.Pong | events.BytesMessage):
            raise ConnectionError("the daemon has closed the connection, or refused it")

    def _take_message(self, message: Json) -> None:
        id = message.get("id")
        if "method" in message:
            self._take_notification(label(message["method"]), mapping(message.get("params")))
        elif type(id) is int and id and id in self._awaited:
            self._take_answer(self._awaited.pop(id), mapping(message.get("result")))

    def _take_answer(self, method: str, result: Json) -> None:
        if method == "initialize":
            self._send(events.TextMessage('{"method":"initialized"}'))
            self._request("thread/loaded/list")
        elif method == "thread/loaded/list":
            for thread in strings(result.get("data")):
                self._request("thread/read", threadId=thread)
            if cursor := label(result.get("nextCursor")):
                self._request(method, cursor=cursor)
        else:
            self._note(mapping(result.get("thread")))

    def _take_notification(self, method: str, params: Json) -> None:
        id = label(params.get("threadId"))
        if method == "thread/started":
            self._note(mapping(params.get("thread")))
        elif method == "thread/closed":
            self._drop(id)
        elif method == "thread/name/updated" and id in self._threads:
            self._threads[id]["name"] = params.get("threadName")
        elif method == "thread/status/changed" and id in self._threads:
            if params.get("status") != self._threads[id].get("status"):
                self._changed_at[id] = now()
                self._note(self._threads[id] | {"status": params.get("status")})
        elif method == "thread/status/changed" and id:
            self._request("thread/read", threadId=id)  # It was resumed.

    def _note(self, thread: Json) -> None:
        id = label(thread.get("id"))
        if mapping(thread.get("status")).get("type") == "notLoaded":
            self._drop(id)
        elif id:
            self._threads[id] = thread

    def _drop(self, id: str) -> None:
        self._threads.pop(id, None)
        self._changed_at.pop(id, None)

    def _request(self, method: str, **params: object) -> None:
        self._last_id += 1
        self._awaited[self._last_id] = method
        self._send(events.TextMessage(json.dumps({"id": self._last_id, "method": method, "params": params})))

    def _send(self, event: events.Event) -> None:
        self._socket.sendall(self._websocket.send(event))
