"""Full-text search of prompts and answers, and of the work between: commands, file names and errors."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple
from unicodedata import normalize

from ..model.run import AgentRun
from ..model.text import sanitise
from ..receipts.steps import unpack
from ..receipts.store import LISTED, Store, json_ids
from ..receipts.stored_runs import StoredRun
from ..receipts.texts import error_of, texts_of
from .load import chunks_of
from .queries import top_runs
lazy from ..model.saved import Json

_RUNS_A_BATCH = 200
_SNIPPET_MARGIN = 30
# Scripts that put no spaces between words (Thai to Khmer, kana, Han), or join particles to them (Hangul).
_UNSPACED = (
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]+"
)
_INSERT = "INSERT OR REPLACE INTO {} (rowid, user, assistant, work) VALUES (?, ?, ?, ?)"
_UNINDEXED = "WHERE id IN (SELECT run FROM unindexed ORDER BY run LIMIT ?)"


class _Material(NamedTuple):
    """What a run's entry in the index is made from."""

    run: int
    user: str
    assistant: str
    error: str | None
    chunks: tuple[bytes, ...]


def refresh_index(store: Store) -> None:
    """The entries are made before the lock is taken, and again only for a run that has changed since."""
    while store.value("SELECT run FROM unindexed LIMIT 1"):
        entries = {each: _entry(each) for each in _materials(store, _UNINDEXED, _RUNS_A_BATCH)}
        with store.writing():
            batch = list(_materials(store, _UNINDEXED, _RUNS_A_BATCH))
            store.run_many(_INSERT.format("search"), (entries.get(each) or _entry(each) for each in batch))
            store.run(f"DELETE FROM unindexed WHERE run IN {LISTED}", json_ids(each.run for each in batch))


def matching(store: Store, words: list[str]) -> list[list[int]]:
    """For each word, the runs that hold one which starts so. It is quoted, so it is no query syntax."""
    # Punctuation alone is no word to the index.
    terms = [_spaced(sanitise(word)) for word in words if any(map(str.isalnum, word))]
    definition = store.value("SELECT sql FROM sqlite_schema WHERE name = 'search'")
    with store.reading():
        # Open runs, and whatever a store that cannot be written has left unindexed.
        store.run(definition.replace("search", "IF NOT EXISTS temp.unfinished", 1))
        pending = chain(_materials(store, _UNINDEXED, -1), _materials(store, "WHERE status = 'open'"))
        for material in pending:
            store.run(_INSERT.format("unfinished"), *_entry(material))
        found = [_holding(store, '"' + term.replace('"', '""') + '"*') for term in terms]
        store.run("DROP TABLE unfinished")
    return found or [[]]


def _holding(store: Store, phrase: str) -> list[int]:
    """A sub-agent's work counts as that of the run which it served."""
    query = "SELECT rowid FROM search(?1) UNION SELECT rowid FROM unfinished(?1)"
    return store.column(query, phrase) + top_runs(store, store.column(query, f"work : {phrase}"))


def snippet(run: AgentRun, words: list[str]) -> str:
    """The text from just before the first of the words."""
    work = (text for each in run.family() for text in _work(each.error, _as_steps(each)))
    for text in chain((run.user, run.assistant), work):
        if found := re.search(rf"(?<![a-z0-9])(?:{'|'.join(map(re.escape, words))})", text, re.IGNORECASE):
            start = max(found.start() - _SNIPPET_MARGIN, 0)
            return ("…" if start else "") + text[start : found.end() + 200]
    return run.user


def _as_steps(run: AgentRun) -> list[Json]:
    return [call._asdict() for call in run.tool_calls] + [{"path": change.path} for change in run.changes]


def _work(error: str | None, steps: list[Json]) -> list[str]:
    texts = [error]
    for step in steps:
        texts += [step.get("command"), step.get("path"), *step.get("paths", ())]
        texts += [change["path"] for change in step.get("changes", ())]
        if step.get("kind") == "execute" and not step.get("command"):
            texts.append(_text(step.get("input")))  # A script, or a call that an older parser stored.
        if step.get("status") == "failed" or step.get("exit_code"):
            texts.append(_text(step.get("output")))
    return list(dict.fromkeys(filter(None, texts)))


def _text(value: object) -> str:
    if isinstance(value, dict | list):
        return "\n".join(map(_text, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else ""


def _materials(store: Store, where: str, *values: int) -> Iterator[_Material]:
    for run in store.all(StoredRun, where, *values):
        texts = texts_of(store, run)
        yield _Material(
            run.id, texts.user, texts.assistant, error_of(store, run.id), chunks_of(store, run.id)
        )


def _entry(material: _Material) -> tuple[int, str, str, str]:
    work = sanitise("\n".join(_work(material.error, unpack(material.chunks))))
    return material.run, _spaced(material.user), _spaced(material.assistant), _spaced(work)


def _spaced(text: str) -> str:
    """Makes each character of an unspaced script a token, so that a phrase finds any run of them."""
    if text.isascii():
        return text
    return re.sub(_UNSPACED, lambda match: f" {' '.join(match[0])} ", normalize("NFKC", text))
