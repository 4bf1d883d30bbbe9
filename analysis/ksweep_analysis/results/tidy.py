"""Results as one tidy table."""

import os

import numpy as np
import pandas as pd

from .reader import Results, read_results, with_missing_values
from .samples import read_samples
from .schema import public_names

OF_DEVICE = ["driver", "firmware"]
ADDED = ("file", "label", *OF_DEVICE, "sample", "sample_s")


def load(*files: str | os.PathLike[str], samples: bool = False) -> pd.DataFrame:
    """The rows of all `files`, with real strings and missing values.

    `file` and `label` say where a row came from, and `driver` and `firmware` are its device's.
    With `samples`, a row is repeated for each of its raw samples, which `sample` counts and
    `sample_s` holds.

    Raises InputError for a file that is missing, damaged, foreign or of a newer format.
    """
    return tidy(read_results(files), samples)


def tidy(results: Results, samples: bool) -> pd.DataFrame:
    rows = results.rows
    files = rows["source"].map(dict(enumerate(map(str, results.paths))))
    columns: dict[str, pd.Series] = {"file": files, "label": rows["label"]}
    for name, column in public_names(rows.drop(columns="label")).items():
        kept = (
            rows[column] if name.startswith(("opt.", "env.")) else with_missing_values(rows[column])
        )
        columns[f"param_{name}" if name in ADDED else name] = kept
    devices = results.with_setup(rows[["source", "device"]], OF_DEVICE)
    columns |= {name: with_missing_values(devices[name]) for name in OF_DEVICE}
    columns["throttled"] = columns["throttled"].astype("boolean")
    table = pd.DataFrame(columns)
    if not samples:
        return table
    counts = rows["sample_count"].to_numpy()
    owner = np.repeat(rows.index, counts)
    raw = pd.DataFrame({"sample_s": read_samples(results.paths, rows, counts)}, index=owner)
    raw.insert(0, "sample", raw.groupby(level=0).cumcount().astype("Int64"))
    return table.join(raw).reset_index(drop=True)
