"""Results as one tidy table."""

import os

import numpy as np
import pandas as pd

from .reader import Results, read_results, read_samples, with_missing_values
from .schema import EXTRA, kinds

ADDED = ("file", "label", "sample", "sample_s")


def load(*files: str | os.PathLike[str], samples: bool = False) -> pd.DataFrame:
    """The rows of all `files`, with real strings and missing values.

    `file` and `label` say where a row came from. With `samples`, a row is repeated for each of
    its raw samples, which `sample` counts and `sample_s` holds.

    Raises InputError for a file that is missing, damaged, foreign or of a newer format.
    """
    return tidy(read_results(files), samples)


def tidy(results: Results, samples: bool) -> pd.DataFrame:
    rows = results.rows
    table = rows.drop(columns=["source", "device_name", "label"])
    table = table.assign(**{name: with_missing_values(rows[name]) for name in kinds("results")})
    table["throttled"] = table["throttled"].astype("boolean")
    table = table.rename(columns=_plain_name)
    table.insert(0, "file", rows["source"].map(dict(enumerate(map(str, results.paths)))))
    table.insert(1, "label", rows["label"])
    if not samples:
        return table
    counts = rows["sample_count"].to_numpy()
    owner = np.repeat(rows.index, counts)
    raw = pd.DataFrame({"sample_s": read_samples(results, counts)}, index=owner)
    raw.insert(0, "sample", raw.groupby(level=0).cumcount().astype("Int64"))
    return table.join(raw).reset_index(drop=True)


def _plain_name(column: str) -> str:
    name = column.removeprefix(EXTRA)
    return f"param_{name}" if name in ADDED else name
