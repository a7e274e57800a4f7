"""Runs a command, and reports its status, seconds and peak memory, on a file descriptor.

A child's peak memory counts that of the process that spawned it, so the harness, which is large, spawns
through this script, which imports next to nothing.
"""

import os
import sys
import time


def main(report: int, command: list[str]) -> None:
    os.set_inheritable(report, False)
    start = time.perf_counter()
    pid = os.posix_spawn(command[0], command, os.environ)
    _, status, usage = os.wait4(pid, 0)
    seconds = time.perf_counter() - start
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    os.write(report, f"{os.waitstatus_to_exitcode(status)} {seconds} {peak}\n".encode())


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
