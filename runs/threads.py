"""Threads as a person sees them: what each was about, what it cost, and how to go on with it."""

from typing import Any, NamedTuple

from .. import hosts
from ..model.clock import to_iso
from ..model.run import Usage
from ..receipts.store import Store
from ..receipts.stored_runs import UNLISTED, StoredRun
from ..receipts.texts import texts_of
from ..receipts.threads import thread_by_id
from .selection import Selection
from .usage import Group, summarise

_PROMPT_CHARACTERS = 300


class ThreadSummary(NamedTuple):
    """`cost_usd` leaves out `unpriced_models`. `resume` is a command's words, to be run in `project`."""

    thread: str
    host: str
    title: str | None
    first_prompt: str
    project: str | None
    turns: int
    last_active_at: str
    usage: Usage | None
    cost_usd: float | None
    unpriced_models: list[str]
    resume: list[str] | None
    machine: str
    is_here: bool

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"usage": self.usage and self.usage._asdict()}


def list_threads(store: Store, selection: Selection, limit: int | None) -> list[ThreadSummary]:
    """Those that were active last come first. Turns and cost are those of the selected runs."""
    condition, values = selection.where(store)
    rows = store.rows(
        f"""SELECT t.id, sum(r.status != 'retracted'), max(max(r.at, r.active_at)) AS last
        FROM runs r JOIN threads t ON t.id = r.thread
        WHERE {condition} AND r.status NOT IN {UNLISTED} AND r.parent IS NULL
        GROUP BY t.id ORDER BY last DESC, t.id DESC LIMIT ?""",
        *values,
        limit or -1,
    )
    report = summarise(store, selection, ["host", "thread"], threads=[row[0] for row in rows])
    spent = {(group.keys["host"], group.keys["thread"]): group for group in report.groups}
    return [_summary(store, id, turns, last, spent) for id, turns, last in rows]


def _summary(
    store: Store, id: int, turns: int, last: int, spent: dict[tuple[str | None, str | None], Group]
) -> ThreadSummary:
    thread = thread_by_id(store, id)
    earliest = f"WHERE thread = ? AND parent IS NULL AND status NOT IN {UNLISTED} ORDER BY at"
    first, group = store.first(StoredRun, earliest, id), spent.get((thread.host, thread.name))
    has_command = thread.host in hosts.NAMES and not thread.name.startswith("-")
    return ThreadSummary(
        thread=thread.name,
        host=thread.host,
        title=thread.title,
        first_prompt=texts_of(store, first).user[:_PROMPT_CHARACTERS] if first else "",
        project=thread.project,
        turns=turns,
        last_active_at=to_iso(last),
        usage=group.usage if group else None,
        cost_usd=group.cost_usd if group else None,
        unpriced_models=group.unpriced_models if group else [],
        resume=hosts.host_named(thread.host).resume_command(thread.name) if has_command else None,
        machine=thread.machine or store.config.machine,
        is_here=not thread.machine,
    )


def short_names(store: Store, names: list[str], least: int) -> list[str]:
    """A start of each thread's id that no other has, of `least` characters if that is enough."""
    starts = store.column(
        "SELECT substr(name, 1, ?) FROM threads GROUP BY 1 HAVING count(DISTINCT name) > 1", least
    )
    shared = set(starts)
    return [name if name[:least] in shared else name[:least] for name in names]
