"""OpenCode. All its threads, which it calls sessions, are in the database `opencode/opencode.db`."""

import os
lazy import json
lazy from collections.abc import Mapping
lazy from pathlib import Path

from ..protocol import HIDDEN_MARK, QUESTION, Host, home_folder
lazy from ..database import Database
lazy from ..parser import Parser
lazy from .parser import OpenCodeParser
lazy from .sessions import Sessions

# It marks each prompt where the model does not see it.
_PLUGIN = f"""\
export const Mark = async () => ({{
  "chat.message": async (_, {{ parts }}) => {{
    for (const part of parts.filter((part) => part.type === "text"))
      part.metadata = {{ ...part.metadata, "{HIDDEN_MARK}": true }}
  }},
}})
"""


class OpenCode(Host):
    name = "opencode"
    revision = 1
    roots = ("opencode",)
    needs_hook = False
    # A fork's copies are told by their times, so the order of reading does not matter.
    forks_name_their_origin = True
    mark_variables = ()
    has_database = True

    def home(self, env: Mapping[str, str]) -> str:
        """It follows the XDG convention on every system."""
        return home_folder(env, "XDG_DATA_HOME", os.path.join(".local", "share"))

    def other_roots(self, env: Mapping[str, str]) -> list[str]:
        chosen = env.get("OPENCODE_DB", "")
        folder = os.path.join(self.home(env), "opencode", os.path.dirname(chosen))
        return [os.path.normpath(folder)] if os.path.dirname(chosen) else []

    def is_source(self, name: str, depth: int) -> bool:
        # A preview build has `opencode-<channel>.db`.
        is_usual = name.startswith("opencode") and name.endswith(".db")
        return is_usual or name == os.path.basename(os.environ.get("OPENCODE_DB", ""))

    def may_hold_sources(self, name: str, depth: int) -> bool:
        return False

    def old_history(self, home: str) -> str | None:
        """Before 1.2 a session was a set of JSON files. They stay when OpenCode makes its database."""
        data = os.path.join(home, "opencode")
        sessions = os.path.join(data, "storage", "session")
        is_unconverted = os.path.isdir(sessions) and not any(self.is_source(n, 0) for n in os.listdir(data))
        return sessions if is_unconverted else None

    def database(self) -> Database:
        return Sessions()

    def parser(self, thread: str, part: str) -> Parser:
        return OpenCodeParser(thread, part)

    def resume_command(self, thread: str) -> list[str]:
        return ["opencode", "--session", thread]

    def marking(self, env: Mapping[str, str], folder: str) -> dict[str, str]:
        """By a plugin for this process alone or, as a last resort, by the workspace.

        That is the one variable that OpenCode records, but it refuses to resume a session whose workspace
        it does not know.
        """
        plugin = Path(folder, "opencode-plugin.js")
        try:
            if not plugin.exists() or plugin.read_text() != _PLUGIN:
                plugin.write_text(_PLUGIN)
            config = json.loads(env.get("OPENCODE_CONFIG_CONTENT") or "{}")
            config["plugin"] = [*config.get("plugin", ()), plugin.as_uri()]
        except OSError, ValueError, TypeError, AttributeError:
            return {"OPENCODE_WORKSPACE_ID": f"wrk_{HIDDEN_MARK}"}
        return {"OPENCODE_CONFIG_CONTENT": json.dumps(config)}

    def waits_for(self, tool: str, status: str) -> str | None:
        # A wait for permission leaves no trace in the database.
        return QUESTION if tool == "question" else None


HOST = OpenCode()
