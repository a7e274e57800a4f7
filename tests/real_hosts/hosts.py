"""The pinned Claude Code and Codex, set up in the test's throwaway home to talk to a scripted model."""

import json
import os
import subprocess
from pathlib import Path

from tests.real_hosts.npm import PLATFORM, node_modules
from tests.waiting import PATIENCE
from turnfeed.install.app_server import app_server

CLAUDE_VERSION = "2.1.358"
# Writes no closing record in print mode, and no transcript before its first Stop.
OLD_CLAUDE_VERSION = "2.1.207"
CODEX_VERSION = "0.177.4"
DUMMY_KEY = "dummy-key-for-the-scripted-model"

# A Stop hook that sends the agent back to work the first time.
BLOCK_ONCE = 'mkdir "$HOME/blocked" 2>/dev/null || exit 0; echo "keep going" >&2; exit 2'


def claude_binary(version=CLAUDE_VERSION):
    package = f"@anthropic-ai/claude-code-{PLATFORM}"
    return node_modules({package: version}) / package / "claude"


def codex_binary():
    modules = node_modules({"codex": f"npm:@openai/codex@{CODEX_VERSION}-{PLATFORM}"})
    return next(modules.glob("codex/vendor/*/bin/codex"))


def claude_environment(model):
    return {
        "ANTHROPIC_BASE_URL": model.url,
        "ANTHROPIC_API_KEY": DUMMY_KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_TMPDIR": os.environ["TMPDIR"],
    }


def codex_config(model):
    """A config.toml whose provider reads its key from SCRIPTED_KEY."""
    return f"""\
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "{model.url}/v1"
env_key = "SCRIPTED_KEY"
"""


class Host:
    """A host's program, on the PATH under its usual name, and the project that it works in."""

    def __init__(self, name, binary, model, project, monkeypatch):
        self.model = model
        self.project = project
        self.program = Path.home() / "bin" / name
        self.program.parent.mkdir(exist_ok=True)
        self.program.symlink_to(binary)
        monkeypatch.setenv("PATH", str(self.program.parent), prepend=os.pathsep)
        # The scripted model refuses to tunnel, so no update check or plugin catalogue leaves the machine.
        monkeypatch.setenv("HTTPS_PROXY", model.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1,localhost")

    def run(self, *args, status=0, env=None):
        done = subprocess.run(
            [self.program, *map(str, args)],
            cwd=self.project,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE,
        )
        assert done.returncode == status, (done.stdout, done.stderr)
        return done


class Claude(Host):
    def __init__(self, model, project, monkeypatch, version=CLAUDE_VERSION):
        super().__init__("claude", claude_binary(version), model, project, monkeypatch)
        for name, value in claude_environment(model).items():
            monkeypatch.setenv(name, value)
        self.settings = Path.home() / ".claude" / "settings.json"
        self.settings.parent.mkdir(exist_ok=True)
        self.settings.write_text(json.dumps({"permissions": {"allow": ["Bash"]}}))

    def ask(self, prompt, *replies, args=(), **options):
        """One `claude -p`. Returns its result, which has the `session_id`."""
        self.model.script(*replies)
        return json.loads(self.run("-p", prompt, "--output-format", "json", *args, **options).stdout)


class Codex(Host):
    def __init__(self, model, project, monkeypatch):
        super().__init__("codex", codex_binary(), model, project, monkeypatch)
        monkeypatch.setenv("SCRIPTED_KEY", DUMMY_KEY)
        self.settings = Path.home() / ".codex" / "hooks.json"
        self.config = self.settings.with_name("config.toml")
        self.config.parent.mkdir(exist_ok=True)
        self.config.write_text(codex_config(model))

    def ask(self, prompt, *replies, args=(), **options):
        """One `codex exec`. Returns the thread's id."""
        self.model.script(*replies)
        done = self.run("exec", "--json", "--skip-git-repo-check", *args, prompt, **options)
        return json.loads(done.stdout.split("\n")[0])["thread_id"]

    def server(self):
        return app_server(str(self.program), PATIENCE)

    def trust_hooks(self, **state):
        """Answer Codex's trust prompt for every hook, as its terminal does."""
        with self.server() as server:
            [listing] = server.request("hooks/list", cwds=[str(self.project)])["data"]
            assert listing["hooks"] and not listing["warnings"], listing
            value = {hook["key"]: {"trusted_hash": hook["currentHash"], **state} for hook in listing["hooks"]}
            edit = {"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": value}
            server.request("config/batchWrite", edits=[edit])
