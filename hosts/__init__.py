"""All that turnfeed knows of each host, one folder each. `protocol.py` says what a folder must offer."""

lazy from .protocol import Host

# The hosts whose own history turnfeed reads. Each is a package here, with a `HOST`.
NAMES = ("claude", "codex", "gemini", "opencode")
# Those of them that the wire's clients know.
ON_WIRE = ("claude", "codex")


def host_named(name: str) -> Host:
    """A host's package is imported on first use, so a hook loads only its own."""
    if name not in NAMES:
        raise LookupError(f"no host is named {name!r}")
    host: Host = __import__(f"{__name__}.{name}", fromlist=["HOST"]).HOST
    return host


def is_bound_without_hook(name: str) -> bool:
    """Whether the host's threads are on the wire as soon as they are found."""
    return name in ON_WIRE and not host_named(name).needs_hook
