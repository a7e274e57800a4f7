"""Edits to the hosts' settings, and the checks of doctor."""
