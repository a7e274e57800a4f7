"""Gemini's files: whose a chat is, which project it is of, and its records in either format."""

import json
import os
import re
from contextlib import suppress
lazy from collections.abc import Iterator

from ...model.clock import now
from ...model.text import digest
from ..fields import absolute_path, label, mapping, mappings
from ..jsonl import MAX_LINE, JsonLines, records_backwards
from ..protocol import Identity, Records, UnknownFormat, file_stamp
from . import CHATS
from .messages import FOLDER, is_response
lazy from ...model.saved import Json

_HEADER_BYTES = 2**16
# How much of a chat is searched for its project's path, and of a small file is read.
_SEARCHED_BYTES = 2**20
# A document that does not parse is still being written, unless it is this old.
_WRITING_MS = 1000
_PATH = r'(?<![\w./\\])(?:/|[A-Za-z]:\\\\)(?:[^"\\\n]|\\\\){1,400}'


def identify(path: str) -> Identity | None:
    with open_chat(path) as chat:
        header = next(chat.read(_HEADER_BYTES), None)
        if header is None and not chat.lost:
            return None
    if not (header and (session := label(header.get("sessionId")))):
        raise UnknownFormat("it does not start with a sessionId, as Gemini's chats do")
    folder, (above, name) = header[FOLDER], os.path.split(path)
    if os.path.basename(above) != CHATS:
        return Identity(os.path.basename(above), folder, part=session)
    if header.get("kind") == "subagent":
        return Identity(session, folder, part=os.path.splitext(name)[0])
    # To resume a document, Gemini copies it into a file of lines, and goes on there.
    return Identity(session, folder, is_copy=path.endswith(".json") and os.path.exists(f"{path}l"))


def open_chat(path: str) -> Records:
    return _Document(path) if path.endswith(".json") else _Lines(path)


class _Lines(JsonLines):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._path = path

    def read(self, size: int, stop: int | None = None) -> Iterator[Json]:
        for record in super().read(size, stop):
            yield _with_folder(self._path, record) if "sessionId" in record else record


class _Document(Records):
    """A chat that is one JSON object, written anew at each change. The offset counts its header and messages.

    Gemini changes only the last message, which is then read again, as in a file of lines.
    """

    def __init__(self, path: str) -> None:
        self.stamp = file_stamp(path)
        self._records: list[Json] = []
        self._probe, self._repeats_last = "", False
        if not os.path.isfile(path):
            raise IsADirectoryError(21, "Not a regular file", path)
        with open(path, "rb") as file:
            text = file.read().decode("utf-8-sig", "replace")
        try:
            header = json.loads(text)
        except ValueError, RecursionError:
            self.lost = bool(text) and abs(now() - self.stamp.written_at) > _WRITING_MS
        else:
            messages = mappings(mapping(header).pop("messages", None))
            self._records = [_with_folder(path, mapping(header)), *messages]

    def close(self) -> None:
        self._records = []

    def resume(self, offset: int, probe: str) -> bool:
        if self._records and (not 0 < offset <= len(self._records) or self._mark(offset)[:16] != probe[:16]):
            return False
        self.offset, self._probe = offset, probe
        self._repeats_last = bool(self._records) and self._mark(offset) != probe
        return True

    def probe(self) -> str:
        return self._mark(self.offset) if self._records and self.offset else self._probe

    def _mark(self, offset: int) -> str:
        """Which the last record is, and then what it says."""
        last = self._records[offset - 1]
        return digest(label(last.get("id")))[:16] + digest(json.dumps(last))[:16]

    def read(self, size: int, stop: int | None = None) -> Iterator[Json]:
        if self.offset and self._records:
            yield {"$set": {"summary": self._records[0].get("summary")}}
        start, self._repeats_last = self.offset - self._repeats_last, False
        for place, record in enumerate(self._records[start:stop], start):
            self.offset = place + 1
            yield record
            # In a file of lines, this shows that a message is no copy.
            yield {"$set": {}}
        self.at_end = self.offset >= len(self._records)


def _with_folder(path: str, header: Json) -> Json:
    return header | {FOLDER: _project(path, header)}


def last_answer(path: str) -> str | None:
    """The id of the chat's last response, if that calls no tool and nothing has been asked since."""
    for record in records_backwards(path, MAX_LINE, b'"type"'):
        if record.get("type") in ("user", "gemini"):
            is_answer = is_response(record) and record.get("content") and not record.get("toolCalls")
            return label(record.get("id")) if is_answer else None
    return None


def project_data(path: str) -> str:
    """The folder in which Gemini keeps the chats, and all else, of this chat's project."""
    above = os.path.dirname(path)
    return os.path.dirname(above if os.path.basename(above) == CHATS else os.path.dirname(above))


def known_projects(home: str) -> Json:
    """The names of the projects' folders in `tmp`, by the projects' paths."""
    return mapping(_small_json(os.path.join(home, "projects.json")).get("projects"))


def _project(path: str, header: Json) -> str | None:
    """A chat has only a digest of its project's path. Older versions keep the path itself nowhere."""
    data = project_data(path)
    if root := absolute_path(small_text(os.path.join(data, ".project_root")).strip()):
        return root
    home, wanted = os.path.dirname(os.path.dirname(data)), header.get("projectHash")
    return next((folder for folder in _likely_projects(path, home) if digest(folder) == wanted), None)


def _likely_projects(path: str, home: str) -> Iterator[str]:
    yield os.path.dirname(home)
    yield from known_projects(home)
    yield from _small_json(os.path.join(home, "trustedFolders.json"))
    for mention in dict.fromkeys(re.findall(_PATH, small_text(path))):
        mention = mention.replace("\\\\", "\\")
        yield from (mention[: end.start()] for end in re.finditer(r"[/\\\s'`:,]|\.?$", mention))


def small_text(path: str) -> str:
    """The start of a file, or nothing if there is none to read."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
            return file.read(_SEARCHED_BYTES)
    return ""


def _small_json(path: str) -> Json:
    try:
        return mapping(json.loads(small_text(path)))
    except ValueError, RecursionError:
        return {}
