"""Copies every row that can still be read from a damaged database's pages into an empty one.

It knows the tables only through their layouts. `mending.py` makes sense of what is missing.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from .layouts import SCHEMA, Layout, create_tables, insert_row, layouts_of
from .opening import migrate
from .pages import Node, Pages, Record, Value
from .schema import MIGRATIONS
from .store import Store

# What their indexes hold of a lost row is enough to keep what refers to it.
_REBUILT_FROM_INDEXES = ("runs", "threads", "sources", "projects", "receipts")
# The markers have all of these. A stray page that was taken for one of theirs would erase runs.
_FROM_MARKERS = ("forgotten_runs", "forgotten_spans")
_SAMPLE = 50

type Row = dict[str, Value]


class Losses:
    def __init__(self) -> None:
        # The tables that may have lost rows.
        self.tables: set[str] = set()
        # By table: what its indexes have of each row that is lost.
        self.traces: dict[str, list[Row]] = defaultdict(list)
        # The tables of which a whole index shows every row that is lost.
        self.counted: set[str] = set()


class _Tree:
    """The pages that can be reached from a root."""

    def __init__(self, pages: Pages, root: int, has_rowids: bool, taken: set[int]) -> None:
        self._pages, self.root = pages, root
        self.numbers: list[int] = []
        self.is_whole = True
        waiting = [root]
        while waiting:
            number = waiting.pop()
            node = None if number in taken else pages.node(number)
            if node is None or node.has_rowids != has_rowids:
                self.is_whole = False
                continue
            taken.add(number)
            self.numbers.append(number)
            waiting += reversed(node.children)

    def records(self) -> Iterator[Record | None]:
        for number in self.numbers:
            if node := self._pages.node(number):
                yield from self._pages.records(node)


class _Forest:
    """Whose each page is, if the database has this format."""

    def __init__(self, pages: Pages, version: int) -> None:
        self._pages, self.version, self.layouts = pages, version, layouts_of(version)
        self._taken: set[int] = set()
        self._free = pages.free()
        # By layout: the tree at its root, if that is known, and then those that have lost their way to it.
        self.trees: dict[str, list[_Tree]] = defaultdict(list)
        self.broken = set(self.layouts)
        self.matches = self.adopted = 0
        for row in self._schema():
            self._plant(str(row["name"]), row["rootpage"], row["sql"])
        if self.broken:
            self._adopt_strays()

    def _schema(self) -> list[Row]:
        tree = _Tree(self._pages, 1, True, self._taken)
        records = list(tree.records())
        if not tree.is_whole:
            for number, node in self._unclaimed():
                first = SCHEMA.row(next(self._pages.records(node), None))
                if first and first["type"] in ("table", "index", "view", "trigger"):
                    records += _Tree(self._pages, number, True, self._taken).records()
        return [row for record in records if (row := SCHEMA.row(record))]

    def _plant(self, name: str, root: Value, sql: Value) -> None:
        layout = self.layouts.get(name)
        if layout and isinstance(root, int) and not self.trees[name]:
            self.matches += sql == layout.sql
            tree = _Tree(self._pages, root, layout.has_rowids, self._taken)
            self.trees[name].append(tree)
            if tree.is_whole:
                self.broken.remove(name)

    def _unclaimed(self) -> Iterator[tuple[int, Node]]:
        for number in range(2, self._pages.count + 1):
            if number not in self._taken and number not in self._free and (node := self._pages.node(number)):
                yield number, node

    def _adopt_strays(self) -> None:
        """The pages below a damaged one, and the roots that a damaged schema named."""
        strays, below = {}, set()
        for number, node in self._unclaimed():
            strays[number] = node.has_rowids
            below.update(node.children)
        for number in sorted(strays, key=lambda number: number in below):
            tree = _Tree(self._pages, number, strays[number], self._taken)
            owner = self._owner([record for record in islice(tree.records(), _SAMPLE) if record])
            if owner and owner.name not in _FROM_MARKERS:
                self.trees[owner.name].append(tree)
                self.adopted += len(tree.numbers)

    def _owner(self, sample: list[Record]) -> Layout | None:
        """The one broken table or index that these records fit."""
        if not sample:
            return None
        candidates = [self.layouts[name] for name in self.broken]
        fitting = [layout for layout in candidates if all(layout.row(record) for record in sample)]
        width = max(len(record.values) for record in sample)
        fitting = [layout for layout in fitting if len(layout.columns) == width] or fitting
        return fitting[0] if len(fitting) == 1 else None

    def rows(self, layout: Layout) -> Iterator[Row]:
        for tree in self.trees[layout.name]:
            for record in tree.records():
                if row := layout.row(record):
                    yield row
                else:
                    self.broken.add(layout.name)


def salvage(pages: Pages, store: Store) -> Losses:
    """`store` has no tables yet, and is left in the current format."""
    # The header's word on the format may be damaged, and so may the schema.
    forests = (_Forest(pages, version) for version in range(len(MIGRATIONS), 0, -1))
    forest = max(forests, key=lambda each: (each.matches, each.adopted))
    create_tables(store, forest.version)
    losses = Losses()
    with store.writing():
        for layout in forest.layouts.values():
            if layout.is_table and layout.is_ours:
                _copy_table(forest, layout, store, losses)
    migrate(store)
    return losses


def _copy_table(forest: _Forest, layout: Layout, store: Store, losses: Losses) -> None:
    # A migration's own rows give way. Otherwise the first row found stands, since a stray may be an old one.
    is_seeded = bool(store.value(f"SELECT 1 FROM {layout.table}"))
    for row in forest.rows(layout):
        if not insert_row(store, layout.table, row, "REPLACE" if is_seeded else "IGNORE"):
            forest.broken.add(layout.name)
    if layout.name not in forest.broken:
        return
    losses.tables.add(layout.table)
    losses.traces[layout.table] = _traces(forest, layout, store, losses)
    if layout.table in _REBUILT_FROM_INDEXES:
        blanks: Row = {c.name: "" if c.type == "TEXT" else 0 for c in layout.columns if c.is_required}
        for trace in losses.traces[layout.table]:
            insert_row(store, layout.table, blanks | trace)


def _traces(forest: _Forest, table: Layout, store: Store, losses: Losses) -> list[Row]:
    is_there = f"SELECT 1 FROM {table.name} WHERE {' AND '.join(f'{name} = ?' for name in table.key)}"
    traces: dict[tuple[Value, ...], Row] = defaultdict(dict)
    for index in forest.layouts.values():
        if index.table == table.name and not index.is_table:
            for entry in forest.rows(index):
                key = tuple(entry[name] for name in table.key)
                if not store.value(is_there, *key):
                    traces[key] |= entry
            if index.name not in forest.broken and " WHERE " not in (index.sql or ""):
                losses.counted.add(table.name)
    return list(traces.values())
