"""Claude Code.

A thread is `projects/<folder>/<session id>.jsonl`, and each sub-agent has a file of its own.
"""

import os
import re
lazy from collections.abc import Mapping

from ..protocol import QUESTION, Host, Identity, UnknownFormat, home_folder
lazy from ..fields import absolute_path, label
lazy from ..jsonl import records_backwards
lazy from ..parser import Parser
lazy from ..presence import Lookout, Roster
lazy from .flush import find_answer
lazy from .live import Processes, StatusFiles, limit_resets_at
lazy from .parser import ClaudeParser

_UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_HEADER_BYTES = 2**16
_TAIL_BYTES = 4 * 2**20


class Claude(Host):
    name = "claude"
    revision = 2
    roots = ("projects",)
    needs_hook = True
    forks_name_their_origin = False
    mark_variables = ("CLAUDE_CODE_ENTRYPOINT",)
    side_depth = 2

    def home(self, env: Mapping[str, str]) -> str:
        return home_folder(env, "CLAUDE_CONFIG_DIR", ".claude")

    def is_source(self, name: str, depth: int) -> bool:
        # Up to 2.0 the sub-agents' files lie beside the transcripts.
        return name.endswith(".jsonl") and (depth == 1 or name.startswith("agent-"))

    def may_hold_sources(self, name: str, depth: int) -> bool:
        return depth != 2 or name == "subagents"

    def identify(self, path: str) -> Identity | None:
        name = os.path.basename(path).removesuffix(".jsonl")
        has_messages = False
        with self.open(path) as file:
            while not file.at_end:
                for row in file.read(_HEADER_BYTES):
                    has_messages |= "message" in row or "type" not in row
                    folder = absolute_path(row.get("cwd"))
                    if folder and (identity := _identity(name, label(row.get("sessionId")), folder)):
                        return identity
            if has_messages or file.lost:
                raise UnknownFormat("no row of it names a working folder")
        return None

    def parser(self, thread: str, part: str) -> Parser:
        return ClaudeParser(thread, part)

    def lookout(self, home: str) -> Lookout:
        return StatusFiles(home)

    def roster(self, home: str) -> Roster:
        return Processes(home)

    def waits_for(self, tool: str, status: str) -> str | None:
        return QUESTION if tool == "AskUserQuestion" else None

    def limit_resets_at(self, path: str) -> int | None:
        return limit_resets_at(path)

    def feeds_wire(self, part: str) -> bool:
        return not part

    def side_folder(self, path: str) -> tuple[str, int]:
        return path.removesuffix(".jsonl"), 2

    def latest_folder(self, path: str) -> str | None:
        rows = records_backwards(path, _TAIL_BYTES, b'"cwd"')
        return next(filter(None, (absolute_path(row.get("cwd")) for row in rows)), None)

    def answer_row(self, path: str, answer: str) -> str | None:
        found = find_answer(path, "", answer, repeated=False)
        return found.row if found else None

    def worktree_of(self, folder: str) -> str | None:
        # The desktop app's. Those of `claude --worktree` lie inside their repository.
        return folder.partition("/.claude-worktrees/")[2].partition("/")[0] or None

    def resume_command(self, thread: str) -> list[str]:
        return ["claude", "--resume", thread]

    def locate(self, thread: str, expected: str) -> str | None:
        """Where a transcript is, if not where it was expected: a switch of worktree moves it."""
        for home in {self.home(os.environ), self.home_of(expected)}:
            root = os.path.join(home, "projects") if home else ""
            for project in os.listdir(root) if os.path.isdir(root) else ():
                if os.path.isfile(path := os.path.join(root, project, f"{thread}.jsonl")):
                    return path
        return None


def _identity(name: str, session: str, folder: str) -> Identity | None:
    if name.startswith("agent-"):
        # What a backup or a sync conflict adds to a name starts with a space, a dot or a bracket.
        part = re.split(r"[ .(]", name)[0]
        return Identity(session, folder, part=part, is_copy=part != name) if session else None
    # Not by the rows alone: a resume in an old version copies them, with their session's id.
    if session and session != name and (session in name or not re.search(_UUID, name)):
        return Identity(session, folder, is_copy=True)
    thread = name if session == name else next(iter(re.findall(_UUID, name)), name)
    return Identity(thread, folder, is_copy=thread != name)


HOST = Claude()
