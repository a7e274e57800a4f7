"""Benchmarks of the installed wheel: `python -m bench --help`."""
