"""The rows and their raw samples, packed for assets/table.js."""

import base64
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ...results.reader import Results
from ...results.samples import read_samples
from ...results.schema import group_numbers
from .cases import FLAGS

MAX_ROWS = 100_000  # past this, the repeats of a case on a device are folded
MAX_FOLDED_ROWS = 60_000
MAX_SAMPLES = 2_000_000  # in one page; past this, the longest rows are thinned evenly


def pack_table(results: Results, rows: pd.DataFrame, charted: pd.Series) -> dict[str, Any]:
    """`charted` are the rows that the page's figures and points lead to."""
    rows = rows.loc[_folded(rows).union(pd.Index(charted))] if len(rows) > MAX_ROWS else rows
    status = rows["status"]
    for flag in FLAGS:
        status = status.where(~rows[flag], status + f", {flag}")
    threads = (" threads=" + rows["threads"].astype(str)).where(rows["threads"] > 0, "")
    texts = {
        "machine": rows["machine"],
        "where": rows["members"].where(rows["members"] != "", rows["device_name"]),
        "variant": (rows["impl"] + threads + " " + rows["tuning"]).str.strip(),
        "status": status,
        **{name: rows[name] for name in ("op", "dtype", "problem", "name", "sweep", "regime")},
        **{name: rows[name] for name in ("message", "library", "algorithm")},
    }
    numbers = (
        *("time_s", "ci_low_s", "ci_high_s", "gflops", "gbytes_s", "busbw_gbytes_s", "repeat"),
        *("rel_error", "tolerance", "power_w", "roofline_share"),
        *("sample_count", "calls_per_sample"),
    )
    counts = _thinned(rows["sample_count"].to_numpy())
    return {
        "count": len(rows),
        "ids": _packed(rows.index, "<u4"),
        "texts": {name: _coded(column) for name, column in texts.items()},
        "numbers": {name: _packed(rows[name], "<f4") for name in numbers},
        "sampleEnds": _packed(np.cumsum(counts), "<u4"),
        "samples": _packed(read_samples(results.paths, rows, counts), "<f4"),
    }


def _folded(rows: pd.DataFrame) -> pd.Index:
    """The slowest and the middle row of each case, place and outcome. If those are too many,
    the ones that are not ok go first, and then the slowest."""
    group = group_numbers(rows, ["line", "source", "device", "members", "status", *FLAGS])
    lag = rows["time_s"] / rows.groupby("line")["time_s"].transform("median")
    group = group[lag.sort_values(ascending=False, na_position="first").index]
    rank, size = group.groupby(group).cumcount(), group.groupby(group).transform("size")
    return group.index[(rank == 0) | (rank == size // 2)][:MAX_FOLDED_ROWS].sort_values()


def _thinned(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    most = int(counts.max(initial=0))
    while most > 1 and np.minimum(counts, most).sum() > MAX_SAMPLES:
        most = most * 9 // 10
    return counts.clip(max=most)


def _coded(column: "pd.Series[str]") -> dict[str, Any]:
    codes, words = pd.factorize(column)
    return {"codes": _packed(codes, "<u4"), "words": list(words)}


def _packed(values: ArrayLike, dtype: str) -> str:
    return base64.b64encode(np.asarray(values).astype(dtype).tobytes()).decode()
