"""Where genai-prices may list a model, given the name that a host reports.

The name is all that tells who sold the request: a cloud or a gateway decorates the maker's name.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

# LiteLLM's prefixes for a model on the user's own hardware.
_SELF_HOSTED = {"ollama", "ollama_chat", "hosted_vllm", "vllm", "lm_studio", "llamafile"}
# Ollama's tags, as in deepseek-r1:7b
_LOCAL_TAG = r":(latest|[\d.x]+[bm])\b"
# OpenRouter's suffixes that choose a route, and not another model.
_ROUTE = r":(nitro|floor|exacto|online)$"
# [region.]maker.model, as in us.anthropic.claude-opus-5-6-v1:0
_BEDROCK = r"(?:[a-z-]+\.)?(?P<id>(?P<maker>[a-z]+)\.(?P<model>[a-z].*?)(?:-v\d+(?::\d+)?)?)"
# By the letters that a model's name starts with. genai-prices has Qwen, and some of the others' models,
# only as OpenRouter sells them.
_OPENROUTER_MAKERS = {
    "deepseek": "deepseek",
    "glm": "z-ai",
    "kimi": "moonshotai",
    "mimo": "xiaomi",
    "minimax": "minimax",
    "qwen": "qwen",
    "step": "stepfun",
}
# A Vertex resource name has eight parts, and a gateway may put its own before them.
_MAX_PARTS = 12


class Listing(NamedTuple):
    """With no `provider`, genai-prices chooses one by the model's name."""

    provider: str | None
    model: str


def listings(reported: str) -> Iterator[Listing]:
    """The likeliest first: the seller's that the name points to, then the maker's."""
    # Hosts append options, as in claude-opus-5-5[1m].
    name = re.sub(_ROUTE, "", reported.partition("[")[0].lower())
    parts = name.split("/")[-_MAX_PARTS:]
    if _SELF_HOSTED.intersection(parts) or re.search(_LOCAL_TAG, parts[-1]):
        return
    if name.endswith(":free"):
        # Any other listing would be that of the paid model.
        yield Listing("openrouter", "/".join(parts[-2:]))
        return
    if "@" in parts[-1] or "publishers" in parts or name.endswith("-maas"):
        yield Listing("google", "/".join(parts[-2:]))
        yield Listing("google", parts[-1].partition("@")[0])
    for start in range(len(parts) - 1):
        yield from _prefixed(parts[start], "/".join(parts[start + 1 :]))
    # The last part of an ARN is a Bedrock id too.
    if bedrock := re.fullmatch(_BEDROCK, parts[-1]):
        yield from _on_bedrock(bedrock)
    else:
        yield from _from_maker(parts[-1])


def _prefixed(prefix: str, model: str) -> Iterator[Listing]:
    """The prefix is the maker at OpenRouter, the seller at LiteLLM, and a part of the id at Fireworks."""
    yield Listing("openrouter", f"{prefix}/{model}")
    yield Listing(prefix, model)
    yield Listing(None, f"{prefix}/{model}")


def _on_bedrock(name: re.Match[str]) -> Iterator[Listing]:
    yield Listing("aws", name[0])
    yield Listing("aws", name["id"])
    yield from _from_maker(name["model"])
    # As in deepseek.v3.2
    yield from _from_maker(f"{name['maker']}-{name['model']}")


def _from_maker(model: str) -> Iterator[Listing]:
    yield Listing(None, model)
    family = re.split("[^a-z]", model)[0]
    if family == "glm":
        # By itself genai-prices looks only in the maker's Chinese list, which lacks some.
        yield Listing("zai", model)
    if maker := _OPENROUTER_MAKERS.get(family):
        yield Listing("openrouter", f"{maker}/{model}")
