"""Whether a process still runs, and who holds a file. Linux has /proc; elsewhere psutil is asked."""

import os
import sys

lazy import psutil

from ..model.platform import is_linux

# The kernel gives its first process namespace this number. Only from there are all locks visible.
_FIRST_NAMESPACE = "pid:[4026531836]"
# Locks on these may be held by another machine, or by the other side of a virtual one.
_SHARED_FILE_SYSTEMS = ("nfs", "cifs", "smb", "9p", "virtiofs", "fuse", "drvfs", "ceph", "afs", "vboxsf")
# A process's start is known only to a tick of the clock.
_START_SLACK_MS = 2000
_seen_running: set[tuple[int, str]] = set()


def domain() -> str:
    """The machine and the process namespace within which this process's ids mean something."""
    if sys.platform != "linux":
        return sys.platform
    return f"linux:{_text('/etc/machine-id').strip()}:{_namespace()}"


def is_own_domain(other: str) -> bool:
    return other == domain() if sys.platform == "linux" else other.partition(":")[0] == sys.platform


def start_tick(pid: int) -> str | None:
    """When a process started, in the kernel's ticks. None if it has ended, or if this is not Linux."""
    # The program's name comes second, and may hold spaces and brackets.
    fields = _text(f"/proc/{pid}/stat").rpartition(")")[2].split()
    return fields[19] if len(fields) > 19 and fields[0] not in "ZX" else None


def is_running(pid: int, tick: str, seen_at: int) -> bool:
    """Whether the process that had this id at `seen_at` still runs. Another may have its id by now."""
    if is_linux():
        if tick and start_tick(pid) == tick:
            _seen_running.add((pid, tick))
            return True
        return not tick and start_tick(pid) is not None
    try:
        process = psutil.Process(pid)
        is_later = seen_at and process.create_time() * 1000 > seen_at + _START_SLACK_MS
        return process.status() != psutil.STATUS_ZOMBIE and not is_later
    except psutil.AccessDenied:
        return True
    except psutil.NoSuchProcess, OverflowError:
        return False


def was_in_sight(pid: int, tick: str) -> bool:
    """Whether this process has seen that very one run, which shows that its id is of our namespace."""
    return (pid, tick) in _seen_running


class Surroundings:
    """What a process was started with. The rest of its environment is none of our business, and not kept."""

    def __init__(self, pid: int) -> None:
        variables, self.arguments = _start_of(pid)
        self.pane = variables.get("TMUX_PANE") or None
        # A hook learns of this only when the first turn ends.
        self.is_hidden = variables.get("TURNFEED_DISABLE") == "1"


def _start_of(pid: int) -> tuple[dict[str, str], list[str]]:
    if is_linux():
        pairs = (entry.partition("=") for entry in _text(f"/proc/{pid}/environ").split("\0"))
        return {name: value for name, _, value in pairs}, _text(f"/proc/{pid}/cmdline").split("\0")
    try:
        process = psutil.Process(pid)
        return process.environ(), process.cmdline()
    except psutil.Error, OSError, OverflowError, ValueError:
        return {}, []


class LockHolders:
    """Who holds which `flock`, found without taking one: even a brief attempt could make the holder fail."""

    # Locks that this process has seen held. If one is free later, its holder was in sight, and is gone.
    _seen_held: set[tuple[int, int]] = set()

    def __init__(self, program: str) -> None:
        self._holders = dict(_locks("FLOCK")) if is_linux() else _from_open_files(program)

    def holder(self, status: os.stat_result) -> int | None:
        # By inode alone: on btrfs and overlays /proc/locks names another device than stat does.
        pid = self._holders.get(status.st_ino)
        if pid is not None:
            self._seen_held.add((status.st_ino, status.st_ctime_ns))
        return pid

    def would_show(self, status: os.stat_result) -> bool:
        """Whether a lock on this file would be in sight, whoever held it."""
        if (status.st_ino, status.st_ctime_ns) in self._seen_held:
            return True
        return sees_all_users_of(status)


class DatabaseUser:
    def __init__(self, started_at: int, folder: str, arguments: list[str]) -> None:
        self.started_at, self.folder, self.arguments = started_at, folder, arguments


class DatabaseUsers:
    """The processes of these programs that have a WAL database open. Each has a shared lock on its file."""

    _seen_in_use: set[int] = set()

    def __init__(self, path: str, programs: tuple[str, ...]) -> None:
        status = os.stat(path)
        self.processes: list[DatabaseUser] = []
        self.are_all_in_sight = status.st_ino in self._seen_in_use or sees_all_users_of(status)
        for pid in (
            [pid for inode, pid in _locks("POSIX") if inode == status.st_ino] if is_linux() else psutil.pids()
        ):
            try:
                process = psutil.Process(pid)
                if any(program in process.name().lower() for program in programs) and (
                    is_linux() or os.path.realpath(path) in [file.path for file in process.open_files()]
                ):
                    started_at = int(process.create_time() * 1000)
                    self.processes.append(DatabaseUser(started_at, process.cwd(), process.cmdline()[1:]))
                    self._seen_in_use.add(status.st_ino)
            except psutil.NoSuchProcess, ValueError:
                continue
            except psutil.Error, OSError:
                self.are_all_in_sight = False


def sees_all_users_of(status: os.stat_result) -> bool:
    """Whether every process that could use this file is in sight, with its locks."""
    return is_linux() and _namespace() == _FIRST_NAMESPACE and not _is_shared(status.st_dev)


def _locks(kind: str) -> list[tuple[int, int]]:
    """The inode and the holder of each lock."""
    locks = []
    for line in _text("/proc/locks").splitlines():
        match line.split():
            case [_, found, _, _, pid, file, *_] if found == kind:
                locks.append((int(file.rpartition(":")[2]), int(pid)))
    return locks


def _from_open_files(program: str) -> dict[int, int]:
    """Without /proc/locks, a process of the program that has the file open counts as its holder."""
    holders: dict[int, int] = {}
    for process in psutil.process_iter(["name"]):
        if program in (process.info["name"] or "").lower():
            try:
                locks = [file.path for file in process.open_files() if file.path.endswith(".lock")]
                holders |= {os.stat(path).st_ino: process.pid for path in locks}
            except psutil.Error, OSError:
                continue
    return holders


def _is_shared(device: int) -> bool:
    wanted = f"{os.major(device)}:{os.minor(device)}"
    for line in _text("/proc/self/mountinfo").splitlines():
        if line.split()[2] == wanted:
            return line.partition(" - ")[2].startswith(_SHARED_FILE_SYSTEMS)
    return False


def _namespace() -> str:
    try:
        return os.readlink("/proc/self/ns/pid")
    except OSError:
        return ""


def _text(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""
