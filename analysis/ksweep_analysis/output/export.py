"""The tidy table as a file."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from ..results.errors import InputError
from ..results.reader import Results
from ..results.tidy import tidy
from .text import as_csv, as_json, as_records, replacing

WRITERS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    ".csv": lambda table, path: path.write_bytes(as_csv(table).encode()),
    ".json": lambda table, path: path.write_bytes(as_json(as_records(table)).encode()),
    ".parquet": lambda table, path: table.to_parquet(path, index=False),
}


def export(results: Results, target: Path, samples: bool) -> None:
    write = WRITERS.get(target.suffix.lower())
    if write is None:
        raise InputError(f"{target}: the name must end in one of {', '.join(WRITERS)}")
    with replacing(target, results.paths) as draft:
        write(tidy(results, samples), draft)
