"""`turnfeed uninstall`."""

from ..install.change import uninstall
from ..model.text import printable
from ..receipts.paths import store_home
from .install import edit_hosts


def main(argv: list[str]) -> int:
    status = edit_hosts("uninstall", argv, uninstall, done="hooks removed from", idle="no hooks of ours in")
    print(printable(f"Captured turns stay in {store_home()}."))
    return status
