"""The records that runs read through the MCP proxy.

The proxy stores a read at once, often before its run is known, so the two are joined when asked for:
by the id of the tool call, or else by the launch and the time.
"""

from .store import Store
from .threads import IN_PROJECT, within

# Some providers number their tool calls anew in each conversation, so the nearest run in time wins.
# One launch can have several sessions at work, so a run that called an MCP tool goes first.
_OWNER = """coalesce(
    (SELECT id FROM (
        SELECT r.id, min(max(coalesce(r.started_at, r.at) - d.at, d.at - coalesce(r.completed_at, d.at), 0))
        FROM tags t JOIN runs r ON r.id = t.run WHERE t.kind = 'call' AND t.value = d.call)),
    (SELECT r.id FROM runs r WHERE r.launch = d.launch AND r.started_at <= d.at
        AND d.at <= coalesce(r.completed_at, d.at)
        ORDER BY EXISTS (SELECT 1 FROM tags WHERE run = r.id AND kind = 'call') DESC, r.started_at DESC
        LIMIT 1))"""
_OF_RUN = f"""FROM reads d WHERE d.id IN (
    SELECT c.id FROM tags t JOIN reads c ON c.call = t.value WHERE t.run = ?1 AND t.kind = 'call' UNION ALL
    SELECT c.id FROM runs r JOIN reads c ON c.launch = r.launch AND c.at >= r.started_at
        AND c.at <= coalesce(r.completed_at, 1 << 62) WHERE r.id = ?1) AND {_OWNER} = ?1"""


def add_reads(
    store: Store, records: list[str], call: str | None, launch: str | None, project: str, at: int
) -> None:
    """Needs a transaction."""
    redactor = store.config.redactor
    store.run_many(
        "INSERT INTO reads (record, call, launch, project, at) VALUES (?, ?, ?, ?, ?)",
        [(redactor.whole(record), call, launch, project, at) for record in records],
    )


def reads_of(store: Store, run: int) -> list[str]:
    """Each record once, in the order first read."""
    return list(dict.fromkeys(store.column(f"SELECT d.record {_OF_RUN} ORDER BY d.at, d.id", run)))


def runs_that_read(store: Store, record: str) -> list[int]:
    rows = store.rows(f"SELECT DISTINCT {_OWNER} FROM reads d WHERE d.record = ?", record)
    return sorted(run for (run,) in rows if run is not None)


def erase_reads(store: Store, runs: list[int]) -> None:
    """Needs a transaction, and the runs' tags."""
    store.run_many(f"DELETE FROM reads WHERE id IN (SELECT d.id {_OF_RUN})", [(run,) for run in runs])


def erase_stray_reads(store: Store, project: str | None, before: int) -> None:
    """Those that no run accounts for, in a project or anywhere. Needs a transaction."""
    stray = f"SELECT d.id FROM reads d JOIN reads t USING (id) WHERE d.at < ? AND (? OR {IN_PROJECT})"
    erase = f"DELETE FROM reads WHERE id IN ({stray} AND {_OWNER} IS NULL)"
    store.run(erase, before, project is None, *within(project or ""))
