"""What `turnfeed acp` and `turnfeed mcp-proxy` add to a message. Run it as `python -m bench.relay`."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import sysconfig
import tempfile
import time
from contextlib import closing
from statistics import median, quantiles
from typing import NamedTuple

from .table import Printer, Row, verdict

ROUNDS = 1000
GOAL_MS = 1.0
# Real messages come apart in time, so each has to wake a sleeping relay.
PAUSE_SECONDS = 0.002
# Answers every line at once with its argument.
PEER = "import sys\nfor _ in sys.stdin.buffer: print(sys.argv[1], flush=True)"


class Case(NamedTuple):
    command: str
    title: str
    # Sent once, before the rounds.
    opening: list[object]
    question: object
    answer: object


def cases() -> list[Case]:
    text = {"type": "text", "text": "word " * 40}
    prompt = {"id": 1, "method": "session/prompt", "params": {"sessionId": "s", "prompt": [text]}}
    update = {"sessionId": "s", "update": {"sessionUpdate": "agent_message_chunk", "content": text}}
    call = {"id": 1, "method": "tools/call", "params": {"name": "lookup", "_meta": {"callId": "c"}}}
    rows = {"rows": [{"id": f"row-{n}", "body": "x" * 200} for n in range(20)]}
    return [
        Case(
            "acp",
            "chunks of an answer",
            [prompt],
            {"method": "_next"},
            {"method": "session/update", "params": update},
        ),
        Case("acp", "a run stored each round", [], prompt, {"id": 1, "result": {"stopReason": "end_turn"}}),
        Case("mcp-proxy", "results of 20 rows", [], call, {"id": 1, "result": {"structuredContent": rows}}),
    ]


def one_way_ms(command: list[str], case: Case, home: str, *, locked: bool) -> list[float]:
    """Half of each round trip."""
    pipe, times = subprocess.PIPE, []
    command = [*command, sys.executable, "-c", PEER, json.dumps(case.answer)]
    with (
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=_env(home)) as peer,
        closing(_database(home)) as database,
    ):
        assert peer.stdin and peer.stdout
        if locked:
            database.execute("BEGIN IMMEDIATE")
        for message in [*case.opening, *[case.question] * (1 + ROUNDS)]:
            line, start = json.dumps(message).encode() + b"\n", time.perf_counter()
            os.write(peer.stdin.fileno(), line)
            answer = peer.stdout.readline()
            times.append((time.perf_counter() - start) * 1000 / 2)
            assert json.loads(answer) == case.answer
            time.sleep(PAUSE_SECONDS)
    # The first ones waited for the processes to start.
    return times[-ROUNDS:]


def measure(turnfeed: str, case: Case, *, locked: bool) -> Row:
    with tempfile.TemporaryDirectory() as home:
        subprocess.run([turnfeed, "import"], env=_env(home), capture_output=True, check=True)
        direct = one_way_ms([], case, home, locked=False)
        relayed = one_way_ms([turnfeed, case.command, "--"], case, home, locked=locked)
        with closing(_database(home)) as database:
            [(stored,)] = database.execute(
                "SELECT (SELECT count(*) FROM runs) + (SELECT count(*) FROM reads)"
            )
    assert stored >= (1 if case.opening else ROUNDS), "not everything was recorded"
    added = median(relayed) - median(direct)
    return {
        "Relay": f"`{case.command}`, {case.title}",
        "Store": "locked" if locked else "free",
        "Direct": f"{median(direct):.2f} ms",
        "Added, median": f"{added:.2f} ms",
        "Added, 99th percentile": f"{quantiles(relayed, n=100)[-1] - median(direct):.2f} ms",
        "Goal": f"{GOAL_MS:g} ms{verdict(added < GOAL_MS)}",
    }


def _env(home: str) -> dict[str, str]:
    return {"HOME": home, "TURNFEED_HOME": os.path.join(home, "store"), "PATH": os.defpath}


def _database(home: str) -> sqlite3.Connection:
    return sqlite3.connect(os.path.join(home, "store", "turnfeed.db"), isolation_level=None)


def main() -> None:
    turnfeed = shutil.which("turnfeed", path=sysconfig.get_path("scripts"))
    if not turnfeed:
        sys.exit("turnfeed is not installed for this Python")
    printer = Printer()
    for case in cases():
        for locked in (False, True):
            printer.add(measure(turnfeed, case, locked=locked))


if __name__ == "__main__":
    main()
