"""The ksweep-analyze command: arguments in, exit code out."""

import argparse
import math
import os
import signal
import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from .compare.comparison import Request, compare
from .compare.ratios import DEFAULT_DRIFT
from .compare.render import render as render_comparison
from .conditions import parse_number, select
from .errors import InputError
from .export import export
from .outliers.render import render as render_survey
from .outliers.survey import survey
from .output import FORMATS, printable
from .reader import Results, read_results
from .report.page import write_report

FINE, FAILED_VERDICT, BAD_INPUT = 0, 1, 2


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        options = _parser().parse_args(arguments)
        code: int = options.run(options)
        sys.stdout.flush()
    except InputError as error:
        _tell(str(error))
        return BAD_INPUT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return code


def _tell(text: str) -> None:
    print(f"ksweep-analyze: {printable(text)}", file=sys.stderr)


def _selected(options: argparse.Namespace) -> Results:
    results = read_results(options.files)
    return replace(results, rows=select(results.rows, options.only).reset_index(drop=True))


def _report(options: argparse.Namespace) -> int:
    write_report(_selected(options), options.output, options.title, options.only)
    print(options.output)
    return FINE


def _export(options: argparse.Namespace) -> int:
    export(_selected(options), options.output, options.samples)
    return FINE


def _compare(options: argparse.Namespace) -> int:
    if (options.by is None) != (options.baseline is None):
        raise InputError("--by and --baseline go together")
    results = read_results(options.files)
    if (len(options.files) == 1) != (options.by is not None):
        raise InputError("compare takes several files, or one with --by COLUMN --baseline VALUE")
    request = Request(
        only=options.only,
        by=options.by,
        baseline=options.baseline,
        fail_below=options.fail_below,
        drift=options.drift,
        prices=dict(options.price),
        devices_per_node=dict(options.devices_per_node),
        weights=options.weights,
    )
    comparison = compare(results, request)
    _print(render_comparison(comparison, options.format), comparison.warnings)
    return FAILED_VERDICT if comparison.failed else FINE


def _outliers(options: argparse.Namespace) -> int:
    found = survey(read_results(options.files), options.only, options.threshold)
    _print(render_survey(found, options.format), found.warnings)
    return FAILED_VERDICT if found.findings else FINE


def _print(text: str, warnings: list[str]) -> None:
    print(text, end="", flush=True)
    for warning in warnings:
        _tell(f"warning: {warning}")


def _positive(text: str) -> float:
    number = parse_number(text[:-1]) / 100 if text.endswith("%") else parse_number(text)
    if not 0 < number < math.inf:
        raise argparse.ArgumentTypeError(f'"{text}" is not a number above 0')
    return number


def _fraction(text: str) -> float:
    number = 0.0 if parse_number(text.removesuffix("%")) == 0 else _positive(text)
    if number >= 1 and not text.endswith("%"):
        raise argparse.ArgumentTypeError(f'"{text}" is ambiguous; write {text}% or a fraction')
    return number


def _labelled(text: str) -> tuple[str, float]:
    label, _, amount = text.rpartition("=")
    if not label:
        raise argparse.ArgumentTypeError(f'"{text}" is not LABEL=NUMBER')
    return label, _positive(amount)


def _labelled_count(text: str) -> tuple[str, float]:
    label, number = _labelled(text)
    if not number.is_integer() or number > 1e6:
        raise argparse.ArgumentTypeError(f'"{text}" is not a count of devices')
    return label, number


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="ksweep-analyze",
        description="Turns ksweep's results files into reports and verdicts.",
        epilog="Exit codes: 0 fine, 1 a failed verdict, 2 bad input.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=version("ksweep-analysis"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, purpose, run, add_options in (
        ("report", "write one HTML page that opens offline", _report, _report_options),
        ("compare", "speed ratios against the first file", _compare, _compare_options),
        ("outliers", "name the devices that lag their fleet", _outliers, _outliers_options),
        ("export", "write a tidy CSV, JSON or Parquet table", _export, _export_options),
    ):
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        command.set_defaults(run=run)
        command.add_argument("files", nargs="+", type=Path, metavar="FILE.h5")
        command.add_argument(
            "--only",
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help="keep these rows; takes lists, ranges and KEY!=VALUE",
        )
        add_options(command)
    return parser


def _report_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("-o", "--output", type=Path, default=Path("report.html"), help="default: report.html")
    add("--title", metavar="TEXT", help="default: the files' labels")


def _compare_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--by", metavar="COLUMN", help="compare the values of this column within one file")
    add("--baseline", metavar="VALUE", help="the value of --by that the others are held to")
    add(
        "--fail-below",
        type=_positive,
        metavar="RATIO",
        help="exit 1 for a lost case, or a ratio below this that noise does not explain",
    )
    add(
        "--drift",
        type=_fraction,
        default=DEFAULT_DRIFT,
        metavar="FRACTION",
        help="how much a whole launch's speed varies; default: %(default)s",
    )
    add("--weights", type=Path, metavar="FILE.csv", help="score this mix by its total time")
    for flag, kind, metavar, purpose in (
        ("--price", _labelled, "LABEL=AMOUNT", "of one node; give it for every side"),
        ("--devices-per-node", _labelled_count, "LABEL=COUNT", "default: as many as were used"),
    ):
        add(flag, type=kind, action="append", default=[], metavar=metavar, help=purpose)
    add("--format", choices=FORMATS, default="table")


def _outliers_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--threshold", type=_fraction, default="5%", help="the least lag to name; default: 5%%")
    add("--format", choices=FORMATS, default="table")


def _export_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("-o", "--output", type=Path, required=True, metavar="OUT.csv|.json|.parquet")
    add("--samples", action="store_true", help="one row for each raw sample")
