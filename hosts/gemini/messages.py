"""What a chat's messages are. Gemini files much as `user` or `gemini` that neither has said."""

import re

from ...model.draft import Request
from ..fields import count, label, mapping, mappings, string
from ..protocol import HIDDEN_MARK
lazy from ...model.saved import Json

# The project, which the reader adds to a chat's header.
FOLDER = "$folder"
SESSION_CONTEXT, SNAPSHOT = "<session_context>", "<state_snapshot>"

# What Gemini tells the model between turns.
_ASIDES = (
    SESSION_CONTEXT,
    SNAPSHOT,
    "Here is the user's editor context as a JSON object.",
    "Here is a summary of changes in the user's editor context",
    "- **Workspace Directories:**",
    "User has manually exited Plan Mode.",
    "I ran the following shell command:\n",
)
# What it sends to make the model go on. The oldest versions record tool results as text.
_NUDGES = ("[System: ", "System: Potential loop detected", "System: Please continue.", "[Function Response: ")
# It ends in "files ---", or in "context ---" for what an editor sent along.
_ATTACHMENTS = "--- Content from referenced "
_WRAPPERS = ("hook_context", "loaded_context")
_STEERING = ("User steering update:\n<user_input>\n", "\n</user_input>")
_NOTIFICATION = "Background execution update:\n"
_MARKED = rf"(?m)^(?:  - |The project's temporary directory is: ).*[/\\]{HIDDEN_MARK}(?:$|[/\\]\.gemini[/\\])"
_CANCELLED = ("Request cancelled.", "User cancelled the request.")
_MODEL_ERRORS = ("[API Error", "The model re", "Model response was", "Invalid stream")


class UserMessage:
    """`sent` is the text that the model got, without attachments. `typed` is what the person wrote."""

    def __init__(self, message: Json) -> None:
        parts, shown = _parts(message.get("content")), _parts(message.get("displayContent"))
        self.results = function_responses(parts)
        self.sent = _text(parts)
        self.typed = _text(shown) or self.sent
        self.has_attachments = any(_ATTACHMENTS in string(part.get("text")) for part in parts)
        self._shows_results = bool(function_responses(shown))
        self.is_steering = self.sent.startswith(_STEERING[0])
        if self.is_steering:
            self.typed = self.sent.removeprefix(_STEERING[0]).rpartition(_STEERING[1])[0]

    @property
    def is_aside(self) -> bool:
        return not self.results and (not self.sent or self.sent.startswith(_ASIDES))

    @property
    def goes_on(self) -> bool:
        """Whether it is Gemini's own next step in a turn. It is shown as the step that led to it."""
        is_for_next_speaker = self.sent == "Please continue." != self.typed
        return bool(self.results) or self._shows_results or is_for_next_speaker or self.is_nudge

    @property
    def is_nudge(self) -> bool:
        return self.sent.startswith(_NUDGES)

    @property
    def is_shown_as_other_words(self) -> bool:
        """As a hook's reason for blocking the end of a turn is. Commands and files are only expanded."""
        return self.typed not in self.sent and not self.typed.startswith("/") and not self.has_attachments

    @property
    def trigger(self) -> str:
        return "notification" if self.sent.startswith(_NOTIFICATION) else "user"


def is_response(message: Json) -> bool:
    """Whether the model sent it. What Gemini makes up or copies names no model, and is a list of parts."""
    return message.get("type") == "gemini" and ("model" in message or type(message.get("content")) is str)


def is_marked(message: Json) -> bool:
    """Whether it is the context of a chat that was started to be kept out of the store."""
    text = next((string(part.get("text")) for part in _parts(message.get("content"))), "")
    # The project's own instructions follow the list of folders, and may quote anything.
    opening = text.partition("- **Directory Structure:**")[0].partition("<loaded_context>")[0]
    return text.startswith(SESSION_CONTEXT) and HIDDEN_MARK in opening and bool(re.search(_MARKED, opening))


def is_cancellation(message: Json) -> bool:
    return message.get("type") == "info" and string(message.get("content")).startswith(_CANCELLED)


def is_model_error(message: Json) -> bool:
    """Other errors are those of a slash command or a server, and end no turn."""
    return message.get("type") == "error" and string(message.get("content")).startswith(_MODEL_ERRORS)


def function_responses(parts: object) -> list[Json]:
    return mappings([part.get("functionResponse") for part in mappings(parts)])


def spoken(message: Json) -> str:
    parts = _parts(message.get("content"))
    return "".join(string(part.get("text")) for part in parts if not part.get("thought"))


def thoughts(message: Json) -> list[str]:
    pairs = [
        (string(t.get("subject")), string(t.get("description"))) for t in mappings(message.get("thoughts"))
    ]
    texts = (f"**{subject}** {description}" if subject else description for subject, description in pairs)
    return [text.strip() for text in texts if text]


def request(message: Json, model: str, at: int | None) -> Request | None:
    tokens = mapping(message.get("tokens"))
    counts = [count(tokens.get(name)) for name in ("input", "output", "cached", "thoughts", "tool")]
    found = counted_request(f"gemini:{label(message.get('id'))}", model, at, counts)
    return None if found.is_empty else found


def counted_request(key: str, model: str, at: int | None, counts: list[int]) -> Request:
    """Gemini's input has the cached tokens but not those of tools. Its output lacks the thoughts."""
    input, output, cached, thoughts, tool = counts
    fresh = max(input - cached, 0) + tool
    return Request(
        key, model, at, input=fresh, output=output + thoughts, cache_read=cached, reasoning=thoughts
    )


def _parts(content: object) -> list[Json]:
    items = content if type(content) is list else [content]
    return [{"text": item} if type(item) is str else mapping(item) for item in items]


def _text(parts: list[Json]) -> str:
    texts = []
    for part in parts:
        media = mapping(part.get("inlineData") or part.get("fileData"))
        named = f"[{label(media.get('mimeType')).partition('/')[0] or 'file'}]" if media else ""
        text, attachments, _ = (named or string(part.get("text"))).partition(_ATTACHMENTS)
        texts.append(_unwrapped(text.strip()))
        if attachments:
            break
    return "\n".join(filter(None, texts))


def _unwrapped(text: str) -> str:
    """Without what a hook or the project's instructions have put before it."""
    for name in _WRAPPERS:
        if text.startswith(f"<{name}>"):
            text = text.rpartition(f"</{name}>")[2].strip()
    return text
