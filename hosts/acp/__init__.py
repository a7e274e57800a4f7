"""The Agent Client Protocol: prompts, tool calls and tokens out of a conversation that turnfeed relays."""

# The agents whose ways are known here. Each gives its tools names.
KNOWN_AGENTS = ("claude", "codex", "gemini", "goose", "opencode")
