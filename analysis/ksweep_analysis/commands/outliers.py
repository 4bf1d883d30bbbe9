"""Name the devices that lag their fleet or are unwell."""

from argparse import ArgumentTypeError, Namespace

from ..claims.fleet.health import THRESHOLD
from ..claims.outliers import find_outliers
from ..output.outliers import advisories, render
from .common import Add, add_fleet, add_format, add_results, exit_code, fraction, selected, show


def _link_count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f'"{text}" is not a count of links')
    return int(text)


def add_options(add: Add) -> None:
    add_results(add)
    add("--threshold", type=fraction, default=THRESHOLD, help="the least lag to name; default: 5%%")
    purpose = "how many of a device's links its board leaves unused"
    add("--links-down", type=_link_count, metavar="N", help=purpose)
    add_fleet(add)
    add_format(add)


def run(options: Namespace) -> int:
    found = find_outliers(
        selected(options),
        options.threshold,
        options.strict,
        options.without,
        options.repaired,
        options.links_down,
    )
    warnings = [*advisories(found.verdict), *found.warnings]
    show(render(found, warnings, options.format), warnings)
    return exit_code(found.verdict.outcome)
