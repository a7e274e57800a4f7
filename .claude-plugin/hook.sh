#!/bin/sh
# Starts turnfeed for the plugin of either host. The plugin holds hooks, not the program.

# A desktop app's PATH lacks the folders that pip and uv install into.
PATH="$PATH:$HOME/.local/bin:/opt/homebrew/bin:/usr/local/bin"
# A project's PYTHONPATH would let its own json.py stand in for Python's.
unset PYTHONPATH PYTHONHOME

if command -v turnfeed >/dev/null; then
  exec turnfeed "$@"
fi
# Not from the plugin's own folder: a build there would change the hash that Codex trusts.
echo "turnfeed is not installed, so this turn was not captured. Install it from the repository" \
  "that this plugin came from: uv tool install git+URL, or uv tool install PATH_TO_A_CLONE" >&2
exit 1
