"""Runs a blocking generator in a thread of its own, one step for each step of an async loop."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Callable, Generator
from concurrent.futures import ThreadPoolExecutor

from ._event import Event


async def in_background(
    start: Callable[[threading.Event], Generator[Event]],
) -> AsyncGenerator[Event]:
    cancel, loop = threading.Event(), asyncio.get_running_loop()

    def steps() -> Generator[Event]:
        yield from start(cancel)

    events = steps()
    # One thread, so that closing the generator queues behind a step that is still running.
    worker = ThreadPoolExecutor(1, "turnfeed-follow")
    try:
        while event := await loop.run_in_executor(worker, next, events, None):
            yield event
    finally:
        cancel.set()
        worker.submit(events.close)
        worker.shutdown(wait=False)
