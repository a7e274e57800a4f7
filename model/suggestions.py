"""What a mistyped name may have been meant as."""

from collections.abc import Iterable
lazy from difflib import get_close_matches


def nearest(typed: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    by_lower_case = {name.lower(): name for name in known}
    found = get_close_matches(typed.lower(), by_lower_case, 1, likeness)
    return by_lower_case[found[0]] if found else None


def did_you_mean(typed: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """The end of a message, or nothing."""
    name = nearest(typed, known, likeness)
    return f"; did you mean {name}?" if name else ""
