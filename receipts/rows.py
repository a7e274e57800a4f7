"""Typed rows of the store."""

lazy from typing import Self


class Row:
    """A subclass's annotations are its columns, and `TABLE` names the table and its alias in queries."""

    TABLE: str
    COLUMNS: str
    _names: tuple[str, ...]

    def __init_subclass__(cls, computed: dict[str, str] | None = None) -> None:
        """`computed` has the SQL of the columns that are not the table's own."""
        cls._names = tuple(cls.__annotations__)
        alias = cls.TABLE.split()[1]
        cls.COLUMNS = ", ".join((computed or {}).get(name, f"{alias}.{name}") for name in cls._names)

    @classmethod
    def blank(cls) -> Self:
        """One that is not stored, with None in every column."""
        return cls((None,) * len(cls._names))

    def __init__(self, values: tuple[object, ...]) -> None:
        self.__dict__.update(zip(self._names, values, strict=True))
