"""What commands share: kinds of argument, groups of options, printing and exit codes."""

import argparse
import math
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ..claims.compare.comparison import Request
from ..claims.compare.costs import Life
from ..output.text import FORMATS, wrapped
from ..results.errors import InputError
from ..results.reader import Results, read_results
from ..results.spelling import parse_number
from ..stats.ratios import DEFAULT_DRIFT
from ..workload.weights import ROUNDING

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


def _labelled(kind: Callable[[str], float], text: str) -> tuple[str, float]:
    label, _, amount = text.rpartition("=")
    if not label:
        raise argparse.ArgumentTypeError(f'"{text}" is not LABEL=NUMBER')
    if re.fullmatch(r"[1-9]\d{0,2}\.\d{3} ?[wW]?", amount):
        ways = f"{amount.replace('.', '')} or {amount.rstrip(' wW')}0"
        raise argparse.ArgumentTypeError(f'the point in "{text}" may mark thousands; write {ways}')
    return label, kind(amount)


def device_count(text: str) -> int:
    number = positive(text)
    if not number.is_integer() or number > 1e6 or text.endswith("%"):
        raise argparse.ArgumentTypeError(f'"{text}" is not a count of devices')
    return int(number)


def _watts(text: str) -> float:
    return 0 if parse_number(number := text.rstrip("wW")) == 0 else positive(number)


def _amount(text: str) -> float:
    if not 0 < (number := parse_number(text)) < math.inf or not text[-1].isdigit():
        raise argparse.ArgumentTypeError(f'"{text}" is not a plain number above 0')
    return number


def weighted(text: str) -> tuple[Path, float | None]:
    name, _, share = text.rpartition("=")
    if not name or Path(text).exists():
        return Path(text), None
    return Path(name), 1 if parse_number(share) == 1 else fraction(share)


def add_results(add: Add, how_many: str | int = "+") -> None:
    add("files", nargs=how_many, type=Path, metavar="FILE.h5")
    purpose = "keep these rows; takes lists, ranges and KEY!=VALUE"
    add("--only", action="append", default=[], metavar="KEY=VALUE", help=purpose)


def add_comparison(add: Add) -> None:
    purpose = "how much a whole launch's speed varies; default: %(default)s"
    add("--drift", type=fraction, default=DEFAULT_DRIFT, metavar="FRACTION", help=purpose)
    for flag, kind, metavar, purpose in (
        ("--weights", weighted, "FILE.csv[=SHARE]", "score this workload; shares give an award"),
        ("--price", partial(_labelled, positive), "LABEL=AMOUNT", "of one node, for every side"),
        ("--devices-per-node", partial(_labelled, device_count), "LABEL=COUNT", "default: as used"),
        ("--node-power", partial(_labelled, _watts), "LABEL=W", "of a node without its devices"),
    ):
        add(flag, type=kind, action="append", default=[], metavar=metavar, help=purpose)
    for flag, metavar, purpose in (
        ("--years", "N", "add the energy of so many years to each price"),
        ("--energy-price", "PER_KWH", "in the currency of the prices"),
        ("--pue", "F", "the site's power over the machine's; default: 1"),
    ):
        add(flag, type=_amount, metavar=metavar, help=purpose)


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
    paths = [path for path, _ in options.weights]
    stems = [path.stem for path in paths]
    names = [path.stem if stems.count(path.stem) == 1 else str(path) for path in paths]
    return Request(
        drift=options.drift,
        prices=dict(options.price),
        devices_per_node=dict(options.devices_per_node),
        weights=dict(zip(names, paths, strict=True)),
        shares=_shares(names, [share for _, share in options.weights]),
        life=_life(options),
    )


def _shares(names: list[str], given: list[float | None]) -> dict[str, float]:
    shares = {name: share for name, share in zip(names, given, strict=True) if share is not None}
    if shares and len(shares) < len(names):
        raise InputError("--weights: give each workload once with a share, or none with one")
    if shares and abs((total := sum(shares.values())) - 1) > ROUNDING:
        raise InputError(f"--weights: the shares add up to {total:.0%}, and must to 100%")
    return {name: share / sum(shares.values()) for name, share in shares.items()}


def _life(options: argparse.Namespace) -> Life | None:
    if not (options.years or options.energy_price or options.pue or options.node_power):
        return None
    if not (options.years and options.energy_price and options.price):
        raise InputError("the cost over a machine's life needs --years, --energy-price and --price")
    if (pue := options.pue or 1) < 1:
        raise InputError("--pue is the site's power over the machine's, so it is at least 1")
    return Life(options.years, options.energy_price, pue, dict(options.node_power))


def exit_code(verdict: str | None) -> int:
    return {"fail": FAILED_VERDICT, "inconclusive": INCONCLUSIVE}.get(verdict or "", FINE)


def show(text: str, warnings: list[str]) -> None:
    print(text, end="", flush=True)
    for warning in warnings:
        print(wrapped(f"ksweep-analyze: warning: {warning}", "    "), file=sys.stderr)
