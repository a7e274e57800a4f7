"""Gemini CLI. A thread is `tmp/<project>/chats/session-<time>-<start of its id>.jsonl`.

Its sub-agents' files are in a folder beside it, named for its id. Older versions wrote `.json`.
"""

import os
import sys
lazy from collections.abc import Mapping

from ..protocol import Host, home_folder
lazy from ..parser import Parser
lazy from ..presence import Lookout, Roster
lazy from ..protocol import Identity, Records
lazy from .files import identify, last_answer, open_chat, project_data
lazy from .live import OpenChats, Processes
lazy from .parser import GeminiParser
lazy from .settings import marking
lazy from .tools import WAITS

CHATS = "chats"
# How the names of the files in that folder start.
SESSION = "session-"


class Gemini(Host):
    name = "gemini"
    revision = 1
    roots = ("tmp",)
    needs_hook = False
    forks_name_their_origin = True
    mark_variables = ()
    writes_before_answering = True
    may_hide_project = True

    def home(self, env: Mapping[str, str]) -> str:
        return os.path.join(home_folder(env, "GEMINI_CLI_HOME", ""), ".gemini")

    def other_roots(self, env: Mapping[str, str]) -> list[str]:
        """In the sandbox of macOS, Gemini may not write to its own folder."""
        sandboxed = os.path.join(os.path.dirname(self.home(env)), ".cache", ".gemini", "tmp")
        return [sandboxed] if sys.platform == "darwin" else []

    def is_source(self, name: str, depth: int) -> bool:
        return name.endswith((".jsonl", ".json")) and (depth == 3 or depth == 2 and name.startswith(SESSION))

    def may_hold_sources(self, name: str, depth: int) -> bool:
        return name == CHATS if depth == 1 else depth < 3

    def identify(self, path: str) -> Identity | None:
        return identify(path)

    def open(self, path: str) -> Records:
        return open_chat(path)

    def parser(self, thread: str, part: str) -> Parser:
        return GeminiParser(thread, part)

    def lookout(self, home: str) -> Lookout:
        return Processes(home)

    def roster(self, home: str) -> Roster:
        return OpenChats(home)

    def waits_for(self, tool: str, status: str) -> str | None:
        return WAITS.get(tool)

    def marking(self, env: Mapping[str, str], folder: str) -> dict[str, str]:
        return marking(env, self.home(env), folder)

    def answer_row(self, path: str, answer: str) -> str | None:
        return last_answer(path)

    def resume_command(self, thread: str) -> list[str]:
        return ["gemini", "--resume", thread]

    def home_of(self, path: str) -> str | None:
        # A project may itself be called `tmp`.
        return os.path.dirname(os.path.dirname(project_data(path)))


HOST = Gemini()
