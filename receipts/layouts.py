"""What the records of each table and index look like, as SQLite reports it of an empty store."""

from typing import NamedTuple

from .pages import Record, Value
from .schema import MIGRATIONS
from .store import IN_MEMORY, Store

# A whole number in a REAL column is stored as an integer.
_TYPES: dict[str, tuple[type, ...]] = {
    "INTEGER": (int,),
    "REAL": (int, float),
    "TEXT": (str,),
    "BLOB": (bytes,),
}


class Column(NamedTuple):
    name: str
    type: str
    # Whether a row cannot do without a value of its own here, and whether it may be null.
    is_required: bool
    is_nullable: bool

    def takes(self, value: Value) -> bool:
        return self.is_nullable if value is None else type(value) in _TYPES.get(self.type, (type(value),))


_ROWID = Column("rowid", "INTEGER", True, False)


class Layout(NamedTuple):
    """One b-tree: a table's own, or one of its indexes."""

    name: str
    table: str
    sql: str | None
    # In the order in which a record has them.
    columns: list[Column]
    # The columns that tell a table's rows apart.
    key: list[str]
    has_rowids: bool
    # The search index keeps tables of its own, which are built anew.
    is_ours: bool

    @property
    def is_table(self) -> bool:
        return self.name == self.table

    def row(self, record: Record | None) -> dict[str, Value] | None:
        """None if the record cannot be one of these. An older one lacks the columns that were added since."""
        if record is None or (record.rowid is not None) != self.has_rowids:
            return None
        absent = self.columns[len(record.values) :]
        if len(record.values) > len(self.columns) or any(column.is_required for column in absent):
            return None
        row = {column.name: value for column, value in zip(self.columns, record.values, strict=False)}
        if self.has_rowids:
            # A column that is the row id is stored as null.
            if row.get(self.key[0]) is not None:
                return None
            row[self.key[0]] = record.rowid
        fits = all(column.takes(row[column.name]) for column in self.columns if column.name in row)
        return row if fits else None


SCHEMA = Layout(
    "sqlite_schema",
    "sqlite_schema",
    None,
    [
        *(Column(name, "TEXT", True, False) for name in ("type", "name", "tbl_name")),
        Column("rootpage", "INTEGER", True, False),
        Column("sql", "TEXT", True, True),
    ],
    [_ROWID.name],
    True,
    False,
)


def create_tables(store: Store, version: int) -> None:
    """As they were in that format."""
    with store.writing():
        for migration in MIGRATIONS[:version]:
            store.run(migration)
        store.run(f"PRAGMA user_version = {version}")


def layouts_of(version: int) -> dict[str, Layout]:
    with Store("", IN_MEMORY, None, 0) as store:
        create_tables(store, version)
        trees = store.rows("SELECT name, tbl_name, sql FROM sqlite_schema WHERE rootpage")
        return {name: _layout(store, name, table, sql) for name, table, sql in trees}


def tables_with(store: Store, column: str) -> list[str]:
    return store.column(
        """SELECT t.name FROM pragma_table_list t, pragma_table_info(t.name) c
        WHERE t.schema = 'main' AND t.type = 'table' AND c.name = ?""",
        column,
    )


def insert_row(store: Store, table: str, row: dict[str, Value], conflict: str = "IGNORE") -> bool:
    """Returns whether it was added."""
    names, places = ", ".join(f'"{name}"' for name in row), ", ".join("?" * len(row))
    return bool(store.run(f"INSERT OR {conflict} INTO {table} ({names}) VALUES ({places})", *row.values()))


def _layout(store: Store, name: str, table: str, sql: str | None) -> Layout:
    [(kind, without_rowids)] = store.rows("SELECT type, wr FROM pragma_table_list(?)", table)
    described = store.rows('SELECT name, type, "notnull", dflt_value, pk FROM pragma_table_info(?)', table)
    columns = {
        column: Column(column, type, bool(not_null and default is None), not not_null)
        for column, type, not_null, default, _ in described
    }
    key = [column for column, *_, in_key in described if in_key]
    if not without_rowids and (len(key) != 1 or columns[key[0]].type != "INTEGER"):
        key = [_ROWID.name]
    has_rowids = name == table and not without_rowids
    if has_rowids:
        stored = list(columns.values())
    else:
        row_id = _ROWID._replace(name=key[0])
        order = store.column("SELECT name FROM pragma_index_xinfo(?) ORDER BY seqno", name)
        stored = [columns.get(column, row_id) for column in order]
    if name != table:
        stored = [column._replace(is_required=True) for column in stored]
    return Layout(name, table, sql, stored, key, has_rowids, kind == "table")
