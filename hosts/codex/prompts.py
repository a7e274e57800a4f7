"""What the person typed, out of what Codex's clients send in their name."""

from ..fields import content_parts, string, strings
lazy from ...model.saved import Json

# The IDE extension and the desktop app put sections of context first: open tabs, files, review comments.
_REQUEST = "\n## My request for Codex:"
_TRIGGERS = {
    "<codex_delegation>": "peer",
    "<heartbeat>": "scheduled",
    "<subagent_notification>": "notification",
}


def typed_in_event(event: Json) -> str:
    """Of a legacy rollout's `user_message`."""
    images = strings(event.get("images")) + strings(event.get("local_images"))
    return "\n".join([_without_context(string(event.get("message"))), *["[image]"] * len(images)])


def typed_in_item(item: Json) -> str:
    """Of a paginated rollout's `UserMessage`."""
    return "\n".join(map(_without_context, content_parts(item.get("content"))))


def trigger_of(text: str) -> str:
    return _TRIGGERS.get(text.lstrip().partition(">")[0] + ">", "user") if "<" in text[:8] else "user"


def _without_context(text: str) -> str:
    # A selection may itself hold the heading, so the last one counts, as it does in Codex.
    if text.lstrip().startswith(("# ", "## ", "<")) and _REQUEST in "\n" + text:
        return ("\n" + text).rpartition(_REQUEST)[2].strip()
    return text
