"""Whether the store holds runs from an earlier parser or redactor. Every report asks, so it is quick."""

from .. import hosts
from ..model.redact import REVISION as REDACTION
from .store import Store


def current_revisions() -> str:
    parsers = [f"{host}:{hosts.host_named(host).revision}" for host in hosts.NAMES]
    return " ".join([*parsers, f"redactor:{REDACTION}"])


def needs_upgrade(store: Store) -> bool:
    return bool(store.meta("revisions") != current_revisions())
