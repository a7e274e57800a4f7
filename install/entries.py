"""Our entries in the text of a settings file. Both hosts nest them as hooks > event > group > hooks."""

import shlex
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

from . import json_edit
from .command import parse
from .hook_host import HookHost
from .settings import Settings, loads


class Entry(NamedTuple):
    event: str
    group: int
    position: int
    fields: dict[str, Any]

    @property
    def keys(self) -> json_edit.Keys:
        return ("hooks", self.event, self.group, "hooks", self.position)

    @property
    def command(self) -> str:
        # Claude also takes a program and its `args` in place of a shell line.
        command, args = str(self.fields.get("command", "")), self.fields.get("args")
        return shlex.join(map(str, [command, *args])) if isinstance(args, list) else command


def entries(settings: Settings) -> Iterator[Entry]:
    """Everyone's hooks. What has another shape is the host's to complain of."""
    events = settings.get("hooks")
    for event, groups in events.items() if isinstance(events, dict) else ():
        for number, group in _objects(groups):
            for position, fields in _objects(group.get("hooks")):
                yield Entry(event, number, position, fields)


def new_group(host: HookHost, event: str, runs: Settings) -> Settings:
    return {"hooks": [{"type": "command", **runs, "timeout": host.timeouts[event]}]}


def add(text: str, host: HookHost, runs: Settings) -> str:
    """Leave one entry of ours for each event. `runs` are the fields that say what it runs.

    Codex ties trust to a hook's text and position, so a new entry goes last and an old one stays put.
    """
    for event in host.timeouts:
        while len(found := [entry for entry in _ours(text, host) if entry.event == event]) > 1:
            text = _drop(text, found[-1])
        if found:
            text = _update(text, found[0], runs)
            continue
        group = new_group(host, event, runs)
        events = loads(text).get("hooks")
        if events is None:
            text = json_edit.put(text, ["hooks"], {event: [group]})
        elif events.get(event) is None:
            text = json_edit.put(text, ["hooks", event], [group])
        else:
            text = json_edit.put(text, ["hooks", event, len(events[event])], group)
    return text


def remove(text: str, host: HookHost) -> str:
    while found := _ours(text, host):
        text = _drop(text, found[-1])
    return text


def shifted(before: str, after: str, host: HookHost) -> list[Entry]:
    """Other people's hooks that an edit moved."""
    kept = list(entries(loads(after)))
    return [e for e in entries(loads(before)) if e not in kept and not _is_ours(e, host)]


def differences(before: str, after: str, host: HookHost) -> list[str]:
    """Our entries that go and come. A diff of the text could show a key that shares a line with them."""
    old, new = (
        [f"{entry.event}: {entry.command}" for entry in _ours(text, host)] for text in (before, after)
    )
    return [f"- {line}" for line in old if line not in new] + [f"+ {line}" for line in new if line not in old]


def _objects(value: object) -> list[tuple[int, Settings]]:
    items = value if isinstance(value, list) else []
    return [(at, item) for at, item in enumerate(items) if isinstance(item, dict)]


def _ours(text: str, host: HookHost) -> list[Entry]:
    return [entry for entry in entries(loads(text)) if _is_ours(entry, host)]


def _is_ours(entry: Entry, host: HookHost) -> bool:
    # By its command: Claude drops keys that it does not know, so no marker would last.
    return any(parse(entry.command, name) for name in (host.hook_command, *host.copied_commands))


def _update(text: str, entry: Entry, runs: Settings) -> str:
    # A host kills an async hook as it exits, before the turn is stored.
    fields = {key: value for key, value in entry.fields.items() if key not in ("async", "args")}
    fields |= {"type": "command", **runs}
    return text if fields == entry.fields else json_edit.put(text, entry.keys, fields)


def _drop(text: str, entry: Entry) -> str:
    """Remove an entry, with the group, event and `hooks` key that it leaves empty."""
    settings, keys = loads(text), entry.keys
    for outer in (keys[:3], keys[:2], keys[:1]):
        siblings: Any = reduce(getitem, keys[:-1], settings)  # type: ignore[arg-type]
        if len(siblings) > 1:
            break
        keys = outer
    return json_edit.remove(text, keys)
