"""The table that the report's sections read: one line per case and device model."""

import pandas as pd

from ...results.caveats import quality_flags
from ...results.reader import Results
from ...results.schema import EXTRA, group_numbers, plain
from ...results.wording import regime_text, value_text, work_of

OP_ORDER = ["matmul", "matmul_bias_relu", "conv2d", "fft", "layer_norm"]
DTYPE_ORDER = ["f64", "f32", "tf32", "f16", "bf16", "fp8", "int8"]
FLAGS = {
    "throttled": "the device lowered its clock, other than at its power cap under sustained load",
    "unconverged": "the time is less precise than was asked for",
    "shared": "other ranks or programs were using the device",
}
# What the sections read of a row, beside its parameters.
KEPT = [
    *("source", "machine", "regime", "backend", "sweep", "name", "op", "dtype", "problem"),
    *("time_s", "flop_count", "byte_count", "busbw_gbytes_s", "power_w", "task", "host_regime"),
    *("member_count", "timer", "residency", "cache", "impl", "threads", "tuning"),
]


def annotate(results: Results) -> pd.DataFrame:
    """The rows, with `machine` (a model, and its file if several), `regime` and FLAGS.

    `task` numbers problems in a regime, and `line` each machine's ways to do one. `host_regime`
    leaves out what means nothing on a CPU. `tuning` spells a variant, but for `impl` and `threads`.
    """
    rows, roles = results.rows, results.roles
    model = rows["model"].str.replace(r"\((R|TM)\)", "", regex=True)
    machine = model.where(model != "", "no " + rows["backend"] + " device")
    if len(results.paths) > 1:
        machine = rows["label"] + ": " + machine
    regime, task = group_numbers(rows, roles.regime), group_numbers(rows, roles.task)
    texts = [
        regime_text(row, roles)
        for row in rows.loc[~regime.duplicated(), roles.regime].to_dict("records")
    ]
    tuning = rows["options"] + " " + rows["env"]
    for name in roles.variant[len(("impl", "threads", "options", "env")) :]:
        word = f" {plain(name)}=" + rows[name].map(value_text)
        tuning += word.where(rows[name] != roles.default[name], "")
    keys = rows[["backend", *roles.variant]].assign(machine=machine, task=task)
    on_host = [name for name in roles.regime if name not in ("timer", "residency", "pinned")]
    return rows.assign(
        task=task,
        line=group_numbers(keys, list(keys.columns)),
        host_regime=group_numbers(rows, on_host),
        tuning=tuning.str.strip(),
        machine=machine,
        regime=regime.map(dict(enumerate(texts))).astype(str),
        **quality_flags(rows),
    )


def summarise(rows: pd.DataFrame) -> pd.DataFrame:
    """Folds the ok repeats and devices of each case into their median.

    `low_s` and `high_s` span their 95% intervals, and `row` is the row nearest the median.
    `work` is what one call does, in `unit` (empty where an op has no rate), and `rate` is that
    a second. Lines come GPUs first, then by op, type and work.
    """
    kept = [*KEPT, *(name for name in rows.columns if name.startswith(EXTRA))]
    ok = rows.loc[rows["status"] == "ok", [*kept, *FLAGS, "ci_low_s", "ci_high_s"]]
    line = rows.loc[ok.index, "line"]
    time_s = ok["time_s"].groupby(line).median()
    nearest = (ok["time_s"] - line.map(time_s)).abs().groupby(line).idxmin()
    cases = ok.loc[nearest, kept].assign(row=nearest.to_numpy()).set_axis(time_s.index)
    cases = cases.assign(
        time_s=time_s,
        low_s=ok["ci_low_s"].fillna(ok["time_s"]).groupby(line).min(),
        high_s=ok["ci_high_s"].fillna(ok["time_s"]).groupby(line).max(),
        first_row=ok.index.to_series().groupby(line).min(),
        **{flag: ok[flag].groupby(line).any() for flag in FLAGS},
        variant=_variant_texts(cases),
        dtype_rank=_ranks(cases["dtype"], DTYPE_ORDER),
    ).join(work_of(cases))
    # One problem belongs to one entry, whatever another file calls it.
    cases["sweep"] = cases.groupby("task")["sweep"].transform("first")
    cases["rate"] = cases["work"] / cases["time_s"]
    order = cases.assign(
        backend=cases["backend"] == "cpu",
        op=_ranks(cases["op"], OP_ORDER),
    ).sort_values(["op", "backend", "source", "machine", "dtype_rank", "work", "first_row"])
    return pd.DataFrame(cases.loc[order.index])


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


def _variant_texts(cases: pd.DataFrame) -> "pd.Series[str]":
    varies = cases.groupby(["machine", "op"])["threads"].transform("nunique") > 1
    threads = (" threads=" + cases["threads"].astype(str)).where(varies, "")
    members = (" among " + cases["member_count"].astype(str)).where(cases["member_count"] > 0, "")
    text = cases["impl"] + threads + members + " " + cases["tuning"]
    return text.str.replace(r" +", " ", regex=True).str.strip()
