"""Diffs as they are stored: byte for byte, but for their secrets and a limit to a run's size."""

from ..model.draft import MAX_DIFF_BYTES
from ..model.redact import Redactor
lazy from ..model.draft import Draft
lazy from ..model.saved import Json
lazy from .edited_files import restore

# A secret that straddles the cut is found within so many bytes after it.
_LOOK_AHEAD = 16_000


def clean_diffs(draft: Draft, steps: list[Json], redactor: Redactor) -> None:
    """Redact the diffs among a draft's steps, and cut those that its run has no more room for."""
    for step in steps:
        if step["type"] == "edit":
            if "lost" in step:
                restore(step)
            room = max(MAX_DIFF_BYTES - draft.diff_bytes, 0)
            is_cut = byte_size(step["diff"]) > room
            step["diff"] = first_lines(step["diff"], room + _LOOK_AHEAD) if room else ""
            redact_diff(step, redactor)
            if is_cut:
                step |= {"diff": first_lines(step["diff"], room), "truncated": True, "exact": False}
            draft.diff_bytes += byte_size(step["diff"])
        elif step["type"] == "changes":
            redact_diffs([step], redactor)


def redact_diffs(steps: list[Json], redactor: Redactor) -> None:
    for change in changes_in(steps):
        redact_diff(change, redactor)


def changes_in(steps: list[Json]) -> list[Json]:
    """The `edit` steps, and the entries of a `changes` step."""
    return [
        change for step in steps for change in ([step] if step["type"] == "edit" else step.get("changes", ()))
    ]


def redact_diff(change: Json, redactor: Redactor) -> None:
    """Each side is redacted as the text that it is in the file, since a secret can span lines."""
    lines = change["diff"].split("\n")
    clean = list(lines)
    for other_side in "-+":
        places = [place for place, line in enumerate(lines) if not line.startswith(other_side)]
        texts = [clean[place][1:] for place in places]
        for place, text in zip(places, redactor.lines(texts), strict=True):
            clean[place] = lines[place][:1] + text
    if clean != lines:
        change |= {"diff": "\n".join(clean), "exact": False}
    for field in ("id", "path", "old_path"):
        if change.get(field):
            [change[field]] = redactor.lines([change[field]])


def byte_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-8", "surrogatepass"))


def first_lines(text: str, room: int) -> str:
    """As many whole lines as fit in so many bytes."""
    start = text[: room + 1].encode("utf-8", "surrogatepass")[:room]
    return start[: start.rfind(b"\n") + 1].decode("utf-8", "surrogatepass")
