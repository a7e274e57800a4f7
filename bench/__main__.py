"""Time whole processes of the installed wheel, check each answer, and print Markdown tables."""

import argparse
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

from . import goals, real, scale, status
from .process import WrongAnswer, offline
from .programs import Program, install_wheel
from .rig import Rig
from .table import Printer

CASES = goals.CASES | status.CASES | scale.CASES | real.CASES
# `tenfold` writes 7 GB, so it runs only when it is named.
SUITES = {
    "goals": [*goals.CASES, *status.CASES],
    "scale": [name for name in scale.CASES if name != "tenfold"],
}


def main() -> int:
    options = _options()
    failed, printer = False, Printer()
    with tempfile.TemporaryDirectory(prefix="turnfeed-bench-") as folder:
        root = Path(folder).resolve()
        programs = {program.name: program for program in _programs(options, root)}
        print(
            f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
            f"Python {platform.python_version()}, "
            f"seed {options.seed}, {options.runs} runs (a fifth for slow work), "
            f"network {'removed' if offline() else 'left on'}."
        )
        for name in options.only:
            with tempfile.TemporaryDirectory(dir=root) as scratch:
                data = options.keep or root
                rig = Rig(programs, Path(scratch), data, options.seed, options.runs, options.real)
                try:
                    for row in CASES[name](rig):
                        printer.add(row)
                except WrongAnswer as error:
                    failed = True
                    print(f"bench: {name}: {error}", file=sys.stderr)
    return int(failed)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    known = ", ".join([*SUITES, *CASES])
    add("--only", type=_cases, default="goals", metavar="NAME,...", help=f"{known} (default: goals)")
    add("--seed", type=int, default=1, help="another seed gives other histories (default: 1)")
    add("--runs", type=int, default=15, help="runs behind each median, a fifth for slow work (default: 15)")
    add(
        "--keep",
        type=lambda value: Path(value).resolve(),
        metavar="DIR",
        help="keep and reuse histories here",
    )
    add(
        "--real",
        type=lambda value: Path(value).resolve(),
        metavar="DIR",
        help="also time import and usage on copies of real files, in DIR/.claude and DIR/.codex",
    )
    for flag, meaning in {
        "--turnfeed": "time this executable instead of a fresh wheel",
        "--node": "Node, for Throughline (default: the one on PATH)",
        "--agentsview": "peer for import and usage",
        "--claude": "peer for status: Claude Code's native binary",
        "--ccusage": "peer for usage and prices: the native binary",
    }.items():
        add(flag, type=_executable, metavar="PATH", help=meaning)
    add("--throughline", type=Path, metavar="PATH", help="peer for hooks, read and wait: bin/throughline.mjs")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be 1 or more")
    if options.throughline and not (options.node or shutil.which("node")):
        parser.error("--throughline needs --node")
    if options.real and not any((options.real / name).is_dir() for name in (".claude", ".codex")):
        parser.error("--real needs a folder that holds .claude or .codex")
    if options.real and "real" not in options.only:
        options.only.append("real")
    return options


def _cases(value: str) -> list[str]:
    names = [name for word in value.split(",") for name in SUITES.get(word, [word])]
    if unknown := set(names) - set(CASES):
        raise argparse.ArgumentTypeError(f"no case {min(unknown)!r}; --help lists them")
    return names


def _executable(value: str) -> str:
    if not (found := shutil.which(value)):
        raise argparse.ArgumentTypeError(
            f"{value} is not an executable file (npm unpacks ccusage without +x)"
        )
    return os.path.abspath(found)


def _programs(options: argparse.Namespace, scratch: Path) -> list[Program]:
    programs = [Program("turnfeed", [options.turnfeed or str(install_wheel(scratch))])]
    if options.throughline:
        command = [options.node or _executable("node"), str(options.throughline.resolve())]
        programs.append(Program("Throughline", command, {"THROUGHLINE_NO_VSCODE": "1"}))
    if options.agentsview:
        programs.append(Program("agentsview", [options.agentsview], {"AGENTSVIEW_NO_DAEMON": "1"}))
    if options.ccusage:
        programs.append(Program("ccusage", [options.ccusage]))
    if options.claude:
        programs.append(Program("claude", [options.claude]))
    return programs


if __name__ == "__main__":
    sys.exit(main())
