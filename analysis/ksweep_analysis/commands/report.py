"""Write one HTML page that opens offline."""

from argparse import Namespace
from pathlib import Path

from ..output.report.page import write_report
from .common import FINE, Add, add_comparison, add_results, request, selected


def add_options(add: Add) -> None:
    add_results(add)
    add("-o", "--output", type=Path, default=Path("report.html"), help="default: report.html")
    add("--title", metavar="TEXT", help="default: the files' labels")
    add_comparison(add)


def run(options: Namespace) -> int:
    write_report(selected(options), options.output, options.title, options.only, request(options))
    print(options.output)
    return FINE
