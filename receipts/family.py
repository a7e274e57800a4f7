"""Links each sub-agent's run to the run that spawned it. Either may be stored first.

Everything that writes here needs a transaction.
"""

from .rows import Row
from .store import Store
from .stored_runs import UNLISTED, VOID, StoredRun
from .threads import Thread, ensure_thread
lazy from ..model.draft import Draft


class Orphan(Row, computed={"started_at": "r.started_at", "host": "t.host", "project": "t.project"}):
    """A sub-agent's run, and what its file says of its parent."""

    TABLE = "unlinked u CROSS JOIN runs r ON r.id = u.run CROSS JOIN threads t ON t.id = r.thread"

    run: int
    alias: str | None
    thread: int | None
    started_at: int | None
    host: str
    project: str | None


def is_subagent(draft: Draft) -> bool:
    return draft.trigger == "subagent" or bool(draft.parent_thread or draft.parent_alias)


def parent_of(store: Store, draft: Draft, thread: Thread) -> StoredRun | None:
    return _find_parent(store, _orphan(store, 0, draft, thread)) if is_subagent(draft) else None


def link(store: Store, run: int, draft: Draft, thread: Thread, parent: StoredRun | None) -> None:
    """Link a run that was just stored: to its parent if there is one yet, and its own sub-agents to it."""
    if parent:
        adopt(store, run, parent.id)
    elif is_subagent(draft):
        orphan = _orphan(store, run, draft, thread)
        insert = "INSERT OR REPLACE INTO unlinked (run, alias, thread) VALUES (?, ?, ?)"
        store.run(insert, run, orphan.alias, orphan.thread)
    for child in store.column("SELECT run FROM unlinked WHERE alias = ?", draft.alias):
        adopt(store, child, run)


def link_by_time(store: Store, thread: Thread) -> None:
    """Link the sub-agents that name no turn. Call it once the thread has been read to its end."""
    nameless = "WHERE u.alias IS NULL AND (u.thread = ? OR (u.thread IS NULL AND t.project = ?))"
    for orphan in store.all(Orphan, nameless, thread.id, thread.project):
        if parent := _find_parent(store, orphan):
            adopt(store, orphan.run, parent.id)


def adopt(store: Store, child: int, parent: int) -> None:
    """From now on the child, with its own sub-agents, counts under the parent."""
    root = store.value("SELECT coalesce(root, id) FROM runs WHERE id = ?", parent)
    family = [child, *descendants(store, child)]
    if parent not in family:
        store.run("UPDATE runs SET parent = ? WHERE id = ?", parent, child)
        store.run_many("UPDATE runs SET root = ? WHERE id = ?", [(root, run) for run in family])
    store.run("DELETE FROM unlinked WHERE run = ?", child)


def disown(store: Store, run: StoredRun) -> None:
    """It has turned out to be no run. Its sub-agents belong to whichever was running then."""
    store.run(
        "INSERT OR REPLACE INTO unlinked (run, thread) SELECT id, ? FROM runs WHERE parent = ?",
        run.thread,
        run.id,
    )
    store.run("UPDATE runs SET parent = NULL, root = NULL WHERE parent = ?", run.id)


def descendants(store: Store, run: int) -> list[int]:
    """The runs of the sub-agents that a run spawned, and of theirs."""
    return store.column(
        f"""WITH RECURSIVE family (id) AS (
            SELECT ?1 UNION SELECT r.id FROM runs r JOIN family ON r.parent = family.id
            WHERE r.status NOT IN {UNLISTED})
        SELECT id FROM family WHERE id != ?1""",
        run,
    )


def _orphan(store: Store, run: int, draft: Draft, thread: Thread) -> Orphan:
    parent_thread = draft.parent_thread and ensure_thread(store, thread.host, draft.parent_thread, None)
    return Orphan((run, draft.parent_alias, parent_thread, draft.started_at, thread.host, thread.project))


def _find_parent(store: Store, orphan: Orphan) -> StoredRun | None:
    if orphan.alias:
        return store.first(StoredRun, "WHERE alias = ? AND id != ? ORDER BY id", orphan.alias, orphan.run)
    if orphan.thread:
        # The turn that had begun last. A thread's own sub-agents do not count, unless it is one itself.
        is_subagents = store.value("SELECT family != name FROM threads WHERE id = ?", orphan.thread)
        among = "1" if is_subagents else "trigger != 'subagent'"
        begun = f"WHERE thread = ? AND started_at <= ? AND status != '{VOID}' AND {among}"
        return store.first(StoredRun, f"{begun} ORDER BY started_at DESC", orphan.thread, orphan.started_at)
    running = """WHERE r.thread IN (SELECT id FROM threads WHERE project = ?1 AND host = ?2)
        AND r.trigger != 'subagent' AND r.started_at <= ?3 AND (r.at >= ?3 OR r.status = 'open')
        ORDER BY r.started_at DESC"""
    return store.first(StoredRun, running, orphan.project, orphan.host, orphan.started_at)
