"""turnfeed diff"""

import sys

from ..model.run import FileChange
from ..model.text import printable, warn
from ..runs.changes import relative_path
from ..runs.patches import patch_of
from ..runs.queries import by_prefix
from .arguments import command_parser
from .colours import coloured
from .json_output import print_json
from .reports import caught_up
from .tables import home_relative, one_line

_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def main(argv: list[str]) -> int:
    parser = command_parser("diff")
    parser.add_argument("id", metavar="RUN", help="a run's id, a unique start of it, or last")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--stat", action="store_true", help="print only each file's name and counts of lines")
    form.add_argument("--json", action="store_true", help="print one change a line")
    arguments = parser.parse_args(argv)
    with caught_up() as store:
        root, changes, outside = patch_of(store, by_prefix(store, arguments.id))
    if arguments.json:
        for change in changes + outside:
            print_json(change._asdict())
    elif not changes and not outside:
        warn("the run has no recorded changes; the hosts do not record most edits by shell commands")
    elif arguments.stat:
        for change in changes + outside:
            print(change_line(change, root))
    elif sys.stdout.isatty():
        for change in changes + outside:
            _show(change)
    else:
        _write_patch(changes, outside)
    return 0


def change_line(change: FileChange, root: str | None) -> str:
    paths = (home_relative(relative_path(path, root)) for path in (change.old_path, change.path) if path)
    return f"{change.kind:7}{one_line(' -> '.join(paths))}  +{change.added} -{change.removed}"


def _show(change: FileChange) -> None:
    in_header = False
    for line in change.diff.removesuffix("\n").split("\n"):
        in_header = line.startswith("diff --git ") or (in_header and not line.startswith("@@"))
        print(coloured(printable(line.removesuffix("\r")), "bold" if in_header else _STYLES.get(line[:1])))


def _write_patch(changes: list[FileChange], outside: list[FileChange]) -> None:
    for change in changes:
        # As bytes, so that no line end is translated.
        sys.stdout.buffer.write(change.diff.encode("utf-8", "replace"))
        if change.truncated:
            warn(f"the diff of {change.path} is cut, since the run's diffs are over 1 MB")
        elif not change.exact:
            warn(f"the diff of {change.path} may not apply: it is redacted, or the host recorded too little")
    for change in outside:
        warn(f"{change.path} is left out, since it is outside the project; --json has it")
