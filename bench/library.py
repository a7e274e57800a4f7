"""Times one library call inside the installed environment, and prints the times and the answer as JSON."""

import json
import sys
import time
from collections.abc import Callable

from turnfeed.feed import Feed


def main(name: str, project: str, runs: int) -> None:
    feed = Feed(project)
    cursor = feed.read().through_cursor or ""
    calls: dict[str, tuple[str, Callable[[], object]]] = {
        "read": ("`Feed.read()`", lambda: feed.read().turns[-1].assistant_sha256),
        "wait": ("`Feed.wait(timeout=0)`", lambda: feed.wait(cursor, timeout=0).status),
        "follow": (
            "`Feed.follow()`, all runs",
            lambda: sum(1 for _ in Feed().follow(from_start=True, wait=False)),
        ),
    }
    work, call = calls[name]
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        answer = call()
        seconds.append(time.perf_counter() - start)
    print(json.dumps({"work": work, "seconds": seconds, "answer": answer}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
