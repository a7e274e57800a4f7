"""A run's steps and requests in the store. Everything here needs a transaction."""

from .prepared import Prepared
from .store import LISTED, Store, json_ids

_DETAILS = ("chunks", "requests", "tags", "costs")


def add_details(store: Store, run: int, prepared: Prepared) -> None:
    if prepared.chunks:
        store.run_many("INSERT INTO chunks (run, events) VALUES (?, ?)", [(run, c) for c in prepared.chunks])
        store.run("INSERT OR IGNORE INTO unindexed (run) SELECT run FROM texts WHERE run = ?", run)
        tags = [(run, *tag) for tag in prepared.tags]
        store.run_many("INSERT OR IGNORE INTO tags (run, kind, value) VALUES (?, ?, ?)", tags)
    if prepared.requests:
        store.run_many(
            """INSERT INTO requests
                (key, run, model, tier, at, input, cache_read, cache_write, cache_write_1h, output, reasoning)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET model = ?3, tier = ?4, at = ?5, input = ?6, cache_read = ?7,
                cache_write = ?8, cache_write_1h = ?9, output = ?10, reasoning = ?11
            WHERE run = ?2 AND ?10 >= output""",
            [
                (key, run, r.model, r.tier, r.at, r.input, r.cache_read, r.cache_write)
                + (r.cache_write_1h, r.output, r.reasoning)
                for key, r in prepared.requests.items()
            ],
        )
        if prepared.draft.is_recorded:
            marks = [(key, run) for key in prepared.requests]
            store.run_many("UPDATE requests SET recorded = 1 WHERE key = ? AND run = ?", marks)
        store.run("INSERT OR IGNORE INTO unpriced (run) VALUES (?)", run)


def drop_details(store: Store, runs: list[int], *, but_recorded: bool = False) -> None:
    """`but_recorded` spares the requests that only the ACP recorder was told of."""
    for table in _DETAILS:
        spared = "AND NOT recorded" if but_recorded and table == "requests" else ""
        store.run(f"DELETE FROM {table} WHERE run IN {LISTED} {spared}", json_ids(runs))


def drop_requests(store: Store, run: int) -> None:
    store.run("DELETE FROM requests WHERE run = ?", run)
    store.run("INSERT OR IGNORE INTO unpriced (run) VALUES (?)", run)
