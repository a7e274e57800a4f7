"""Reads the runs of an export, one line at a time."""

import gzip
import json
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from io import BufferedReader, TextIOWrapper
from typing import Any, NamedTuple

from pydantic import ValidationError

from .export_format import ExportedRun
from .portable import SCHEMA

_LONGEST_LINE = 2**27
_UNPACKERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"\x28\xb5": zstd.open}


class Line(NamedTuple):
    """It holds a `run`, or else has a `problem`, which never quotes it."""

    number: int
    size: int
    run: ExportedRun | None = None
    problem: str | None = None


def read_export(file: BufferedReader) -> Iterator[Line]:
    number = 0
    try:
        with _as_text(file) as text:
            while line := text.readline(_LONGEST_LINE):
                number += 1
                if len(line) == _LONGEST_LINE:
                    while line and not line.endswith("\n"):
                        line = text.readline(2**20)
                    yield Line(number, 0, problem="too long to be a run")
                elif line := line.strip().lstrip("\ufeff"):  # Files that were joined have a BOM each.
                    yield _parse(number, line)
    except (OSError, EOFError, UnicodeError, zlib.error, zstd.ZstdError) as error:
        yield Line(number + 1, 0, problem=f"the file cannot be read from here on: {error}")


def _as_text(file: BufferedReader) -> TextIOWrapper:
    if unpack := _UNPACKERS.get(file.peek(2)[:2]):
        file = unpack(file)
    # Windows PowerShell's > writes UTF-16.
    return TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), "surrogateescape")


def _parse(number: int, line: str) -> Line:
    try:
        return Line(number, len(line), _run_in(json.loads(line.encode())))
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        problem = f"a damaged run: {'.'.join(map(str, first['loc']))}: {first['msg']}"
    except UnicodeError:
        problem = "not UTF-8 text"
    except json.JSONDecodeError, RecursionError:
        problem = "not a whole line of JSON" + "; `jq -c` puts each run on one line" * (line in ("[", "{"))
    except ValueError as error:
        problem = str(error)
    return Line(number, len(line), problem=problem)


def _run_in(value: object) -> ExportedRun:
    if isinstance(value, dict) and "event" in value:
        value = value.get("run")  # A line of `follow --json`.
    if not isinstance(value, dict) or not {"host", "thread", "tool_calls"} & value.keys():
        raise ValueError("not a run from `turnfeed export`")
    if value.get("schema", SCHEMA) != SCHEMA:
        raise ValueError(f"not {SCHEMA}; if a newer turnfeed wrote it, upgrade this one")
    return ExportedRun.model_validate(value)
