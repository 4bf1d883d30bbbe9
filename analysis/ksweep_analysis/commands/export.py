"""Write a tidy CSV, JSON or Parquet table."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from ..output.text import as_csv, as_json, as_records, replacing
from ..results.errors import InputError
from ..results.tidy import tidy
from .common import FINE, Add, add_results, selected

WRITERS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    ".csv": lambda table, path: path.write_bytes(as_csv(table).encode()),
    ".json": lambda table, path: path.write_bytes(as_json(as_records(table)).encode()),
    ".parquet": lambda table, path: table.to_parquet(path, index=False),
}


def add_options(add: Add) -> None:
    add_results(add)
    add("-o", "--output", type=Path, required=True, metavar="OUT.csv|.json|.parquet")
    add("--samples", action="store_true", help="one row for each raw sample")


def run(options: Namespace) -> int:
    write = WRITERS.get(options.output.suffix.lower())
    if write is None:
        raise InputError(f"{options.output}: the name must end in one of {', '.join(WRITERS)}")
    with replacing(options.output, options.files) as draft:
        write(tidy(selected(options), options.samples), draft)
    return FINE
