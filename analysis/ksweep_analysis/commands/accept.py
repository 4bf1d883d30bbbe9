"""Hold every delivered device to a contract."""

import sys
from argparse import Namespace
from pathlib import Path

from ..claims.acceptance.delivery import accept
from ..claims.contract.reader import read_contract
from ..output.accept import failing_hosts, render, write_record
from ..output.outliers import advisories
from ..output.text import FORMATS
from ..results.reader import read_results
from .common import Add, add_fleet, exit_code, show


def add_options(add: Add) -> None:
    add("contract", type=Path, metavar="CONTRACT.yaml")
    add("files", nargs="+", type=Path, metavar="DELIVERY.h5")
    add_fleet(add)
    add("--partial", action="store_true", help="judge only the hosts and cases that the files have")
    add("-o", "--output", type=Path, metavar="RECORD.html", help="write a record to print and sign")
    purpose = "hosts: those that fail, as scontrol takes them"
    add("--format", choices=(*FORMATS, "hosts"), default="table", help=purpose)


def run(options: Namespace) -> int:
    contract, results = read_contract(options.contract), read_results(options.files)
    found = accept(
        contract, results, options.without, options.repaired, options.partial, options.strict
    )
    warnings = [*advisories(found.verdict), *found.warnings]
    if options.output:
        write_record(found, warnings, options.output)
    show(render(found, warnings, options.format), warnings)
    for host, reason in failing_hosts(found).items() if options.format == "hosts" else []:
        print(f"{host}: {reason}", file=sys.stderr)
    return exit_code(found.verdict.outcome)
