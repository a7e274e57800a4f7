"""The pinned ACP agents, on the PATH under their usual names and talking to a scripted model."""

import json
from pathlib import Path

from tests.real_hosts.hosts import CODEX_VERSION, DUMMY_KEY, Host, claude_environment, codex_config
from tests.real_hosts.npm import PLATFORM, node_modules
from tests.real_hosts.scripted_model import Call, Usage
from tests.recorder.dialects import DIALECTS


class Agent(Host):
    name = program_name = None
    # The calls that make the MCP server's `lookup` tool run.
    lookup = ()

    def __init__(self, model, project, monkeypatch):
        model.dialects |= DIALECTS
        super().__init__(self.program_name, self.binary(), model, project, monkeypatch)
        node = node_modules({f"node-{PLATFORM}": "22.24.0"}) / f"node-{PLATFORM}" / "bin" / "node"
        self.program.with_name("node").symlink_to(node)
        for name, value in self.set_up(Path.home()).items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(project)

    def served(self, requests=slice(None)):
        """The tokens of these requests of the conversation. No agent counts its title call."""
        usages = [served.usage for served in self.model.served if not served.side][requests]
        return Usage(*map(sum, zip(*usages, strict=True)))._asdict()


class Goose(Agent):
    name = program_name = "goose"
    lookup = [Call("records__lookup", {"query": "a"})]

    def binary(self):
        package = f"@aaif/goose-binary-{PLATFORM}"
        return node_modules({package: "1.52.0"}) / package / "bin" / "goose"

    def set_up(self, home):
        return {
            "GOOSE_PROVIDER": "openai",
            "GOOSE_MODEL": "gpt-4.1",
            "GOOSE_MODE": "approve",
            "GOOSE_DISABLE_KEYRING": "1",
            "OPENAI_HOST": self.model.url,
            "OPENAI_API_KEY": DUMMY_KEY,
        }

    def shell(self, command):
        return Call("shell", {"command": command})


class Gemini(Agent):
    name = program_name = "gemini"
    lookup = [Call("mcp_records_lookup", {"query": "a"})]

    def binary(self):
        return node_modules({"@google/gemini-cli": "0.72.0"}) / ".bin" / "gemini"

    def set_up(self, home):
        settings = {"privacy": {"usageStatisticsEnabled": False}, "model": {"name": "gemini-2.5-pro"}}
        (home / ".gemini").mkdir()
        (home / ".gemini" / "settings.json").write_text(json.dumps(settings))
        (home / ".gemini" / "trustedFolders.json").write_text(json.dumps({str(self.project): "TRUST_FOLDER"}))
        return {"GEMINI_API_KEY": DUMMY_KEY, "GOOGLE_GEMINI_BASE_URL": self.model.url}

    def shell(self, command):
        return Call("run_shell_command", {"command": command})


class Codex(Agent):
    name, program_name = "codex", "codex-acp"
    lookup = [Call("exec", 'text(await tools.mcp__records__lookup({query: "a"}))')]

    def binary(self):
        packages = {"@agentclientprotocol/codex-acp": "2.14.1", "@openai/codex": CODEX_VERSION}
        return node_modules(packages) / ".bin" / "codex-acp"

    def set_up(self, home):
        (home / ".codex").mkdir()
        (home / ".codex" / "config.toml").write_text(codex_config(self.model))
        return {"SCRIPTED_KEY": DUMMY_KEY, "NO_BROWSER": "1", "INITIAL_AGENT_MODE": "read-only"}

    def shell(self, command):
        arguments = {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "a test"}
        return Call("exec", f"text(await tools.exec_command({json.dumps(arguments)}))")


class Claude(Agent):
    name, program_name = "claude", "claude-agent-acp"
    lookup = [Call("mcp__records__lookup", {"query": "a"})]

    def binary(self):
        return (
            node_modules({"@agentclientprotocol/claude-agent-acp": "0.117.1"}) / ".bin" / "claude-agent-acp"
        )

    def set_up(self, home):
        # Left alone it starts in auto mode, and asks for little.
        (home / ".claude").mkdir()
        (home / ".claude" / "settings.json").write_text(
            json.dumps({"permissions": {"defaultMode": "default"}})
        )
        return claude_environment(self.model)

    def shell(self, command):
        return Call("Bash", {"command": command})


class OpenCode(Agent):
    name = program_name = "opencode"
    lookup = [Call("records_lookup", {"query": "a"})]

    def binary(self):
        package = f"opencode-{PLATFORM}"
        return node_modules({package: "1.19.6"}) / package / "bin" / "opencode"

    def set_up(self, home):
        self.folder = home / ".config" / "opencode"
        # With these it takes its plugin library to be installed, and does not go to fetch it.
        (self.folder / "node_modules").mkdir(parents=True)
        lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        (self.folder / "package-lock.json").write_text(json.dumps(lock))
        self.configure()
        switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        return {f"OPENCODE_DISABLE_{name}": "1" for name in switches}

    def configure(self, context=200_000, **settings):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": DUMMY_KEY},
            "models": {name: {"limit": {"context": context, "output": 100}} for name in ("gpt-4.1", "gpt-5")},
        }
        config = {"model": "mock/gpt-4.1", "enabled_providers": ["mock"], "provider": {"mock": provider}}
        (self.folder / "opencode.json").write_text(json.dumps(config | settings))

    def shell(self, command):
        return Call("bash", {"command": command})


AGENTS = {agent.name: agent for agent in (Goose, Gemini, Codex, Claude, OpenCode)}
