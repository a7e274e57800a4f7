"""What happens in a turn, before a host writes it down."""

from dataclasses import dataclass
from random import Random
from typing import Literal, NamedTuple

from . import text


class Tokens(NamedTuple):
    """Named as in an AgentRun's `usage`."""

    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int


@dataclass
class Call:
    kind: Literal["read", "edit", "execute", "delegate"]
    subject: str  # a path, a command or a sub-agent's task
    body: str  # the file, the new text or the output
    failed: bool = False


@dataclass
class Step:
    """One model request. The last of a turn has no call, and says the answer."""

    tokens: Tokens
    thought: str
    says: str
    call: Call | None


def steps(rng: Random, project: str, may_delegate: bool) -> list[Step]:
    calls = [_call(rng, project) for _ in range(rng.choice((0, 2, 4, 5, 6, 8, 9, 10, 14, 22)))]
    if calls and may_delegate and rng.random() < 0.04:
        calls[-1] = Call("delegate", text.prose(rng, 40), "")
    # A few turns pass the thresholds of long-context prices.
    context = rng.randrange(200_000, 330_000) if rng.random() < 0.03 else rng.randrange(12_000, 120_000)
    result = []
    for call in (*calls, None):
        tokens = Tokens(text.size(rng, 60), context, text.size(rng, 900), text.size(rng, 250))
        context += tokens.cache_write_tokens
        thought = text.prose(rng, 25) if rng.random() < 0.3 else ""
        says = text.prose(rng, 12 if call else 100) if not call or rng.random() < 0.3 else ""
        result.append(Step(tokens, thought, says, call))
    return result


def _call(rng: Random, project: str) -> Call:
    luck = rng.random()
    if luck < 0.45:
        return Call("execute", *text.shell(rng, 900), failed=luck < 0.04)
    path = f"{project}/src/module_{text.size(rng, 6)}.py"
    return Call("read", path, text.code(rng, 1400)) if luck < 0.8 else Call("edit", path, text.code(rng, 400))
