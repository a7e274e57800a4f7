"""What the store keeps of who is at work: the ACP recorder's word, and when each thread was last seen."""

from ..hosts import processes
from ..model.clock import now
from .rows import Row
from .steps import pack
from .store import Store
from .stored_runs import find_run
lazy from ..model.saved import Json

# A sighting is stored again after this long.
_SIGHTING_STEP_MS = 60_000
_SIGHTING_KEPT_MS = 30 * 24 * 60 * 60 * 1000
_SAVE_SIGHTING = "INSERT OR REPLACE INTO sightings (thread, pid, seen_at) VALUES (?, ?, ?)"


class Recorded(Row, computed={name: f"l.{name}" for name in ("domain", "pid", "tick", "seen_at")}):
    """A thread of an agent under the recorder, with the recorder's process."""

    TABLE = "recorded d JOIN launches l ON l.id = d.launch"

    thread: int
    # BUSY or IDLE.
    state: str
    waiting_for: str | None
    since: int
    pane: str | None
    # The pending or running call, packed as a run's steps are.
    call: bytes | None
    domain: str
    pid: int
    tick: str
    seen_at: int


class LastSeen(Row):
    TABLE = "sightings g"

    thread: int
    # Null once the thread is known to have been left.
    pid: int | None
    seen_at: int

    @property
    def has_left(self) -> bool:
        return self.pid is None or not processes.is_running(self.pid, "", self.seen_at)


class Activity:
    """What the recorder has to say of a thread. `call` is a step of the run with the id `run`."""

    def __init__(
        self, state: str, waiting_for: str | None, since: int, pane: str | None, run: str, call: Json | None
    ) -> None:
        self.state, self.waiting_for, self.since, self.pane = state, waiting_for, since, pane
        self.run, self.call = run, call


def record(store: Store, thread: int, launch: str, activity: Activity) -> None:
    """Needs a transaction."""
    run = find_run(store, activity.run)
    call = (
        pack([activity.call], store.config.redactor)
        if activity.call and not (run and run.is_erased)
        else None
    )
    store.run(
        """INSERT OR REPLACE INTO recorded (thread, launch, state, waiting_for, since, pane, run, call)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
        *(thread, launch, activity.state, activity.waiting_for, activity.since, activity.pane),
        *(activity.run, call),
    )


def record_exit(store: Store, thread: int, at: int) -> None:
    """Needs a transaction."""
    store.run("DELETE FROM recorded WHERE thread = ?", thread)
    store.run(_SAVE_SIGHTING, thread, None, at)


def recorded_threads(store: Store) -> list[Recorded]:
    """Those whose recorder runs. What a killed one has left behind is cleared away."""
    running = []
    for row in store.all(Recorded, ""):
        if not processes.is_own_domain(row.domain):
            continue
        if processes.is_running(row.pid, row.tick, row.seen_at):
            running.append(row)
            continue
        seen = last_seen(store, row.thread)
        with store.writing():
            record_exit(store, row.thread, max(row.since, seen.seen_at if seen else 0))
    return running


def last_seen(store: Store, thread: int) -> LastSeen | None:
    return store.first(LastSeen, "WHERE thread = ?", thread)


def note_sightings(store: Store, live: dict[int, int], just_left: dict[int, int]) -> None:
    """Both give the process of each thread. Without this an idle host that is killed would leave no trace."""
    moment, due = now(), dict(just_left)
    for thread, pid in live.items():
        seen = last_seen(store, thread)
        if not seen or seen.pid != pid or abs(moment - seen.seen_at) > _SIGHTING_STEP_MS:
            due[thread] = pid
    if not due:
        return

    def save() -> None:
        store.run_many(_SAVE_SIGHTING, [(thread, pid, moment) for thread, pid in due.items()])
        store.run("DELETE FROM sightings WHERE seen_at < ?", moment - _SIGHTING_KEPT_MS)

    store.write_if_free(save)


def others_commits(store: Store) -> int:
    """Changes whenever another connection has written to the store."""
    return int(store.value("PRAGMA data_version"))
