"""Name the devices that lag their fleet or are unwell."""

from argparse import Namespace

from ..claims.outliers.survey import survey
from ..output.outliers import render
from .common import (
    Add,
    add_format,
    add_results,
    exit_code,
    fraction,
    selected,
    show,
)


def add_options(add: Add) -> None:
    add_results(add)
    add("--threshold", type=fraction, default="5%", help="the least lag to name; default: 5%%")
    add("--strict", action="store_true", help="exit 3 if the verdict is inconclusive")
    add_format(add)


def run(options: Namespace) -> int:
    found = survey(selected(options), options.threshold)
    show(render(found, options.format), found.warnings)
    return exit_code(found.verdict, options.strict)
