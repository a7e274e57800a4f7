"""The agents that turnfeed can start by name."""

import os
import re
from typing import NamedTuple

from ..model.errors import UsageError
from ..receipts.config import Config


class Runtime(NamedTuple):
    name: str
    command: list[str]
    # Set over the environment that turnfeed has.
    env: dict[str, str]
    # Empty where only the agent's own greeting can tell.
    host: str

    @property
    def likely_host(self) -> str:
        """Telemetry has to be arranged before the agent can say who it is."""
        programs = " ".join(os.path.basename(word) for word in self.command)
        named = re.search(rf"(?:^| )({'|'.join(_BUILT_IN)})(?:-[a-z-]+)?(?:\.\w+|@\S+)?(?: |$)", programs)
        return self.host or (named[1] if named else "")


class _Agent(NamedTuple):
    command: list[str]
    install: str
    login: str


_BUILT_IN = {
    "goose": _Agent(["goose", "acp"], "install the goose CLI", "run `goose configure`"),
    "gemini": _Agent(
        ["gemini", "--acp"],
        "run `npm install -g @google/gemini-cli`",
        "run `gemini` and log in, or set GEMINI_API_KEY",
    ),
    "codex": _Agent(
        ["codex-acp"], "run `npm install -g @agentclientprotocol/codex-acp`", "run `codex login`"
    ),
    "claude": _Agent(
        ["claude-agent-acp"],
        "run `npm install -g @agentclientprotocol/claude-agent-acp`",
        "run `claude` and log in, or set ANTHROPIC_API_KEY",
    ),
    "opencode": _Agent(["opencode", "acp"], "run `npm install -g opencode-ai`", "run `opencode auth login`"),
}
NAMES = tuple(_BUILT_IN)


def find_runtime(name: str, config: Config) -> Runtime:
    host = name if name in _BUILT_IN else ""
    if entry := config.runtimes.get(name):
        program, *arguments = entry["command"]
        return Runtime(
            name, [os.path.expanduser(program), *arguments], entry.get("env", {}), entry.get("host", host)
        )
    if host:
        return Runtime(name, _BUILT_IN[name].command, {}, host)
    known = ", ".join({**_BUILT_IN, **config.runtimes})
    raise UsageError(f"no runtime {name!r}; choose one of {known}, or add [runtimes.{name}] to config.toml")


def install_fix(runtime: Runtime) -> str:
    agent = _BUILT_IN.get(runtime.name)
    if agent and agent.command == runtime.command:
        return f"{agent.install}, or give its path under [runtimes.{runtime.name}] in config.toml"
    return ""


def login_fix(host: str) -> str:
    return _BUILT_IN[host].login if host in _BUILT_IN else "log in with the agent's own command"
