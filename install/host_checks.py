"""Doctor's checks of one host: is the hook there, once, able to run, and writing where readers look?"""

import os
import shutil
import subprocess
from collections.abc import Iterator

from ..model.clock import to_iso
from ..receipts.activity import hook_last_ran
from ..receipts.paths import config_file, store_home
from .checks import Check, InstalledHook, Setup, Status
from .command import Command, launcher, parse
from .hook_host import HookHost

# Where the plugin's launcher looks, after the PATH.
PLUGIN_FOLDERS = ("~/.local/bin", "/opt/homebrew/bin", "/usr/local/bin")
_WITHOUT = {
    "SessionStart": "TURNFEED_DISABLE=1 hides a thread only from its first Stop on",
    "SessionEnd": "a last turn waits for the next reader",
}


def is_present(host: HookHost) -> bool:
    """Whether the user has this host. An editor's or a desktop app's is not on the PATH, but leaves files."""
    files = {path.name for path in host.home.glob("*")}
    return bool(shutil.which(host.name) or files - {host.user_file})


def check_host(host: HookHost, present: bool) -> list[Check]:
    setup = host.inspect()
    checks = []
    if not present:
        checks.append(Check("present", "skipped", f"{host.title} was not found on this machine"))
        setup.checks = [check for check in setup.checks if check.name != "trusted"]
    if present or setup.hooks:
        checks += _installed(setup)
    checks += setup.checks
    for hook in setup.hooks:
        command = _plugin_command() if hook.scope == "plugin" else parse(hook.command, host.hook_command)
        checks.append(_runnable(host, hook, command))
        checks += _destinations(setup, hook, command) if command else []
    if setup.hooks:
        checks.append(_last_ran(host))
    if setup.environment.get("TURNFEED_DISABLE") == "1":
        message = "the settings give hooks TURNFEED_DISABLE=1, which hides every thread"
        checks.append(Check("enabled", "warning", message, 'remove it from "env" if that is not meant'))
    # The events mostly give the same findings.
    return list(dict.fromkeys(checks))


def _name(hook: InstalledHook) -> str:
    return f"the plugin {hook.source}" if hook.scope == "plugin" else hook.source


def _installed(setup: Setup) -> Iterator[Check]:
    host = setup.host
    stops = [hook for hook in setup.hooks if hook.event == "Stop"]
    if not stops:
        yield Check("installed", "failed", "no Stop hook is installed", host.how_to_install())
        return
    places = " and ".join(map(_name, stops))
    missing = [event for event in _WITHOUT if all(hook.event != event for hook in setup.hooks)]
    if not missing:
        yield Check("installed", "ok", f"in {places}")
    for event in missing:
        message = f"{places} has no {event} hook, so {_WITHOUT[event]}"
        yield Check("installed", "warning", message, host.how_to_install(stops[0].scope))
    if len(stops) > 1:
        fix = f"keep one: `turnfeed uninstall --host {host.name} [--scope project]` clears a settings file"
        yield Check("doubled", "warning", f"{len(stops)} Stop hooks; each turn is still stored once", fix)


def _runnable(host: HookHost, hook: InstalledHook, command: Command | None) -> Check:
    fix = host.how_to_install(hook.scope)
    if hook.is_async:
        message = f"the hook in {hook.source} is async, so it is killed when the host exits"
        return Check("runnable", "failed", message, fix)
    if not command:
        return Check("runnable", "skipped", f"the hook in {hook.source} is part of a command of your own")
    if problem := _why_not_runnable(command, may_run=hook.scope != "project"):
        return Check("runnable", "failed", f"the hook in {_name(hook)} cannot run: {problem}", fix)
    if not os.path.isabs(_expand(command.launcher[0])):
        message = f"the hook in {hook.source} needs turnfeed on the PATH, which a desktop app may cut short"
        return Check("runnable", "warning", message, fix)
    return Check("runnable", "ok", f"the hook starts {command.programs[-1]}")


def _destinations(setup: Setup, hook: InstalledHook, command: Command) -> Iterator[Check]:
    fix = setup.host.how_to_install(hook.scope)
    for name, given, variable, here in (
        ("store", command.home, "TURNFEED_HOME", store_home()),
        ("config", command.config, "TURNFEED_CONFIG", config_file()),
    ):
        there = given or str(setup.environment.get(variable) or "")
        if there and os.path.realpath(here) not in map(os.path.realpath, (there, _expand(there))):
            message = f"the hook in {_name(hook)} uses the {name} {there}, but this shell uses {here}"
            status: Status = "failed" if name == "store" else "warning"
            yield Check(name, status, message, f"set {variable} to the first, or {fix}")
        elif not there and os.environ.get(variable):
            message = f"the hook in {_name(hook)} uses {here} only if the host also gets {variable}"
            yield Check(name, "warning", message, f"{fix}, which writes the path into the hook")


def _plugin_command() -> Command:
    path = os.pathsep.join([*os.get_exec_path(), *map(os.path.expanduser, PLUGIN_FOLDERS)])
    return Command([shutil.which("turnfeed", path=path) or "turnfeed"])


def _expand(word: str) -> str:
    """A word of a hand-written command, as the shell would pass it on."""
    return word if os.path.exists(word) else os.path.expanduser(os.path.expandvars(word))


def _why_not_runnable(command: Command, may_run: bool) -> str | None:
    words = [_expand(word) for word in command.launcher]
    for word in map(_expand, command.programs):
        if not shutil.which(word):
            return f"{word} is missing, or is not executable"
    # A cloned project's settings may name any program, and looking at a project must not run it.
    if not may_run and words != launcher():
        return None
    try:
        done = subprocess.run(
            [*words, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return last_line or f"it exits with {done.returncode}"
    return None


def _last_ran(host: HookHost) -> Check:
    try:
        at = hook_last_ran(store_home(), host.name)
    except OSError as error:
        return Check("last_ran", "skipped", str(error))
    if at is None:
        fix = f"restart {host.title} and finish a turn"
        return Check("last_ran", "warning", "the hook has not run yet", fix)
    return Check("last_ran", "ok", f"the hook last ran at {to_iso(at)}")
