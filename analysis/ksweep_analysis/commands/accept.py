"""Hold every delivered device to a contract."""

from argparse import Namespace
from pathlib import Path

from ..claims.acceptance.delivery import Acceptance
from ..claims.contract.reader import read_contract
from ..output.accept import render, write_record
from ..results.reader import read_results
from .common import (
    Add,
    add_format,
    exit_code,
    show,
)


def add_options(add: Add) -> None:
    add("contract", type=Path, metavar="CONTRACT.yaml")
    add("files", nargs="+", type=Path, metavar="DELIVERY.h5")
    purpose = "leave out a device that has been replaced; the count must still be met"
    add("--without", action="append", default=[], metavar="UUID", help=purpose)
    add("-o", "--output", type=Path, metavar="RECORD.html", help="write a record to print and sign")
    add_format(add)


def run(options: Namespace) -> int:
    found = Acceptance(
        read_contract(options.contract), read_results(options.files), options.without
    )
    if options.output:
        write_record(found, options.output)
    show(render(found, options.format), found.warnings)
    return exit_code(found.verdict)
