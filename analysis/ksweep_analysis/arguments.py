"""The command line of ksweep-analyze."""

import argparse
import math
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from .compare.ratios import DEFAULT_DRIFT
from .errors import InputError
from .output import FORMATS
from .spelling import parse_number

Add = Callable[..., object]  # a parser's add_argument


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


def _count(text: str) -> int:
    number = _positive(text)
    if not number.is_integer() or number > 1e6 or text.endswith("%"):
        raise argparse.ArgumentTypeError(f'"{text}" is not a count of devices')
    return int(number)


def _labelled_count(text: str) -> tuple[str, float]:
    return _labelled(text)[0], _count(text.rpartition("=")[2])


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        prog="ksweep-analyze",
        description="Turns ksweep's results files into reports and verdicts.",
        epilog="Exit codes: 0 fine, 1 a failed verdict, 2 bad input, 3 inconclusive.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=version("ksweep-analysis"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, purpose, add_options in (
        ("import", "turn profiles of a job into a workload that ksweep runs", _import),
        ("report", "write one HTML page that opens offline", _report),
        ("compare", "speed ratios against the first file", _compare),
        ("audit", "hold files to each other, to a plan and to themselves", _audit),
        ("contract", "turn a bid into limits for a delivery", _contract),
        ("accept", "hold every delivered device to a contract", _accept),
        ("outliers", "name the devices that lag their fleet or are unwell", _outliers),
        ("export", "write a tidy CSV, JSON or Parquet table", _export),
    ):
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        command.set_defaults(command=name)
        add_options(command.add_argument)
    return parser.parse_args(arguments)


def _results(add: Add, how_many: str | int = "+") -> None:
    add("files", nargs=how_many, type=Path, metavar="FILE.h5")
    purpose = "keep these rows; takes lists, ranges and KEY!=VALUE"
    add("--only", action="append", default=[], metavar="KEY=VALUE", help=purpose)


def _rivalry(add: Add) -> None:
    purpose = "how much a whole launch's speed varies; default: %(default)s"
    add("--drift", type=_fraction, default=DEFAULT_DRIFT, metavar="FRACTION", help=purpose)
    for flag, kind, metavar, purpose in (
        ("--weights", Path, "FILE.csv", "score this mix by its total time; any number of times"),
        ("--price", _labelled, "LABEL=AMOUNT", "of one node; give it for every side"),
        ("--devices-per-node", _labelled_count, "LABEL=COUNT", "default: as many as were used"),
    ):
        add(flag, type=kind, action="append", default=[], metavar=metavar, help=purpose)


def _import(add: Add) -> None:
    purpose = "a trace of PyTorch's profiler, or a log of MKL_VERBOSE=1"
    add("traces", nargs="+", type=Path, metavar="TRACE", help=purpose)
    add("-o", "--output", type=Path, default=Path("workload.csv"), help="default: workload.csv")


def _report(add: Add) -> None:
    _results(add)
    add("-o", "--output", type=Path, default=Path("report.html"), help="default: report.html")
    add("--title", metavar="TEXT", help="default: the files' labels")
    _rivalry(add)


def _compare(add: Add) -> None:
    _results(add)
    add("--by", metavar="COLUMN", help="compare the values of this column within one file")
    add("--baseline", metavar="VALUE", help="the value of --by that the others are held to")
    purpose = "exit 1 for a lost case, or a ratio below this that noise does not explain"
    add("--fail-below", type=_positive, metavar="RATIO", help=purpose)
    add("--strict", action="store_true", help="exit 3 if the verdict is inconclusive")
    _rivalry(add)
    add("--format", choices=FORMATS, default="table")


def _audit(add: Add) -> None:
    _results(add)
    add("--plan", type=Path, metavar="PLAN.json", help="the output of `ksweep plan --format json`")
    add("--format", choices=FORMATS, default="table")


def _contract(add: Add) -> None:
    _results(add, 1)
    add("--count", type=_count, required=True, metavar="N", help="how many devices are ordered")
    add("--margin", type=_fraction, default="5%", help="how far under the bid; default: 5%%")
    add("-o", "--output", type=Path, default=Path("contract.yaml"), help="default: contract.yaml")


def _accept(add: Add) -> None:
    add("contract", type=Path, metavar="CONTRACT.yaml")
    add("files", nargs="+", type=Path, metavar="DELIVERY.h5")
    purpose = "leave out a device that has been replaced; the count must still be met"
    add("--without", action="append", default=[], metavar="UUID", help=purpose)
    add("-o", "--output", type=Path, metavar="RECORD.html", help="write a record to print and sign")
    add("--format", choices=FORMATS, default="table")


def _outliers(add: Add) -> None:
    _results(add)
    add("--threshold", type=_fraction, default="5%", help="the least lag to name; default: 5%%")
    add("--strict", action="store_true", help="exit 3 if the verdict is inconclusive")
    add("--format", choices=FORMATS, default="table")


def _export(add: Add) -> None:
    _results(add)
    add("-o", "--output", type=Path, required=True, metavar="OUT.csv|.json|.parquet")
    add("--samples", action="store_true", help="one row for each raw sample")
