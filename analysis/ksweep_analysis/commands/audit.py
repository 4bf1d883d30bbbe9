"""Hold files to each other, to a plan and to themselves."""

from argparse import Namespace
from pathlib import Path

from ..claims.audit.review import audit
from ..output.audit import render
from .common import Add, add_format, add_results, exit_code, selected, show


def add_options(add: Add) -> None:
    add_results(add)
    add("--plan", type=Path, metavar="PLAN.json", help="the output of `ksweep plan --format json`")
    add("--strict", action="store_true", help="count advisory claims, such as an equal method")
    add_format(add)


def run(options: Namespace) -> int:
    found = audit(selected(options), options.plan, options.strict)
    show(render(found, options.format), found.warnings)
    return exit_code(found.verdict.outcome)
