"""Doctor's checks of the store, the config, and what the hooks could not capture."""

import os
from collections.abc import Iterator
from itertools import groupby

from .. import hosts
from ..model.clock import now, to_iso
from ..model.errors import ConfigError, StoreDamaged, StoreTooNew, StoreUnwritable
from ..receipts.activity import failures, hook_last_ran
from ..receipts.config import load_config
from ..receipts.health import inspect
from .checks import Check, Status
from .hosts import HOSTS
lazy from ..receipts.repair import Repair

_RECENT_DAYS = 7
_NAMED_FILES = 3
_REPAIR = "run `turnfeed doctor --repair`"
_STORE_FIXES: dict[type, str] = {
    StoreDamaged: f"{_REPAIR}, which rebuilds it from what can still be read and from the hosts' files",
    StoreTooNew: "upgrade turnfeed",
    StoreUnwritable: "free some space, make the folder writable, or end the program that holds the lock",
}
_FAILURE_FIXES = {
    "HOOK_NO_TURN": "upgrade turnfeed: the host's format may have changed",
    "CHECKPOINT_DROPPED": "none; nothing was lost",
    "UPGRADE_SKIPPED": "none; that file's runs stay as they were",
}


def check_store(home: str, config_path: str) -> Iterator[Check]:
    found = inspect(home)
    if found.problem:
        fix = _STORE_FIXES.get(type(found.problem), "point TURNFEED_HOME at a folder of your own")
        yield Check("integrity", "failed", str(found.problem), fix)
    elif found.exists:
        yield Check("integrity", "ok", f"{home} is intact; runs: {found.runs}")
    else:
        yield Check("integrity", "ok", f"nothing is stored in {home} yet")
    if found.loose:
        yield Check("permissions", "warning", f"other users can access {_some(found.loose)}", _REPAIR)
    elif found.exists and not found.problem:
        yield Check("permissions", "ok", "only you can access the store")
    if found.skipped:
        files = _some([f"{path} ({lines})" for path, lines in found.skipped])
        message = f"unreadable lines were skipped in {files}"
        yield Check("skipped_lines", "warning", message, "none; the other lines of those files were read")
    if found.unread:
        files = _some([f"{path} ({why})" for path, why in found.unread])
        fix = f"upgrade turnfeed, or mend the files and {_REPAIR}; the other files are read"
        yield Check("unread_files", "warning", f"nothing more is read from {files}", fix)
    yield from _old_histories()
    yield _config(config_path)
    try:
        yield from _failures(home)
    except OSError as error:
        yield Check("failures", "skipped", str(error))


def check_repair(repair: Repair) -> Check:
    lost = f"{repair.lost:,}" if repair.is_exact else f"at least {repair.lost:,}"
    facts = [f"rebuilt; runs kept: {repair.kept:,}; runs that could not be read: {lost}"]
    fixes = []
    if repair.incomplete:
        facts.append(f"kept runs that lost some details: {repair.incomplete:,}")
    if repair.lost or repair.incomplete or not repair.is_exact:
        fixes.append("`turnfeed import` a backup of the hosts' files, if you have one")
    if not repair.keeps_follow_cursors:
        facts.append("events were lost, so follow's cursors are void")
        fixes.append("start each follower again, without its cursor")
    if repair.set_aside:
        facts.append(f"the damaged database is now {repair.set_aside}")
    return Check("repair", "warning" if fixes else "ok", "; ".join(facts), "; ".join(fixes) or None)


def _some(names: list[str]) -> str:
    more = len(names) - _NAMED_FILES
    return ", ".join(names[:_NAMED_FILES]) + (f" and {more} more" if more > 0 else "")


def _old_histories() -> Iterator[Check]:
    for host in map(hosts.host_named, hosts.NAMES):
        if folder := host.old_history(host.home(os.environ)):
            message = f"{folder} is in an older format of {host.name}'s, which is not read"
            yield Check("old_history", "warning", message, f"upgrade {host.name}")


def _config(path: str) -> Check:
    try:
        load_config(path)
    except ConfigError as error:
        return Check("config", "failed", str(error), "correct the file; until then hooks store no text")
    return Check("config", "ok", f"no mistake in {path}")


def _failures(home: str) -> Iterator[Check]:
    since = now() - _RECENT_DAYS * 86_400_000
    recent = sorted(
        (str(failure.get("host")), str(failure.get("code")), at, str(failure.get("message")))
        for failure in failures(home)
        if isinstance(at := failure.get("at"), int) and at >= since
    )
    if not recent:
        yield Check("failures", "ok", f"no failure in the last {_RECENT_DAYS} days")
    for (host, code), group in groupby(recent, key=lambda failure: failure[:2]):
        alike = list(group)
        _, _, at, cause = alike[-1]
        # A failure is history once the hook has run again.
        is_current = code.startswith("HOOK_") and host in HOSTS and at >= (hook_last_ran(home, host) or 0)
        status: Status = "failed" if is_current else "warning"
        message = f"{host}: {len(alike)} x {code}, the last at {to_iso(at)}: {cause}"
        fix = _FAILURE_FIXES.get(code, "remove that cause, and finish another turn")
        yield Check("failures", status, message, fix)
