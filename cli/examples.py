"""What each command's `--help` ends with. The hooks and the wire have theirs in their own usage."""

EXAMPLES = {
    "install": ("turnfeed install --dry-run", "turnfeed install"),
    "uninstall": ("turnfeed uninstall --dry-run",),
    "doctor": ("turnfeed doctor", "turnfeed doctor --repair"),
    "demo": ("turnfeed demo",),
    "status": ("turnfeed status --watch", "turnfeed status --project . --json"),
    "log": ("turnfeed log --since today --project .", "turnfeed log --file src/auth.py --branch main"),
    "threads": ("turnfeed threads --since 7d --repo .",),
    "show": ("turnfeed show last", "turnfeed show 2f2e7fff35 --json"),
    "diff": ("turnfeed diff last", "turnfeed diff 2f2e7fff35 | git apply --check"),
    "usage": ("turnfeed usage --since 7d", "turnfeed usage --by machine --by model --repo ."),
    "search": ("turnfeed search token expiry --since yesterday",),
    "export": ("turnfeed export >runs.jsonl", "turnfeed export --format csv --since 2027-01-01 >runs.csv"),
    "import": ("turnfeed import runs.jsonl", "ssh laptop turnfeed export | turnfeed import -"),
    "forget": ("turnfeed forget --project ~/clients/acme --dry-run",),
    "prune": ("turnfeed prune --before 90d --dry-run",),
    "follow": ("turnfeed follow --project .", "turnfeed follow --cursor-file bot.cursor --exec ./review.py"),
    "run": ("turnfeed run goose 'Explain this repository'",),
    "acp": ("turnfeed acp goose", "turnfeed acp -- my-agent --acp"),
    "mcp-proxy": ("turnfeed mcp-proxy --id-key ticket_id -- python tickets_server.py",),
    "completion": (
        "turnfeed completion bash >~/.local/share/bash-completion/completions/turnfeed",
        "turnfeed completion zsh >~/.zfunc/_turnfeed",
        "turnfeed completion fish >~/.config/fish/completions/turnfeed.fish",
    ),
}
