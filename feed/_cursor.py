"""The wire's cursors and page tokens. Both hold digests and counts, and nothing else."""

import binascii
import json

from ..hosts import ON_WIRE
from ..model.errors import InputError
from ..model.text import digest

_SCHEMA = "throughline.observer_cursor.v1"
_PREFIX = "tlc1."
_MAX_LENGTH = 4096
_URL_SAFE, _STANDARD = bytes.maketrans(b"+/", b"-_"), bytes.maketrans(b"-_", b"+/")


class Cursor:
    """A place after `length` turns of a thread. The empty baseline has no host."""

    def __init__(
        self,
        project: str,
        host: str | None = None,
        thread: str | None = None,
        length: int = 0,
        chain: str = "",
    ) -> None:
        self.project, self.host, self.thread, self.length, self.chain = project, host, thread, length, chain

    def __str__(self) -> str:
        fields = {
            "schema": _SCHEMA,
            "project_sha256": digest(self.project),
            "host": self.host,
            "thread_sha256": self.thread,
            "length": self.length,
            "prefix_sha256": self.chain,
        }
        packed = binascii.b2a_base64(json.dumps(fields, separators=(",", ":")).encode(), newline=False)
        return _PREFIX + packed.translate(_URL_SAFE).rstrip(b"=").decode()

    @classmethod
    def parse(cls, text: str, project: str) -> Cursor | None:
        """None for anything but a cursor of this project, exactly as it was given out."""
        try:
            packed = text[len(_PREFIX) : _MAX_LENGTH].encode().translate(_STANDARD)
            fields = json.loads(binascii.a2b_base64(packed + b"=="))
        except ValueError, RecursionError:
            return None
        match fields:
            case {"host": None}:
                cursor = cls(project)
            case {
                "host": str(host),
                "thread_sha256": str(thread),
                "length": int(length),
                "prefix_sha256": str(chain),
            } if host in ON_WIRE and 0 < length < 2**62 and thread.isascii() and length is not True:
                cursor = cls(project, host, thread, length, chain)
            case _:
                return None
        return cursor if str(cursor) == text else None


def page_token(project: str, after: str, through: str, delivered: int) -> str:
    return f"tlp1.{delivered}.{digest(json.dumps([project, after, through, delivered]))}"


def delivered_by(token: str, project: str, after: str, through: str) -> int:
    """The position of the last turn that the series has delivered."""
    position = token.removeprefix("tlp1.").partition(".")[0]
    if position.isascii() and position.isdigit() and len(position) < 18:
        if token == page_token(project, after, through, int(position)):
            return int(position)
    raise InputError("the page token is not one of this project and these cursors")
