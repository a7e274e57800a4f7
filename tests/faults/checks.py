"""What must hold after any fault. `make stress` sets TURNFEED_STRESS for the long versions."""

from collections import defaultdict

from tests.conftest import OUTER_ENVIRONMENT
from tests.wire import sha256
from turnfeed.feed import Feed
from turnfeed.receipts import health
from turnfeed.receipts.paths import store_home

STRESS = OUTER_ENVIRONMENT.get("TURNFEED_STRESS") == "1"


def size(quick, long):
    return long if STRESS else quick


def assert_whole(written):
    """`written` maps each thread, alone in its project, to the prompts of its completed turns."""
    delivered = defaultdict(list)
    for event in Feed().follow(from_start=True, wait=False):
        assert (event.event, event.run.assistant) == ("completed", f"re: {event.run.user}")
        delivered[event.run.thread].append(event.run.user)
    assert delivered == {thread.id: prompts for thread, prompts in written.items()}
    for thread, prompts in written.items():
        turns = Feed(thread.project).read(limit=100).turns
        assert [turn.user_sha256 for turn in turns] == [sha256(prompt) for prompt in prompts[-100:]]
    assert health.inspect(store_home()).problem is None
