"""Every row and its raw samples, packed for assets/table.js."""

import base64
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ...results.reader import Results
from ...results.samples import read_samples
from .cases import FLAGS

MAX_SAMPLES = 2_000_000  # in one page; past this, the longest rows are thinned evenly


def pack_table(results: Results, rows: pd.DataFrame) -> dict[str, Any]:
    status = rows["status"]
    for flag in FLAGS:
        status = status.where(~rows[flag], status + f", {flag}")
    threads = (" threads=" + rows["threads"].astype(str)).where(rows["threads"] > 0, "")
    texts = {
        "machine": rows["machine"],
        "place": rows["members"].where(rows["members"] != "", rows["device_name"]),
        "variant": (rows["impl"] + threads + " " + rows["tuning"]).str.strip(),
        "status": status,
        **{name: rows[name] for name in ("op", "dtype", "problem", "name", "sweep", "regime")},
        **{name: rows[name] for name in ("message", "library", "algorithm")},
    }
    numbers = (
        *("time_s", "ci_low_s", "ci_high_s", "gflops", "gbytes_s", "busbw_gbytes_s", "repeat"),
        *("rel_error", "tolerance", "power_w", "sample_count", "calls_per_sample"),
    )
    counts = _thinned(rows["sample_count"].to_numpy())
    return {
        "count": len(rows),
        "texts": {name: _coded(column) for name, column in texts.items()},
        "numbers": {name: _packed(rows[name], "<f4") for name in numbers},
        "sampleEnds": _packed(np.cumsum(counts), "<u4"),
        "samples": _packed(read_samples(results.paths, rows, counts), "<f4"),
    }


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
