"""Gemini's settings, and the variables that mark a chat to be kept out of the store."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress

from ...model.text import digest
from .files import small_text

# The settings may hold comments, so they are searched rather than parsed.
_NO_DIRECTORY_TREE = r'"includeDirectoryTree"\s*:\s*false'
_SYSTEM_FOLDERS = ("/etc/gemini-cli", "/Library/Application Support/GeminiCli", "C:/ProgramData/gemini-cli")
# What Gemini looks for in the user's home.
_IN_HOME = (".gemini", ".agents", ".env")


def settings_files(env: Mapping[str, str], home: str, project: str) -> list[str]:
    """Every file that Gemini may take settings from."""
    own = [os.path.join(folder, "settings.json") for folder in (home, os.path.join(project, ".gemini"))]
    named = [env[name] for name in env if re.fullmatch("GEMINI_CLI_SYSTEM_.*_PATH", name)]
    names = ("settings.json", "system-defaults.json")
    return [*own, *named, *(os.path.join(folder, name) for folder in _SYSTEM_FOLDERS for name in names)]


def marking(env: Mapping[str, str], home: str, folder: str) -> dict[str, str]:
    """Gemini records no variable, but it opens a chat with the folders of its workspace and its own."""
    try:
        settings = settings_files(env, home, os.getcwd())
        if any(re.search(_NO_DIRECTORY_TREE, small_text(path)) for path in settings):
            return {"GEMINI_CLI_HOME": _second_home(os.path.dirname(home), folder)}
    except OSError:
        pass  # The workspace may serve all the same.
    workspace = (env.get("GEMINI_CLI_IDE_WORKSPACE_PATH"), folder)
    return {"GEMINI_CLI_IDE_WORKSPACE_PATH": os.pathsep.join(filter(None, workspace))}


def _second_home(user: str, folder: str) -> str:
    """A folder that has the name of `folder`, and leads to the same settings and chats as the user's home."""
    second = os.path.join(f"{folder}-homes", digest(user)[:8], os.path.basename(folder))
    os.makedirs(second, 0o700, exist_ok=True)
    for name in _IN_HOME:
        with suppress(FileExistsError):
            os.symlink(os.path.join(user, name), os.path.join(second, name))
    return second
