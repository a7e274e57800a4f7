"""Matches the turns of a file that is read again from its start with the runs that it gave before.

A run that does not come by again is retracted only if a new turn has taken its place. So a file that has
lost its start, or is still being copied, retracts nothing. Everything here needs a transaction.
"""

from .store import LISTED, Store, json_ids
from .stored_runs import VOID, StoredRun
from .texts import put_texts, texts_of
lazy from ..model.draft import Draft

# A migration of a file moves its records' times a little.
_SAME_START_MS = 5000
_UNSEEN = "CROSS JOIN unseen u ON u.run = r.id AND u.source = r.source WHERE r.source = ?"


def begin(store: Store, source: int) -> None:
    """The source's checkpoint is void, and with it the pieces of its open turns' texts."""
    for run in store.all(StoredRun, "WHERE source = ? AND status = 'open'", source):
        put_texts(store, run.id, texts_of(store, run), None)
    for table in ("open_texts", "held", "unseen"):
        store.run(f"DELETE FROM {table} WHERE source = ?", source)
    store.run(
        f"""INSERT INTO unseen (source, run)
        SELECT source, id FROM runs WHERE source = ? AND status NOT IN ('retracted', '{VOID}')""",
        source,
    )


class Rewrite:
    """`revision` is that of the parser which reads the source now."""

    def __init__(self, store: Store, source: int, revision: int) -> None:
        self._store, self._source, self._revision = store, source, revision

    @classmethod
    def under_way(cls, store: Store, source: int, revision: int) -> Rewrite | None:
        is_under_way = store.value("SELECT 1 FROM unseen WHERE source = ? LIMIT 1", source)
        return cls(store, source, revision) if is_under_way else None

    def twin(self, draft: Draft) -> StoredRun | None:
        """The same words at the same time, under another id: a turn without one is known by its place."""
        if draft.status != "completed" or draft.started_at is None:
            return None
        same = f"{_UNSEEN} AND r.fingerprint = ? AND abs(r.started_at - ?) < {_SAME_START_MS} ORDER BY r.id"
        return self._store.first(StoredRun, same, self._source, draft.fingerprint, draft.started_at)

    def saw(self, run: StoredRun) -> list[StoredRun]:
        """A known run has come by. Returns the runs before it whose places were taken."""
        store, source = self._store, self._source
        if not store.run("DELETE FROM unseen WHERE source = ? AND run = ?", source, run.id):
            return []
        passed = store.rows(
            "DELETE FROM unseen WHERE source = ? AND run < ? RETURNING run, displaced", source, run.id
        )
        if store.value("SELECT displaced FROM unseen WHERE source = ? ORDER BY run DESC LIMIT 1", source):
            store.run("UPDATE unseen SET displaced = 0 WHERE source = ?", source)
        taken = [id for id, displaced in passed if displaced]
        return store.all(StoredRun, f"WHERE id IN {LISTED} ORDER BY id", json_ids(taken)) if taken else []

    def found_new(self, draft: Draft) -> None:
        if draft.follows_gap:
            ended = "SELECT id FROM runs WHERE source = ?1 AND status != 'open'"
            self._store.run(f"DELETE FROM unseen WHERE source = ?1 AND run IN ({ended})", self._source)
        elif draft.trigger != "continuation":
            # An earlier parser may have missed a turn that was always there, and that one is no newer.
            self._store.run(
                """UPDATE unseen SET displaced = 1 WHERE source = ?1 AND NOT displaced AND NOT EXISTS (
                    SELECT 1 FROM runs WHERE id = run AND revision < ?2 AND started_at >= ?3)""",
                *(self._source, self._revision, draft.started_at),
            )

    def reach_end(self) -> tuple[list[StoredRun], list[StoredRun]]:
        """The runs whose places were taken, and the other open ones that the file no longer holds."""
        store, source = self._store, self._source
        displaced = store.all(StoredRun, f"{_UNSEEN} AND u.displaced ORDER BY r.id", source)
        store.run("DELETE FROM unseen WHERE source = ? AND displaced", source)
        return displaced, store.all(StoredRun, f"{_UNSEEN} AND r.status = 'open'", source)
