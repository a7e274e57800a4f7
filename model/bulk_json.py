"""JSON by the standard library, until this process has had enough bytes to repay importing orjson."""

import json
lazy from collections.abc import Callable
lazy from typing import Any

lazy import orjson

_BULK_BYTES = 2 * 2**20
_bytes_so_far = 0


def decoder_for(size: int) -> Callable[[bytes], Any]:
    """For about so many bytes more. orjson refuses half a surrogate pair, which `json` takes."""
    global _bytes_so_far
    _bytes_so_far += max(size, 0)
    if _bytes_so_far < _BULK_BYTES:
        return lambda data: json.loads(data.decode())
    return orjson.loads


def decode(data: bytes) -> Any:
    try:
        return decoder_for(len(data))(data)
    except ValueError:
        return json.loads(data)


def encode(value: object) -> bytes:
    if _bytes_so_far >= _BULK_BYTES:
        try:
            return orjson.dumps(value)
        except TypeError:
            pass  # Half a surrogate pair, or an integer of more than 64 bits.
    return json.dumps(value, separators=(",", ":")).encode()
