"""Keeps a host's database open during a catch-up. Opening it takes longer than reading a thread."""

from _thread import get_ident

lazy from .tables import ForeignTables

# By thread of this process, and then by path.
_open: dict[int, dict[str, ForeignTables]] = {}


class kept_open:
    """A context in which databases stay open once they have been opened. The outermost one closes them."""

    def __enter__(self) -> dict[str, ForeignTables]:
        self._is_outermost = get_ident() not in _open
        return _open.setdefault(get_ident(), {})

    def __exit__(self, *error: object) -> None:
        if self._is_outermost:
            for tables in _open.pop(get_ident()).values():
                tables.close()
