"""Command lines that programs write. argparse starts slowly, and its exit 2 means "block" to a host."""

from ..model.errors import InputError


class OptionError(InputError):
    """Its message never repeats an argument, which could be a path or a cursor."""


def parse_options(argv: list[str], valued: tuple[str, ...], flags: tuple[str, ...] = ()) -> dict[str, str]:
    found: dict[str, str] = {}
    arguments = iter(argv)
    for argument in arguments:
        name, joined, value = argument.partition("=")
        if name in found:
            raise OptionError(f"{name} is repeated")
        if name not in valued and argument not in flags:
            raise OptionError(f"unknown argument; the options are {', '.join(valued + flags)}")
        if name in valued and not joined:
            value = next(arguments, "--")
            if value.startswith("--"):
                raise OptionError(f"{name} needs a value")
        found[name] = value
    return found


def wants_help(argv: list[str], usage: str | None) -> bool:
    if argv in (["--help"], ["-h"]):
        print(usage)
        return True
    return False
