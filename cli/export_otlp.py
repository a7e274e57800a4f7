"""`turnfeed export --otlp URL`."""

from __future__ import annotations

import argparse
from typing import Any

from ..model.errors import TurnfeedError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("OpenTelemetry")
    group.add_argument("--otlp", metavar="URL", help="send the runs as traces to this OTLP/HTTP collector")
    group.add_argument("--follow", action="store_true", help="with --otlp: go on sending runs as they end")
    group.add_argument(
        "--include-text", action="store_true", help="with --otlp: send prompts, answers and tools' text too"
    )


def export(arguments: argparse.Namespace, selection: Any) -> int:
    raise TurnfeedError("this build cannot export to OpenTelemetry")
