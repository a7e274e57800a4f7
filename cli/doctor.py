"""`turnfeed doctor`."""

import json

from ..install.checks import Check
from ..install.doctor import diagnose
from ..install.hosts import HOSTS
from ..install.store_checks import check_repair
from ..model.text import printable
from ..receipts.health import repair
from ..receipts.paths import config_file, store_home
from .arguments import command_parser
from .install import add_host_option, chosen_hosts


def main(argv: list[str]) -> int:
    parser = command_parser("doctor")
    add_host_option(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--repair", action="store_true", help="first make the store private, and rebuild it if it is damaged"
    )
    options = parser.parse_args(argv)

    repaired = repair(store_home(), config_file()) if options.repair else None
    report = diagnose(chosen_hosts(options))
    if repaired:
        report["store"].insert(0, check_repair(repaired))
    checks = [{"subject": subject, **check._asdict()} for subject in report for check in report[subject]]
    ok = all(check["status"] != "failed" for check in checks)
    if options.json:
        print(json.dumps({"schema": "turnfeed.doctor.v1", "ok": ok, "checks": checks}))
    else:
        _print_report(report)
        print("Nothing is broken." if ok else "Capture is broken: see the failed checks.")
    return 0 if ok else 1


def _print_report(report: dict[str, list[Check]]) -> None:
    for subject, checks in report.items():
        print(HOSTS[subject].title if subject in HOSTS else subject.title())
        for check in checks:
            lines = [f"  {check.status:9}{check.name.replace('_', ' '):15}{check.message}"]
            if check.fix:
                lines.append(f"{'':26}fix: {check.fix}")
            for line in lines:
                print(printable(line).replace("\n", "\\n"))
        print()
