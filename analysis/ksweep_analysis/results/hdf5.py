"""One results file's tables. Whatever HDF5 cannot read is damage, and raises InputError."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .errors import InputError
from .schema import FORMAT_VERSION

ROWS_PER_READ, BLOCK_ROWS = 1 << 13, 1 << 16


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    if not path.exists() and Path(f"{path}.journal").exists():
        raise InputError(f"{path}: only its journal exists; `ksweep recover` publishes that")
    try:
        path.open("rb").close()  # says better than HDF5 does why a file cannot be opened
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    try:
        if not h5py.is_hdf5(path):
            raise InputError(f"{path}: not a ksweep results file (it is not HDF5)")
        # A results file never changes in place, and HDF5's lock fails on NFS and Lustre.
        with h5py.File(path, "r", locking=False) as file:
            _check_format(path, file)
            yield file
    except InputError:
        raise
    except (OSError, LookupError, RuntimeError, TypeError, ValueError, MemoryError) as error:
        raise InputError(f"{path}: truncated or damaged; copy it again ({error})") from error


def has_table(file: h5py.File, name: str) -> bool:
    """By the list of names: `in` and `get` take a table that cannot be opened for an absent one."""
    return name in list(file)


def _check_format(path: Path, file: h5py.File) -> None:
    stated = "format_version" in list(file.attrs)
    version = np.ravel(file.attrs["format_version"] if stated else [])
    if version.size != 1 or version.dtype.kind not in "iu" or version[0] < 1:
        raise InputError(f"{path}: not a ksweep results file (it has no format_version)")
    if version[0] > FORMAT_VERSION:
        raise InputError(
            f"{path}: format {version[0]} is newer than the format {FORMAT_VERSION} "
            "that this release reads; upgrade ksweep-analysis"
        )
    for name in ("results", "samples", "devices", "runs"):
        if not has_table(file, name) or getattr(file[name], "ndim", 0) != 1:
            raise InputError(f"{path}: not a ksweep results file (it has no table /{name})")


def read_table(
    file: h5py.File, name: str, needed: Mapping[str, str], part: slice = slice(None)
) -> pd.DataFrame:
    """`needed` has the NumPy kind of each column that the table must have."""
    table = file[name]
    layout: Any = getattr(table, "dtype", np.dtype(float))
    for column, kind in needed.items():
        if column not in (layout.names or ()) or layout[column].kind != kind:
            raise InputError(
                f'{file.filename}: not a ksweep results file (/{name} lacks "{column}")'
            )
    first, end, _ = part.indices(len(table))
    # Each distinct text is kept once, and its column holds its number until all is read.
    texts: dict[str, dict[bytes, int]] = {n: {} for n in layout.names if layout[n].kind == "S"}
    columns: dict[str, Any] = {
        n: np.empty(end - first, np.int32 if n in texts else layout[n].newbyteorder("="))
        for n in layout.names
        if layout[n].kind in "Sifb"
    }
    for start in range(first, end, ROWS_PER_READ):
        records = table[start : min(start + ROWS_PER_READ, end)]
        for n, values in columns.items():
            read = _numbered(records[n], texts[n]) if n in texts else records[n]
            values[start - first :][: len(read)] = read
    for n, known in texts.items():
        distinct = pd.Series([text.decode(errors="replace") for text in known], dtype=str)
        columns[n] = distinct.array.take(columns[n])
    return pd.DataFrame(columns, copy=False)


def sensor_blocks(file: h5py.File, needed: Mapping[str, str]) -> Iterator[pd.DataFrame]:
    """/sensors in parts, since it may have tens of millions of lines."""
    for start in range(0, len(file["sensors"]) if has_table(file, "sensors") else 0, BLOCK_ROWS):
        yield read_table(file, "sensors", needed, slice(start, start + BLOCK_ROWS))


def _numbered(values: NDArray[np.bytes_], known: dict[bytes, int]) -> NDArray[np.int32]:
    codes, distinct = pd.factorize(values.astype(object))
    return np.array([known.setdefault(text, len(known)) for text in distinct], np.int32)[codes]
