"""Times are epoch milliseconds inside turnfeed, and ISO 8601 in UTC outside it."""

import time


def now() -> int:
    return time.time_ns() // 1_000_000


def to_iso(at: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(at // 1000)) + f".{at % 1000:03}Z"
