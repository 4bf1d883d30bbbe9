"""Speed ratios against the first file."""

from argparse import Namespace
from dataclasses import replace

from ..claims.compare.comparison import Comparison
from ..output.compare import render
from ..results.errors import InputError
from .common import (
    Add,
    add_comparison,
    add_format,
    add_results,
    exit_code,
    positive,
    request,
    selected,
    show,
)


def add_options(add: Add) -> None:
    add_results(add)
    add("--by", metavar="COLUMN", help="compare the values of this column within one file")
    add("--baseline", metavar="VALUE", help="the value of --by that the others are held to")
    purpose = "exit 1 for a lost case, or a ratio below this that noise does not explain"
    add("--fail-below", type=positive, metavar="RATIO", help=purpose)
    add("--strict", action="store_true", help="count advisory claims, such as an equal method")
    add_comparison(add)
    add_format(add)


def run(options: Namespace) -> int:
    if (options.by is None) != (options.baseline is None):
        raise InputError("--by and --baseline go together")
    results = selected(options)
    if (len(options.files) == 1) != (options.by is not None):
        raise InputError("compare takes several files, or one with --by COLUMN --baseline VALUE")
    if options.strict and options.fail_below is None:
        raise InputError("--strict needs --fail-below")
    asked = {name: getattr(options, name) for name in ("by", "baseline", "fail_below", "strict")}
    comparison = Comparison(results, replace(request(options), **asked))
    warnings = list(comparison.warnings())
    show(render(comparison, warnings, options.format), warnings)
    return exit_code(comparison.verdict.outcome if comparison.verdict else None)
