"""Write a tidy CSV, JSON or Parquet table."""

from argparse import Namespace
from pathlib import Path

from ..output.export import export
from .common import FINE, Add, add_results, selected


def add_options(add: Add) -> None:
    add_results(add)
    add("-o", "--output", type=Path, required=True, metavar="OUT.csv|.json|.parquet")
    add("--samples", action="store_true", help="one row for each raw sample")


def run(options: Namespace) -> int:
    export(selected(options), options.output, options.samples)
    return FINE
