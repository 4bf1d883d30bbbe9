"""The table that the report's sections read: one line per case and device model."""

import numpy as np
import pandas as pd

from ..reader import Results
from ..schema import EXTRA, REGIME, TASK, VARIANT, group_numbers
from ..wording import regime_text

OP_ORDER = ["matmul", "matmul_bias_relu", "conv2d", "fft", "layer_norm"]
DTYPE_ORDER = ["f64", "f32", "tf32", "f16", "bf16", "fp8", "int8"]
DOUBTS = {
    "throttled": "the device lowered its clock, for power or heat",
    "unconverged": "the median is less precise than was asked for",
    "shared": "other ranks were measuring on the same device",
}
# What the sections read of a row, beside its parameters.
KEPT = [
    *("source", "machine", "regime", "backend", "sweep", "name", "op", "dtype", "problem"),
    *("median_s", "flop_count", "byte_count", "busbw_gbytes_s", "power_w", *TASK, *VARIANT),
]


def annotate(results: Results) -> pd.DataFrame:
    """The rows, with `machine` (a model, and its file if several), `regime` and DOUBTS."""
    rows = results.rows
    model = rows["model"].str.replace(r"\((R|TM)\)", "", regex=True)
    machine = model.where(model != "", "no " + rows["backend"] + " device")
    if len(results.paths) > 1:
        machine = rows["label"] + ": " + machine
    regime = group_numbers(rows, REGIME)
    texts = [regime_text(row) for row in rows[REGIME].drop_duplicates().to_dict("records")]
    ok = rows["status"] == "ok"
    return rows.assign(
        machine=machine,
        regime=regime.map(dict(enumerate(texts))).astype(str),
        throttled=ok & (rows["throttled"] == 1),
        unconverged=ok & ~rows["converged"],
        shared=ok & rows["shared"],
    )


def summarise(rows: pd.DataFrame) -> pd.DataFrame:
    """Folds the ok repeats and devices of each case into their median.

    `low_s` and `high_s` span their 95% intervals, and `row` is the row nearest the median.
    `work` is what one call does, in `unit` (empty where an op has no rate), and `rate` is that
    a second. Lines come GPUs first, then by op, type and work.
    """
    kept = [*KEPT, *(name for name in rows.columns if name.startswith(EXTRA))]
    ok = rows.loc[rows["status"] == "ok", [*kept, *DOUBTS, "ci_low_s", "ci_high_s"]]
    line = group_numbers(ok, ["machine", "backend", *TASK, *VARIANT])
    time_s = ok["median_s"].groupby(line).median()
    nearest = (ok["median_s"] - line.map(time_s)).abs().groupby(line).idxmin()
    cases = ok.loc[nearest, kept].assign(row=nearest.to_numpy()).set_axis(time_s.index)
    cases = cases.assign(
        time_s=time_s,
        low_s=ok["ci_low_s"].fillna(ok["median_s"]).groupby(line).min(),
        high_s=ok["ci_high_s"].fillna(ok["median_s"]).groupby(line).max(),
        first_row=ok.index.to_series().groupby(line).min(),
        **{doubt: ok[doubt].groupby(line).any() for doubt in DOUBTS},
        variant=_variant_texts(cases),
        dtype_rank=_ranks(cases["dtype"], DTYPE_ORDER),
        **_work(cases),
    )
    # One problem belongs to one entry, whatever another file calls it.
    cases["sweep"] = cases.groupby(TASK)["sweep"].transform("first")
    cases["rate"] = cases["work"] / cases["time_s"]
    order = cases.assign(
        backend=cases["backend"] == "cpu",
        op=_ranks(cases["op"], OP_ORDER),
    ).sort_values(["op", "backend", "source", "machine", "dtype_rank", "work", "first_row"])
    return cases.loc[order.index]


def parameters(cases: pd.DataFrame) -> list[str]:
    """The columns that tell `cases` apart as problems. Only a parameter is named in `problem`."""
    words = " ".join(cases["problem"].unique()).split()
    names = dict.fromkeys(EXTRA + word.partition("=")[0] for word in words)
    return [name for name in names if name in cases and cases[name].nunique() > 1]


def machines(cases: pd.DataFrame) -> list[str]:
    """GPUs first, each kind in the order of the files."""
    distinct = cases.drop_duplicates("machine")
    order = distinct.assign(on_cpu=distinct["backend"] == "cpu").sort_values(
        ["on_cpu", "first_row"]
    )
    return list(order["machine"])


def prefer(cases: pd.DataFrame, preferred: "pd.Series[bool]", per: list[str]) -> pd.DataFrame:
    """Of each group, the preferred lines if it has any, and otherwise all."""
    return cases[preferred | ~preferred.groupby([cases[name] for name in per]).transform("any")]


def _ranks(column: "pd.Series[str]", first: list[str]) -> "pd.Series[int]":
    names = [*first, *sorted(set(column.unique()) - set(first))]
    return column.map({name: rank for rank, name in enumerate(names)})


def _work(cases: pd.DataFrame) -> dict[str, pd.Series]:
    on_bus = cases["busbw_gbytes_s"] > 0
    counts_flops = (cases["flop_count"] > 0) & ~on_bus
    work = cases["flop_count"].where(counts_flops, cases["byte_count"]).astype(float)
    work = work.mask(on_bus, cases["busbw_gbytes_s"] * 1e9 * cases["median_s"])
    unit = np.select(
        [counts_flops & (cases["dtype"] == "int8"), counts_flops, work > 0], ["OP", "FLOP", "B"], ""
    )
    return {"work": work.where(work > 0), "unit": pd.Series(unit, index=cases.index, dtype=str)}


def _variant_texts(cases: pd.DataFrame) -> "pd.Series[str]":
    varies = cases.groupby(["machine", "op"])["threads"].transform("nunique") > 1
    threads = (" threads=" + cases["threads"].astype(str)).where(varies, "")
    members = (" among " + cases["member_count"].astype(str)).where(cases["member_count"] > 0, "")
    text = cases["impl"] + threads + members + " " + cases["options"] + " " + cases["env"]
    return text.str.replace(r" +", " ", regex=True).str.strip()
