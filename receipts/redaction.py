"""Passes what is stored through a better redactor. No event is made, and every cursor stays good."""

from collections.abc import Callable

from ..model.redact import REVISION, Redactor
from . import window
from .steps import pack, unpack
from .store import Store
from .stored_diffs import redact_diffs
from .texts import Texts, put_texts

_RUNS_A_COMMIT = 50
# The other text in the store: each table, and its column.
_LOOSE_TEXT = {"open_texts": "text", "held": "text", "reads": "record", "threads": "title"}


def redact_again(store: Store, progress: Callable[[int], None]) -> None:
    """`progress` is told the number of runs after each commit."""
    redactor = store.config.redactor
    runs = store.column("SELECT id FROM runs WHERE redaction < ?", REVISION)
    if not runs and store.meta("revisions") != "begun":
        return
    for start in range(0, len(runs), _RUNS_A_COMMIT):
        with store.writing():
            for run in (batch := runs[start : start + _RUNS_A_COMMIT]):
                _redact_texts(store, run, redactor)
                _redact_steps(store, run, redactor)
                store.run("UPDATE runs SET redaction = ? WHERE id = ?", REVISION, run)
        progress(len(batch))
    for table, column in _LOOSE_TEXT.items():
        with store.writing():
            rows = store.rows(f"SELECT rowid, {column} FROM {table} WHERE {column} IS NOT NULL")
            changed = [(clean, id) for id, text in rows if (clean := redactor.whole(text)) != text]
            store.run_many(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", changed)


def _redact_texts(store: Store, run: int, redactor: Redactor) -> None:
    for before in store.rows("SELECT user, assistant, error FROM texts WHERE run = ?", run):
        user, assistant, error = after = tuple(text and redactor.whole(text) for text in before)
        if after != before:
            put_texts(store, run, texts := Texts(user, assistant), error)
            window.set_texts(store, run, texts)


def _redact_steps(store: Store, run: int, redactor: Redactor) -> None:
    if chunks := store.column("SELECT events FROM chunks WHERE run = ? ORDER BY id", run):
        store.run("DELETE FROM chunks WHERE run = ?", run)
        redact_diffs(steps := unpack(chunks), redactor)
        chunk = pack(steps, redactor, is_cut=True)
        store.run("INSERT INTO chunks (run, events) VALUES (?, ?)", run, chunk)
    for (path,) in store.rows("SELECT value FROM tags WHERE run = ? AND kind = 'edit'", run):
        if (clean := redactor.whole(path)) != path:
            replace = "UPDATE OR REPLACE tags SET value = ? WHERE run = ? AND kind = 'edit' AND value = ?"
            store.run(replace, clean, run, path)
