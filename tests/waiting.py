"""Every wait has a deadline, which only a hang should reach, however loaded the machine is."""

import time

PATIENCE = 120


def eventually(condition, explain=str):
    # Not the monotonic clock of `time`, which freezegun would stop.
    deadline = time.clock_gettime(time.CLOCK_MONOTONIC) + PATIENCE
    while not (result := condition()):
        assert time.clock_gettime(time.CLOCK_MONOTONIC) < deadline, explain()
        time.sleep(0.02)
    return result
