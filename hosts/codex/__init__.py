"""Codex. A thread is `sessions/YYYY/MM/DD/rollout-<time>-<thread id>.jsonl`, and each revert adds a file."""

import os
import re
lazy from collections.abc import Iterator, Mapping

from ...model.paths import storable
from ..protocol import QUESTION, Host, Identity, UnknownFormat, home_folder
lazy from ...model.saved import Json
lazy from ..fields import absolute_path, label, mapping
lazy from ..jsonl import records_backwards
lazy from ..parser import Parser
lazy from ..presence import Lookout, Roster
lazy from .live import LoadedThreads, WriterLocks, limit_resets_at
lazy from .parser import CodexParser
lazy from .scripts import running_scripts

_HEADER_BYTES = 2**16
_TAIL_BYTES = 64 * 2**20


class Codex(Host):
    name = "codex"
    revision = 2
    roots = ("sessions", "archived_sessions")
    needs_hook = False
    forks_name_their_origin = True
    mark_variables = ("CODEX_INTERNAL_ORIGINATOR_OVERRIDE",)

    def home(self, env: Mapping[str, str]) -> str:
        return home_folder(env, "CODEX_HOME", ".codex")

    def is_source(self, name: str, depth: int) -> bool:
        # The first Codex wrote one .json file a thread. It is listed so that doctor can name it.
        return name.startswith("rollout-") and name.endswith((".jsonl", ".jsonl.zst", ".json"))

    def may_hold_sources(self, name: str, depth: int) -> bool:
        return True

    def identify(self, path: str) -> Identity | None:
        with self.open(path) as file:
            first = next(file.read(_HEADER_BYTES), None)
            if first is None and not file.lost:
                return None
        meta = mapping(first.get("payload")) if first and first.get("type") == "session_meta" else {}
        if not (thread := label(meta.get("id"))):
            raise UnknownFormat("it does not start with session_meta, as rollouts do from Codex 0.32")
        part, is_copy = _place_in_thread(os.path.basename(path), thread, meta)
        return Identity(
            thread,
            absolute_path(meta.get("cwd")),
            part=part,
            is_copy=is_copy,
            family=label(meta.get("session_id")) or parent_thread(meta),
            remote=label(mapping(meta.get("git")).get("repository_url")) or None,
        )

    def parser(self, thread: str, part: str) -> Parser:
        return CodexParser(thread, part)

    def lookout(self, home: str) -> Lookout:
        return WriterLocks(home)

    def roster(self, home: str) -> Roster:
        return LoadedThreads(home)

    def waits_for(self, tool: str, status: str) -> str | None:
        return QUESTION if tool == "request_user_input" else None

    def held_calls(self, held: Mapping[str, str]) -> list[Json]:
        return running_scripts(held)

    def limit_resets_at(self, path: str) -> int | None:
        return limit_resets_at(path)

    def wire_origin(self, thread: str) -> str:
        return f"codex:{thread}"

    def latest_folder(self, path: str) -> str | None:
        for record in (
            () if path.endswith(".zst") else records_backwards(path, _TAIL_BYTES, b'"turn_context"')
        ):
            if record.get("type") == "turn_context":
                return absolute_path(mapping(record.get("payload")).get("cwd"))
        return None

    def title_file(self, home: str) -> str:
        return os.path.join(home, "session_index.jsonl")

    def titles(self, path: str) -> Iterator[tuple[str, str]]:
        with self.open(path) as file:
            while not file.at_end:
                for entry in file.read(_HEADER_BYTES):
                    yield label(entry.get("id")), label(entry.get("thread_name"))

    def resume_command(self, thread: str) -> list[str]:
        return ["codex", "resume", thread]

    def worktree_of(self, folder: str) -> str | None:
        home = re.escape(storable(os.path.realpath(self.home(os.environ))))
        found = re.search(rf"(?:/\.codex|^{home})/worktrees/[^/]+/([^/]+)", folder)
        return found[1] if found else None


def parent_thread(meta: Json) -> str | None:
    """The thread that started a sub-agent, as far as its `session_meta` says."""
    spawn = mapping(mapping(mapping(meta.get("source")).get("subagent")).get("thread_spawn"))
    named = (meta.get("parent_thread_id"), spawn.get("parent_thread_id"), meta.get("session_id"))
    return next((thread for thread in map(label, named) if thread not in ("", meta.get("id"))), None)


def _place_in_thread(name: str, thread: str, meta: Json) -> tuple[str, bool]:
    """A file's part, and whether its name shows it to be a copy.

    After a revert Codex adds `_<rollout id>`, which sorts by time. So do people who copy a file, with `_old`
    or `_1`, but their copy neither builds on another file nor has a time-ordered UUID there.
    """
    _, is_named, rest = name.removesuffix(".zst").removesuffix(".jsonl").partition(thread)
    if not is_named or not rest:
        return "", False
    rollout = re.match("_([0-9a-f-]{36}|[0-9a-f]{8}$)", rest)
    if rollout and (rollout[1][13:15] == "-7" or "history_base" in meta):
        return rollout[1], rest != rollout[0]
    return "", True


HOST = Codex()
