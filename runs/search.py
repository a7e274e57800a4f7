"""Full-text search of prompts and answers."""

from __future__ import annotations

import re
from unicodedata import normalize

from ..model.text import sanitise
from ..receipts.store import LISTED, Store, json_ids
from ..receipts.stored_runs import StoredRun
from ..receipts.texts import texts_of

_RUNS_A_BATCH = 500
_SNIPPET_MARGIN = 30
# Scripts that put no spaces between words (Thai to Khmer, kana, Han), or join particles to them (Hangul).
_UNSPACED = (
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]+"
)
_UNINDEXED = "WHERE id IN (SELECT run FROM unindexed ORDER BY run LIMIT ?)"


def refresh_index(store: Store) -> None:
    while store.value("SELECT run FROM unindexed LIMIT 1"):
        with store.writing():
            runs = store.all(StoredRun, _UNINDEXED, _RUNS_A_BATCH)
            _index(store, "search", runs)
            store.run(f"DELETE FROM unindexed WHERE run IN {LISTED}", json_ids(run.id for run in runs))


def matching(store: Store, words: list[str]) -> list[int]:
    """The runs that hold all the words. Each is quoted, so none is query syntax."""
    query = " ".join('"' + _spaced(sanitise(word)).replace('"', '""') + '"' for word in words)
    definition = store.value("SELECT sql FROM sqlite_schema WHERE name = 'search'")
    with store.reading():
        # Open runs, and whatever a store that cannot be written has left unindexed.
        store.run(definition.replace("search", "IF NOT EXISTS temp.unfinished", 1))
        _index(store, "unfinished", store.all(StoredRun, _UNINDEXED, -1))
        _index(store, "unfinished", store.all(StoredRun, "WHERE status = 'open'"))
        found = store.column("SELECT rowid FROM search(?1) UNION SELECT rowid FROM unfinished(?1)", query)
        store.run("DROP TABLE unfinished")
    return found


def snippet(texts: list[str], words: list[str]) -> str:
    """The text from just before the first of the words."""
    for text in texts:
        if found := re.search("|".join(map(re.escape, words)), text, re.IGNORECASE):
            start = max(found.start() - _SNIPPET_MARGIN, 0)
            return ("…" if start else "") + text[start : found.end() + 200]
    return texts[0]


def _index(store: Store, table: str, runs: list[StoredRun]) -> None:
    texts = [(run.id, texts_of(store, run)) for run in runs]
    rows = [(id, _spaced(both.user), _spaced(both.assistant)) for id, both in texts]
    store.run_many(f"INSERT OR REPLACE INTO {table} (rowid, user, assistant) VALUES (?, ?, ?)", rows)


def _spaced(text: str) -> str:
    """Makes each character of an unspaced script a token, so that a phrase finds any run of them."""
    if text.isascii():
        return text
    return re.sub(_UNSPACED, lambda match: f" {' '.join(match[0])} ", normalize("NFKC", text))
