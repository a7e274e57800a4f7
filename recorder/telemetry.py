"""Points an agent's OpenTelemetry at our receiver, through its environment alone."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..hosts.gemini.settings import settings_files
from .child import working_folder

PATH_PREFIX = "/turnfeed-"

_URL = "{url}"
_SETTINGS = {
    "goose": {
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{_URL}/v1/traces",
        # By default spans wait 5 s, and are lost if goose is killed meanwhile.
        "OTEL_BSP_SCHEDULE_DELAY": "100",
    },
    "gemini": {
        "GEMINI_TELEMETRY_ENABLED": "true",
        "GEMINI_TELEMETRY_TARGET": "local",
        "GEMINI_TELEMETRY_OTLP_PROTOCOL": "http",
        "GEMINI_TELEMETRY_OTLP_ENDPOINT": _URL,
        "GEMINI_TELEMETRY_LOG_PROMPTS": "false",
    },
}
_VARIABLES = {
    "goose": r"OTEL_(EXPORTER_OTLP_\w+|\w+_EXPORTER|SDK_DISABLED)",
    "gemini": r"OTEL_EXPORTER_OTLP_\w*ENDPOINT|GEMINI_TELEMETRY_(ENABLED|TARGET|OTLP_ENDPOINT|OUTFILE)",
}
# Gemini's settings may hold comments, so they are searched rather than parsed.
_GEMINI_ENABLED = r'"telemetry"\s*:\s*\{(?:[^{}]|\{[^{}]*\})*?"(?:enabled"\s*:\s*true|outfile")'


def without_ours(env: dict[str, str]) -> dict[str, str]:
    """An agent that we launched may launch turnfeed. What we set for it is not the user's choice."""
    for settings in _SETTINGS.values():
        if any(PATH_PREFIX in env.get(name, "") for name in settings):
            env = {name: value for name, value in env.items() if name not in settings}
    return env


def is_free(host: str, command: list[str], env: dict[str, str]) -> bool:
    """Whether this agent's tokens come from telemetry, and the user has made no arrangement for it."""
    if host not in _SETTINGS or any(word.startswith("--telemetry") for word in command):
        return False
    if any(value and re.fullmatch(_VARIABLES[host], name) for name, value in env.items()):
        return False
    return not any(re.search(pattern, _text(path)) for path, pattern in _config_files(host, env))


def redirected(host: str, env: dict[str, str], url: str, launch: str) -> dict[str, str]:
    env = env | {name: value.format(url=url) for name, value in _SETTINGS[host].items()}
    others = [item for item in env.get("OTEL_RESOURCE_ATTRIBUTES", "").split(",") if item]
    ours = f"run_id={launch}"
    env["OTEL_RESOURCE_ATTRIBUTES"] = ",".join([*(o for o in others if not o.startswith("run_id=")), ours])
    if any(name.upper() in ("HTTP_PROXY", "ALL_PROXY") for name in env):
        # Exports must not leave the machine by way of a proxy.
        bypassed = env.get("no_proxy") or env.get("NO_PROXY")
        if bypassed != "*":
            env["no_proxy"] = env["NO_PROXY"] = ",".join(filter(None, (bypassed, "127.0.0.1")))
    return env


def _config_files(host: str, env: dict[str, str]) -> Iterator[tuple[Path, str]]:
    """The files that can turn on the agent's telemetry, each with what they would then hold."""
    home = Path(env.get("HOME") or Path.home())
    if host == "goose":
        root = env.get("GOOSE_PATH_ROOT")
        folder = (
            Path(root, "config") if root else Path(env.get("XDG_CONFIG_HOME") or home / ".config", "goose")
        )
        yield folder / "config.yaml", r"(?im)^otel_exporter_otlp_endpoint\s*:"
        return
    home, here = Path(env.get("GEMINI_CLI_HOME") or home), Path(working_folder())
    for path in settings_files(env, str(home / ".gemini"), str(here)):
        yield Path(path), _GEMINI_ENABLED
    for folder in (here, *here.parents, home):
        for name in (".env", ".gemini/.env"):
            yield folder / name, r"(?m)^\s*(export\s+)?GEMINI_TELEMETRY_(ENABLED|OUTFILE)\s*="


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8", "replace") if path.is_file() else ""
    except OSError:
        return ""
