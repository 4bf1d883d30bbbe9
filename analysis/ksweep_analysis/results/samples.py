"""Raw samples, read a stretch of the file at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .hdf5 import opened

SAMPLES_PER_READ = 1 << 21

Counts = NDArray[np.int64]
Samples = NDArray[np.float64]


def batches(
    paths: Sequence[Path], rows: pd.DataFrame, counts: Counts
) -> Iterator[tuple[Counts, Samples]]:
    """The positions of some rows, and `counts[i]` evenly spaced samples of each, end to end."""
    sources, offsets, stored = (
        rows[name].to_numpy() for name in ("source", "sample_offset", "sample_count")
    )
    for source, path in enumerate(paths):
        wanted = np.flatnonzero((sources == source) & (counts > 0))
        if not len(wanted):
            continue
        wanted = wanted[np.argsort(offsets[wanted], kind="stable")]
        # Rows may overlap in a file that was tampered with, so both measures limit a batch.
        stretch = offsets[wanted] // SAMPLES_PER_READ + counts[wanted].cumsum() // SAMPLES_PER_READ
        with opened(path) as file:
            for at in np.split(wanted, np.flatnonzero(np.diff(stretch)) + 1):
                start = offsets[at[0]]
                block = file["samples"][start : (offsets[at] + stored[at]).max()]
                places = _spread(offsets[at] - start, stored[at], counts[at])
                yield at, block[places].astype(float, copy=False)


def read_samples(paths: Sequence[Path], rows: pd.DataFrame, counts: Counts) -> Samples:
    """All of `batches`, in the order of the rows."""
    samples, starts = np.empty(counts.sum()), counts.cumsum() - counts
    for at, values in batches(paths, rows, counts):
        samples[_spread(starts[at], counts[at], counts[at])] = values
    return samples


def _spread(starts: Counts, lengths: Counts, counts: Counts) -> Counts:
    """`counts[i]` evenly spaced places in each stretch i."""
    within = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    if (counts != lengths).any():
        within = within * np.repeat(lengths, counts) // np.repeat(counts, counts)
    return np.asarray(within + np.repeat(starts, counts))
