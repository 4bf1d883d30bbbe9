"""What commands share: kinds of argument, groups of options, printing and exit codes."""

import argparse
import math
import sys
from collections.abc import Callable
from pathlib import Path

from ..claims.compare.comparison import Request
from ..output.text import FORMATS, wrapped
from ..results.reader import Results, read_results
from ..results.spelling import parse_number
from ..stats.ratios import DEFAULT_DRIFT

FINE, FAILED_VERDICT, BAD_INPUT, INCONCLUSIVE = 0, 1, 2, 3

Add = Callable[..., object]  # a parser's add_argument


def positive(text: str) -> float:
    number = parse_number(text[:-1]) / 100 if text.endswith("%") else parse_number(text)
    if not 0 < number < math.inf:
        raise argparse.ArgumentTypeError(f'"{text}" is not a number above 0')
    return number


def fraction(text: str) -> float:
    number = 0.0 if parse_number(text.removesuffix("%")) == 0 else positive(text)
    if number >= 1 and not text.endswith("%"):
        raise argparse.ArgumentTypeError(f'"{text}" is ambiguous; write {text}% or a fraction')
    return number


def _labelled(text: str) -> tuple[str, float]:
    label, _, amount = text.rpartition("=")
    if not label:
        raise argparse.ArgumentTypeError(f'"{text}" is not LABEL=NUMBER')
    return label, positive(amount)


def device_count(text: str) -> int:
    number = positive(text)
    if not number.is_integer() or number > 1e6 or text.endswith("%"):
        raise argparse.ArgumentTypeError(f'"{text}" is not a count of devices')
    return int(number)


def _labelled_count(text: str) -> tuple[str, float]:
    return _labelled(text)[0], device_count(text.rpartition("=")[2])


def add_results(add: Add, how_many: str | int = "+") -> None:
    add("files", nargs=how_many, type=Path, metavar="FILE.h5")
    purpose = "keep these rows; takes lists, ranges and KEY!=VALUE"
    add("--only", action="append", default=[], metavar="KEY=VALUE", help=purpose)


def add_comparison(add: Add) -> None:
    purpose = "how much a whole launch's speed varies; default: %(default)s"
    add("--drift", type=fraction, default=DEFAULT_DRIFT, metavar="FRACTION", help=purpose)
    for flag, kind, metavar, purpose in (
        ("--weights", Path, "FILE.csv", "score this mix by its total time; any number of times"),
        ("--price", _labelled, "LABEL=AMOUNT", "of one node; give it for every side"),
        ("--devices-per-node", _labelled_count, "LABEL=COUNT", "default: as many as were used"),
    ):
        add(flag, type=kind, action="append", default=[], metavar=metavar, help=purpose)


def add_fleet(add: Add) -> None:
    for flag, metavar, purpose in (
        ("--without", "UUID", "leave out a device that has been replaced"),
        ("--repaired", "UUID|HOST", "count only the launches that followed its last failure"),
    ):
        add(flag, action="append", default=[], metavar=metavar, help=purpose)
    add("--strict", action="store_true", help="count advisory claims, such as equal firmware")


def add_format(add: Add) -> None:
    add("--format", choices=FORMATS, default="table")


def selected(options: argparse.Namespace) -> Results:
    return read_results(options.files).only(options.only)


def request(options: argparse.Namespace) -> Request:
    return Request(
        drift=options.drift,
        prices=dict(options.price),
        devices_per_node=dict(options.devices_per_node),
        weights=options.weights,
    )


def exit_code(verdict: str | None) -> int:
    return {"fail": FAILED_VERDICT, "inconclusive": INCONCLUSIVE}.get(verdict or "", FINE)


def show(text: str, warnings: list[str]) -> None:
    print(text, end="", flush=True)
    for warning in warnings:
        print(wrapped(f"ksweep-analyze: warning: {warning}", "    "), file=sys.stderr)
