"""Runs every check."""

from ..receipts.paths import config_file, store_home
from .checks import Check
from .hook_host import HookHost
from .host_checks import check_host, is_present
from .store_checks import check_store


def diagnose(hosts: list[HookHost]) -> dict[str, list[Check]]:
    """The checks of each host, by its name, and of the `store`."""
    present = [host for host in hosts if is_present(host)]
    report = {}
    for host in hosts:
        checks = check_host(host, host in present)
        # `install` writes hooks for both hosts; those that nothing runs cannot break another's capture.
        report[host.name] = (
            [_soften(check) for check in checks] if present and host not in present else checks
        )
    return report | {"store": list(check_store(store_home(), config_file()))}


def _soften(check: Check) -> Check:
    return check._replace(status="warning") if check.status == "failed" else check
