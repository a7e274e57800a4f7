"""A run's prompt and answer. What writes here needs a transaction.

While a turn may go on they are kept in pieces, so that each piece is written once.
"""

from .store import Store
lazy from .prepared import Prepared
lazy from .stored_runs import StoredRun

# The ACP recorder's runs have no source.
_NO_SOURCE = 0


class Texts:
    """A run's prompt and answer, whole."""

    def __init__(self, user: str, assistant: str) -> None:
        self.user, self.assistant = user, assistant

    @classmethod
    def joined(
        cls,
        inputs: list[str],
        answer: list[str],
    ) -> Texts:
        return cls("\n\n".join(filter(None, (text.strip() for text in inputs))), "".join(answer).strip())


def keep_pieces(store: Store, source: int | None, prepared: Prepared) -> None:
    key = (source or _NO_SOURCE, prepared.draft.id)
    both = ((False, prepared.stored_inputs, prepared.inputs), (True, prepared.stored_answer, prepared.answer))
    for is_answer, stored, new in both:
        if new or not stored:
            replaced = (
                "DELETE FROM open_texts WHERE source = ? AND digest = ? AND is_answer = ? AND position >= ?"
            )
            store.run(replaced, *key, is_answer, stored)
            store.run_many(
                "INSERT INTO open_texts (source, digest, is_answer, position, text) VALUES (?, ?, ?, ?, ?)",
                [(*key, is_answer, position, text) for position, text in enumerate(new, stored)],
            )


def drop_pieces(store: Store, source: int | None, digest: str) -> None:
    store.run("DELETE FROM open_texts WHERE source = ? AND digest = ?", source or _NO_SOURCE, digest)


def drop_other_pieces(store: Store, source: int, kept: set[str]) -> None:
    for digest in set(store.column("SELECT DISTINCT digest FROM open_texts WHERE source = ?", source)) - kept:
        drop_pieces(store, source, digest)


def whole_texts(store: Store, source: int | None, prepared: Prepared) -> Texts | None:
    """The draft's texts with their earlier pieces. None if some of those have been erased."""
    inputs: list[str] = []
    answer: list[str] = []
    if prepared.stored_inputs or prepared.stored_answer:
        inputs, answer = _pieces(store, source, prepared.draft.id)
        if len(inputs) < prepared.stored_inputs or len(answer) < prepared.stored_answer:
            return None
    answer = answer[: prepared.stored_answer] + prepared.answer
    if len(answer) > 1:
        answer = [store.config.redactor.whole("".join(answer))]
    return Texts.joined(inputs[: prepared.stored_inputs] + prepared.inputs, answer)


def texts_of(store: Store, run: StoredRun) -> Texts:
    """As they stand. Reading them needs no config."""
    inputs, answer = _pieces(store, run.source, run.digest) if run.status == "open" else ([], [])
    if not inputs and not answer:
        for user, assistant in store.rows("SELECT user, assistant FROM texts WHERE run = ?", run.id):
            return Texts(user, assistant)
    return Texts.joined(inputs, answer)


def error_of(store: Store, run: int) -> str | None:
    error: str | None = store.value("SELECT error FROM texts WHERE run = ?", run)
    return error


def _pieces(store: Store, source: int | None, digest: str) -> tuple[list[str], list[str]]:
    query = (
        "SELECT is_answer, text FROM open_texts WHERE source = ? AND digest = ? ORDER BY is_answer, position"
    )
    rows = store.rows(query, source or _NO_SOURCE, digest)
    return [text for is_answer, text in rows if not is_answer], [
        text for is_answer, text in rows if is_answer
    ]


def put_texts(store: Store, run: int, texts: Texts, error: str | None) -> None:
    if store.keeps_details:
        insert = "INSERT OR REPLACE INTO texts (run, error, user, assistant) VALUES (?, ?, ?, ?)"
        store.run(insert, run, error, texts.user, texts.assistant)
        store.run("INSERT OR IGNORE INTO unindexed (run) VALUES (?)", run)
