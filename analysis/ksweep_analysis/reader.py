"""Results files in, checked tables out."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .errors import InputError
from .schema import EXTRA, FORMAT_VERSION, kinds

SAMPLES_PER_READ = 1 << 22


@dataclass(frozen=True)
class Results:
    """The tables of several files. In each, `source` indexes `paths` and `labels`.

    Known columns keep the file's "" and -1 for "none", so that they can be grouped by.
    """

    paths: list[Path]
    labels: list[str]
    rows: pd.DataFrame
    devices: pd.DataFrame
    runs: pd.DataFrame


def read_results(files: Sequence[str | os.PathLike[str]]) -> Results:
    if not files:
        raise InputError("name at least one results file")
    paths = [Path(file) for file in files]
    tables = [_read_file(path, source) for source, path in enumerate(paths)]
    labels = _labels(paths, [runs for _, _, runs in tables])
    rows, devices, runs = (
        pd.concat(parts, ignore_index=True) for parts in zip(*tables, strict=True)
    )
    rows = rows.assign(**_words(rows["options"], "opt."), **_words(rows["env"], "env."))
    rows["label"] = rows["source"].map(dict(enumerate(labels)))
    return Results(paths, labels, rows, devices, runs)


def read_samples(results: Results, counts: NDArray[np.int64]) -> NDArray[np.float64]:
    """`counts[i]` evenly spaced samples of each row i, end to end."""
    rows = results.rows
    owner = np.repeat(np.arange(len(rows)), counts)
    within = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    places = within * rows["sample_count"].to_numpy()[owner] // counts[owner]
    places += rows["sample_offset"].to_numpy()[owner]
    sources = rows["source"].to_numpy()[owner]
    samples = np.empty(len(owner))
    for source, path in enumerate(results.paths):
        with _opened(path) as file:
            for start in range(0, len(file["samples"]), SAMPLES_PER_READ):
                block = file["samples"][start : start + SAMPLES_PER_READ]
                wanted = (sources == source) & (places >= start) & (places < start + len(block))
                samples[wanted] = block[places[wanted] - start]
    return samples


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    if not path.exists() and Path(f"{path}.journal").exists():
        raise InputError(f"{path}: only its journal exists; `ksweep recover` publishes that")
    with path.open("rb"):  # says better than HDF5 does why a file cannot be opened
        pass
    if not h5py.is_hdf5(path):
        raise InputError(f"{path}: not a ksweep results file (it is not HDF5)")
    try:
        # A results file never changes in place, and HDF5's lock fails on NFS and Lustre.
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except InputError:
        raise
    except (OSError, KeyError, RuntimeError, TypeError, ValueError, MemoryError) as error:
        raise InputError(f"{path}: truncated or damaged; copy it again ({error})") from error


def _read_file(path: Path, source: int) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    try:
        with _opened(path) as file:
            _check_format(path, file)
            rows, devices, runs = (
                _read_table(path, file, name).assign(source=source)
                for name in ("results", "devices", "runs")
            )
            _check_rows(path, rows, len(file["samples"]))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    ordinal = rows["device"].map(devices["ordinal"]).astype("Int64").astype(str)
    name = rows["host"] + " " + rows["backend"] + ":" + ordinal
    return rows.assign(device_name=name.where(rows["device"] >= 0, "")), devices, runs


def _check_format(path: Path, file: h5py.File) -> None:
    version = np.ravel(file.attrs.get("format_version", []))
    if version.size != 1 or version.dtype.kind not in "iu" or version[0] < 1:
        raise InputError(f"{path}: not a ksweep results file (it has no format_version)")
    if version[0] > FORMAT_VERSION:
        raise InputError(
            f"{path}: format {version[0]} is newer than the format {FORMAT_VERSION} "
            "that this release reads; upgrade ksweep-analysis"
        )
    for name in ("results", "samples", "devices", "runs"):
        if not isinstance(file.get(name), h5py.Dataset) or file[name].ndim != 1:
            raise InputError(f"{path}: not a ksweep results file (it has no table /{name})")


def _read_table(path: Path, file: h5py.File, dataset: str) -> pd.DataFrame:
    layout, known = file[dataset].dtype, kinds(dataset)
    for name, kind in known.items():
        if name not in (layout.names or ()) or layout[name].kind != kind:
            raise InputError(f'{path}: not a ksweep results file (/{dataset} lacks "{name}")')
    records = file[dataset][:]
    columns = {}
    for name in layout.names:
        if name in known:
            columns[name] = _column(records[name])
        elif layout[name].kind in "Sifb":
            columns[EXTRA + name] = with_missing_values(_column(records[name]))
    return pd.DataFrame(columns)


def _column(values: NDArray[np.generic]) -> pd.Series:
    if values.dtype.kind != "S":
        return pd.Series(values.astype(values.dtype.newbyteorder("=")))
    codes, distinct = pd.factorize(values.astype(object))
    texts = np.array([text.decode(errors="replace") for text in distinct], dtype=object)
    return pd.Series(texts[codes], dtype=str)


def with_missing_values(column: pd.Series) -> pd.Series:
    """Turns the file's -1 and "" into missing values."""
    if column.dtype.kind == "b":
        return column
    if column.dtype.kind == "i":
        column = column.astype("Int64")
    return column.mask(column.isin([-1] if column.dtype.kind in "if" else [""]))


def _check_rows(path: Path, rows: pd.DataFrame, sample_count: int) -> None:
    untimed = (rows["status"] == "ok") & ~rows["median_s"].between(0, np.inf, "neither")
    first, count = rows["sample_offset"], rows["sample_count"]
    astray = (count < 0) | ((count > 0) & ((first < 0) | (count > sample_count - first)))
    for bad, cause in (untimed, "is ok but has no time"), (astray, "points outside /samples"):
        if bad.any():
            raise InputError(f"{path}: damaged: row {bad.idxmax()} of /results {cause}")


def _labels(paths: list[Path], runs: list[pd.DataFrame]) -> list[str]:
    """Each file's --label, or else as little of its path as tells it from the others."""
    labels = [
        next((label for label in table["label"][::-1] if label), path.stem)
        for path, table in zip(paths, runs, strict=True)
    ]
    for fallback in (
        [path.stem for path in paths],
        [str(path) for path in paths],
        [f"{path}#{number}" for number, path in enumerate(paths, 1)],
    ):
        labels = [
            label if labels.count(label) == 1 else other
            for label, other in zip(labels, fallback, strict=True)
        ]
    return labels


def _words(texts: "pd.Series[str]", prefix: str) -> "dict[str, pd.Series[str]]":
    """A column for each NAME of the NAME=VALUE words in `texts`."""
    values: dict[str, dict[str, str]] = {}
    for text in texts.unique():
        try:
            words = shlex.split(text)
        except ValueError as error:
            raise InputError(f"the results are damaged: cannot read {text!r}") from error
        for word in words:
            name, _, value = word.partition("=")
            values.setdefault(prefix + name, {})[text] = value
    return {name: texts.map(by_text) for name, by_text in values.items()}
