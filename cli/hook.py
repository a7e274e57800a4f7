"""The command line that both hooks share."""

lazy from collections.abc import Callable

from ..hooks.entry import run_hook
from .options import parse_options, wants_help
lazy from ..hooks.capture import HookCall
lazy from ..model.saved import Json


def hook_main(
    host: str, capture: Callable[[HookCall, Json], None], argv: list[str], usage: str | None
) -> int:
    if wants_help(argv, usage):
        return 0
    options = parse_options(argv, ("--home", "--config"))
    return run_hook(host, capture, options.get("--home"), options.get("--config"))
