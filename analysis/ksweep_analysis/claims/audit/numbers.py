"""Figures that disagree with the raw samples, the counts, the wall time or the ids."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...results.reader import Results
from ...results.samples import Counts, Samples, batches
from ...results.schema import OWN, group_numbers, parameters_of, plain, public_names
from ...results.wording import value_text
from ...stats.estimators import sized_by_device
from ..verdict import Claim
from .checklist import refuted, some_cases

EXACT = 1e-6  # what rounding explains
WALL_SLACK, WALL_SLACK_S = 1.05, 0.02
POWER_SLACK = 1.15  # a card overshoots its limit for moments
# A GPU's sustained matmul fills this much of max_time, but for a gap between samples.
LEAST_BUSY, GAP_S, MAX_SAMPLES = 0.85, 0.5e-3, 100_000
SUMMARIES = ["median_s", "mean_s", "min_s", "max_s", "stddev_s"]

Checks = Iterator[tuple[str, "pd.Series[bool]"]]


def false_numbers(results: Results, samples: bool) -> Iterator[Claim]:
    rows = results.rows
    ok = rows["status"] == "ok"
    checks = [_arithmetic(rows), _clocks(rows), _places(results), _identities(results)]
    checks += [_against_samples(results, ok)] if samples else []
    for what, bad in (check for group in checks for check in group):
        for label, own in results.per_file(rows[bad & ok]) if (bad & ok).any() else []:
            yield refuted("numbers", label, f"{what} in {some_cases(own, results.roles, 'row')}")


def _differs(stated: pd.Series, true: Any, scale: Any = None) -> "pd.Series[bool]":
    """A figure that is not stated claims nothing."""
    scale = stated.abs() if scale is None else scale
    return pd.Series(stated.notna() & ~((stated - true).abs() <= EXACT * scale), dtype=bool)


def _arithmetic(rows: pd.DataFrame) -> Checks:
    time_s, median_s = rows["time_s"], rows["median_s"]
    as_mean = (rows["load"] == "sustained") & ~_differs(time_s, rows["mean_s"])
    yield "time_s is not the samples' statistic", _differs(time_s, median_s) & ~as_mean
    outside = (rows["ci_low_s"] > time_s * (1 + EXACT)) | (rows["ci_high_s"] < time_s * (1 - EXACT))
    outside |= (rows["min_s"] > time_s * (1 + EXACT)) | (rows["max_s"] < time_s * (1 - EXACT))
    yield "the time lies outside its own interval or range", outside
    for rate, work in ("gflops", "flop_count"), ("gbytes_s", "byte_count"):
        counted = rows[work] >= 0
        yield (
            f"{rate} is not {work} over time",
            counted & _differs(rows[rate], rows[work] / time_s / 1e9),
        )
    yield (
        "energy_j is not power times time",
        (rows["power_w"] > 0) & _differs(rows["energy_j"], rows["power_w"] * time_s),
    )
    wrong = (rows["rel_error"] > rows["tolerance"]) | (rows["mismatches"] > 0)
    yield "the status is ok though the check failed", wrong
    asked = (rows["samples"] > 0) & (rows["load"] == "burst")
    miscounted = (rows["sample_count"] < 1) | (asked & (rows["sample_count"] != rows["samples"]))
    yield "raw samples are missing or too many", miscounted | (rows["calls_per_sample"] < 1)


def _clocks(rows: pd.DataFrame) -> Checks:
    busy_s = rows["mean_s"] * rows["sample_count"] * rows["calls_per_sample"]
    yield "the samples outlast the wall time", busy_s > rows["wall_s"] * WALL_SLACK + WALL_SLACK_S
    loaded = (rows["backend"] == "cuda") & (rows["op"] == "matmul") & (rows["timer"] == "device")
    loaded &= (rows["load"] == "sustained") & (rows["samples"] < 0) & (rows["verify"] != "every")
    loaded &= rows["sample_count"] < MAX_SAMPLES
    short = busy_s + rows["sample_count"] * GAP_S < LEAST_BUSY * rows["max_time_s"]
    yield "the samples are too short to fill max_time", loaded & short
    clocks = rows[["source", "started", "setup_s", "wall_s", "mean_s"]]
    places = rows[["source", "sample_offset"]].where(rows["sample_count"] > 0)
    copied = [table.duplicated() & table.notna().all(axis="columns") for table in (clocks, places)]
    yield "a measurement is a copy of another", copied[0] | copied[1]


def _places(results: Results) -> Checks:
    rows, same = results.rows, ["host", "model", "uuid"]
    listed = results.with_setup(rows[["source", "device"]], [*same, "power_limit_w"])
    other = (listed[same] != rows[same]).any(axis="columns")
    yield "the device is not the one that /devices lists", other
    over = rows["power_w"] > POWER_SLACK * listed["power_limit_w"]
    yield "the power is over the stated power limit", over


def _identities(results: Results) -> Checks:
    """An id is a hash of the case, so a row that was given other settings shows."""
    rows, roles = results.rows, results.roles
    task = group_numbers(rows, ["source", "problem_id", "member_count"])
    work = rows[["flop_count", "byte_count"]].where(
        (rows["status"] == "ok") & ~sized_by_device(rows)
    )
    yield "one problem has different work", (work > work.groupby(task).transform("min")).any(axis=1)
    settings = [*roles.having("variant"), *roles.regime, *roles.having("effort"), "repeat"]
    columns = ["case_id", "problem_id", "op", "dtype", "problem", *settings]
    case = group_numbers(rows, columns)
    cases = rows.loc[~case.duplicated(), columns].to_dict("records")
    # The id's text is not known here for a name that a plugin has taken.
    clash = any(name.startswith(OWN) for name in public_names(rows))
    defaults = {**roles.default, "dtype": "f32", "repeat": 0}
    false = [not clash and not _has_its_ids(one, settings, defaults) for one in cases]
    yield "the ids are not those of the case as stated", case.map(dict(enumerate(false))).eq(True)


def _has_its_ids(case: dict[Any, Any], settings: list[str], defaults: dict[str, Any]) -> bool:
    def lines(names: list[str]) -> dict[str, str]:
        return {plain(n): value_text(case[n]) for n in names if case[n] != defaults.get(n)}

    def hashed(values: dict[str, str]) -> str:
        text = "".join(f"{name}={value}\n" for name, value in sorted(values.items()))
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    if not case["case_id"]:
        return True
    problem = lines(["op", "dtype"]) | parameters_of(case["problem"])
    # A row holds the threads that it was given, and its id those that were asked for.
    unthreaded = [name for name in settings if name != "threads"]
    ids = [hashed(problem | lines(names)) for names in (settings, unthreaded)]
    # An id leaves out the options that are at their default, which only the library knows.
    return case["problem_id"] == hashed(problem) and (
        case["case_id"] in ids or case["options"] != ""
    )


def _against_samples(results: Results, ok: "pd.Series[bool]") -> Checks:
    rows = results.rows
    counts = rows["sample_count"].to_numpy() * ok.to_numpy()
    true = np.full((len(rows), len(SUMMARIES)), np.nan)
    for at, samples in batches(results.paths, rows, counts):
        true[at] = _summaries(samples, counts[at])
    sound = (true[:, SUMMARIES.index("min_s")] >= 0) & np.isfinite(
        true[:, SUMMARIES.index("max_s")]
    )
    yield "a raw sample is lost, or is no time", pd.Series(~sound & (counts > 0), rows.index)
    false = [
        _differs(rows[name], column, rows["median_s"]) & ((counts > 1) | (name != "stddev_s"))
        for name, column in zip(SUMMARIES, true.T, strict=True)
    ]
    yield (
        "the summaries disagree with the raw samples",
        pd.concat(false, axis=1).any(axis=1) & sound,
    )


def _summaries(samples: Samples, counts: Counts) -> Samples:
    """The SUMMARIES of rows whose samples lie end to end."""
    ends = counts.cumsum()
    starts = ends - counts
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        samples[start:end].sort()
    with np.errstate(all="ignore"):
        median = (samples[starts + (counts - 1) // 2] + samples[starts + counts // 2]) / 2
        mean = np.add.reduceat(samples, starts) / counts
        squares = np.add.reduceat((samples - np.repeat(mean, counts)) ** 2, starts)
        stddev = np.sqrt(squares / (counts - 1))
    return np.column_stack([median, mean, samples[starts], samples[ends - 1], stddev])
