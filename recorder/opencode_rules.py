"""Makes OpenCode ask for permission. It has no mode for that, and asks only where its settings say so."""

import json
import re
import subprocess
import tempfile
from collections.abc import Collection, Mapping
from fnmatch import fnmatch

from ..hosts.fields import mapping
from ..model.errors import TurnfeedError
lazy from ..model.saved import Json
lazy from .runtimes import Runtime

_KINDS = {"bash": "execute", "edit": "edit", "webfetch": "fetch", "websearch": "fetch"}
_ACTIONS = ("allow", "ask", "deny")
_LONGEST_WAIT_SECONDS = 120


def asking_variables(
    runtime: Runtime,
    env: Mapping[str, str],
    allowed: Collection[str],
    servers: Collection[str],
    timeout: float | None,
) -> dict[str, str]:
    """Raises TimeoutExpired if OpenCode takes longer than `timeout` seconds to tell its settings."""
    if runtime.likely_host != "opencode" or "all" in allowed or "OPENCODE_PERMISSION" in env:
        return {}
    settings = _settings(runtime.command, env, timeout)
    # Over ACP nothing tells an MCP tool from another, so those that are allowed must not be asked about.
    kinds = _KINDS | {_tools_of(server): "mcp" for server in (*servers, *mapping(settings.get("mcp")))}
    ruled = {tools: _by_pattern(rule) for tools, rule in mapping(settings.get("permission")).items()}
    decided = [tools for tools, patterns in ruled.items() if "*" in patterns]
    asked: Json = {
        name: "ask"
        for name, kind in kinds.items()
        if kind not in allowed and not any(fnmatch(name, tools) for tools in decided)
    }
    if not asked:
        return {}
    # The last rule that matches wins, so the user's are said again after ours. A key that the settings have
    # would keep its place; `bash *` is a new key, and matches only `bash`.
    again = {f"{tools} *": patterns for tools, patterns in ruled.items() if tools != "task"}
    # A sub-agent's request for permission is not passed on over ACP, so it would wait for ever.
    return {"OPENCODE_PERMISSION": json.dumps(asked | again | {"task *": "deny"})}


def _tools_of(server: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", "_", server) + "_*"


def _by_pattern(rule: object) -> Json:
    """OpenCode masks the action of a pattern that names a secret, such as `cat *token*`."""
    patterns = rule if isinstance(rule, dict) else {"*": rule}
    return {pattern: action if action in _ACTIONS else "deny" for pattern, action in patterns.items()}


def _settings(command: list[str], env: Mapping[str, str], timeout: float | None) -> Json:
    """All its layers of settings, merged as it merges them, and with their secrets masked."""
    program = command[: command.index("acp")] if "acp" in command else command
    # It exits without waiting for a full pipe to be read.
    with tempfile.TemporaryFile() as output:
        quiet = subprocess.DEVNULL
        try:
            subprocess.run(
                [*program, "debug", "config"],
                env=env,
                stdin=quiet,
                stdout=output,
                stderr=quiet,
                timeout=timeout or _LONGEST_WAIT_SECONDS,
            )
            output.seek(0)
            return mapping(json.load(output))
        except OSError:
            return {}  # Starting the agent fails in the same way, and says what to do.
        except (ValueError, subprocess.TimeoutExpired) as error:
            if timeout and isinstance(error, subprocess.TimeoutExpired):
                raise
            raise TurnfeedError(
                "cannot tell what OpenCode would do unasked; see what `opencode debug config` says"
            ) from None
