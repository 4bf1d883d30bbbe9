"""What is wrong with a device whatever its speed. `rows` are those of `fleet_rows`."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy import special

from ...results.caveats import abnormal
from ...results.errors import listing
from ...results.reader import Results
from ...results.schema import group_numbers
from ...results.sensors import COUNTERS, Sensors
from ...results.wording import count
from ...stats.estimators import MEDIAN_TO_MEAN_ERROR, robust_scale
from ...stats.lags import FALSE_ALARM, NOISE_FLOOR
from .findings import Finding, about_device, about_row, devices_of

MIN_REPEATS_FOR_SAG = 6


def ailments(
    results: Results,
    rows: pd.DataFrame,
    sensors: Sensors | None,
    threshold: float,
    allowed: Mapping[str, float],
) -> Iterator[Finding]:
    """`allowed` says how far each error counter may rise."""
    devices = devices_of(results, rows)
    alone = rows[(rows["member_count"] < 0) & (rows["status"] == "ok")]
    yield from _failures(rows)
    yield from _dissenters(alone[(alone["digest"] != "") | (alone["verify"] == "every")])
    yield from _errors(devices, sensors, allowed) if sensors else []
    yield from _throttled(devices, alone, sensors)
    yield from _sags(alone, threshold)
    yield from _odd_firmware(devices)


def _failures(rows: pd.DataFrame) -> Iterator[Finding]:
    """Units that miscalculated, or could not do what another of their model did."""
    ok, fleet = rows["status"] == "ok", group_numbers(rows, ["case", "model"])
    succeeded = fleet.map(rows.loc[ok, "unit"].groupby(fleet).nunique()).fillna(0)
    by_others = succeeded > ok.groupby([fleet, rows["unit"]]).transform("any")
    corrupt = rows["mismatches"] > 0
    bad = rows[corrupt | (rows["status"] == "wrong") | (~ok & by_others)]
    # What a retired device never ran says no more than the failure that retired it.
    untried = bad["message"].str.startswith("not measured:")
    bad = bad[~(untried & bad["unit"].isin(bad.loc[~untried, "unit"].unique()))]
    for (_, status), own in bad.groupby(["unit", bad["status"].mask(corrupt, "")]):
        cases, first = list(own["text"].unique()), own.iloc[0]
        how = status or count(own["mismatches"].sum(), "corrupt output")
        what = f"{how} in {count(len(cases), 'case')}: {listing(own['title'].unique(), 1)}"
        what += f" ({first['message']})" if first["message"] else ""
        yield about_row("failed" if status else "mismatch", first, what, cases)


def _dissenters(rows: pd.DataFrame) -> Iterator[Finding]:
    """Like devices that run one algorithm on the same inputs give the same bits, so they vote.

    An empty digest is the vote of a device whose output varied from call to call.
    """
    poll = group_numbers(rows, ["case", "model", "library", "algorithm"])
    votes = rows.assign(poll=poll).drop_duplicates(["poll", "unit", "digest"])
    split = votes[votes.groupby("poll")["digest"].transform("nunique") > 1]
    losers = []
    for _, own in split.groupby("poll"):
        tally, voters = own["digest"].value_counts(), own["unit"].nunique()
        wavering = own.loc[own.duplicated("unit"), "unit"].nunique()
        # Where many disagree with themselves or with all others, it is the kernel that varies.
        varies = wavering > max(voters / 4, 1) or len(tally) > max(voters / 2, 2)
        if voters > 1 and not varies and tally.get("", 0) < tally.drop("", errors="ignore").max():
            decided = tally.iloc[0] > tally.iloc[1]
            out = own[own["digest"] != tally.index[0]] if decided else own
            losers.append(out.assign(peers=tally.iloc[0] * decided))
    for _, own in pd.concat(losers).groupby("unit") if losers else []:
        cases, first = list(own["text"].unique()), own.sort_values("peers").iloc[-1]
        peers = (
            f"that of {count(first['peers'], 'peer')}"
            if first["peers"]
            else "a peer's, with no majority,"
        )
        what = f"its output differs from {peers} in {count(len(cases), 'case')}: {first['title']}"
        yield about_row("digest", first, what, cases)


def _errors(
    devices: pd.DataFrame, sensors: Sensors, allowed: Mapping[str, float]
) -> Iterator[Finding]:
    rises = devices.merge(sensors.rises)
    rises[COUNTERS] = rises.groupby(["host", "uuid"])[COUNTERS].transform("sum")
    for device in rises.drop_duplicates(["host", "uuid"]).to_dict("records"):
        risen = [f"{n} rose by {device[n]:,.0f}" for n in COUNTERS if device[n] > allowed.get(n, 0)]
        if risen:
            yield about_device("errors", device, ", ".join(risen))


def _throttled(
    devices: pd.DataFrame, rows: pd.DataFrame, sensors: Sensors | None
) -> Iterator[Finding]:
    seen = rows[["source", "device"]].assign(throttle=abnormal(rows["throttle"]), row=1)
    seen = pd.concat([seen[seen["throttle"] != ""], *([sensors.throttles] if sensors else [])])
    for _, own in devices.merge(seen).groupby(["host", "uuid"]):
        reasons = listing(sorted(set(" ".join(own["throttle"].unique()).split())))
        totals = own.reindex(columns=["row", "readings"]).sum().astype(int)
        when = [count(n, noun) for n, noun in zip(totals, ("row", "reading"), strict=True) if n]
        what = f"slowed its clock ({reasons}) in {' and '.join(when)}"
        yield about_device("throttled", own.iloc[0].to_dict(), what)


def _sags(rows: pd.DataFrame, threshold: float) -> Iterator[Finding]:
    """Devices whose last quarter of repeats is slower than their first."""
    series = group_numbers(rows, ["unit", "case"])
    long = series.map(series.value_counts()) >= MIN_REPEATS_FOR_SAG
    rows = rows[long].assign(series=series).sort_values(["series", "started", "repeat"])
    if rows.empty:
        return
    logs = pd.Series(np.log(rows["time_s"]), rows.index)
    by_series = logs.groupby(rows["series"])
    place, size = by_series.cumcount(), by_series.transform("size")
    quarter = (size // 4).clip(lower=2)
    early = logs[place < quarter].groupby(rows["series"]).quantile(0.5, "higher")
    late = logs[place >= size - quarter].groupby(rows["series"]).quantile(0.5, "lower")
    steps = (by_series.diff() / np.sqrt(2)).groupby([rows["case"], rows["model"]])
    noise = steps.transform(robust_scale, NOISE_FLOOR) * MEDIAN_TO_MEAN_ERROR * np.sqrt(2 / quarter)
    firsts = rows[place == 0].assign(noise=noise, sag=rows["series"].map(late - early))
    beyond_noise = firsts["sag"] > -special.ndtri(FALSE_ALARM / len(firsts)) * firsts["noise"]
    sagging = firsts[beyond_noise & (firsts["sag"] > np.log1p(threshold))]
    for _, own in sagging.sort_values("sag", ascending=False).groupby("unit"):
        worst = own.iloc[0]
        what = f"slower at the end than at the start in {count(len(own), 'case')}: {worst['title']}"
        yield about_row("sag", worst, what, list(own["text"]), float(np.expm1(worst["sag"])))


def _odd_firmware(devices: pd.DataFrame) -> Iterator[Finding]:
    for column, noun in ("firmware", "firmware"), ("ecc", "ECC"):
        known = devices[devices[column] != ""].drop_duplicates(["host", "uuid", column])
        for _, own in known.groupby("model"):
            tally = own[column].value_counts()
            if len(tally) > 1 and tally.iloc[0] > tally.iloc[1]:
                for device in own[own[column] != tally.index[0]].to_dict("records"):
                    what = f"{noun} {device[column]}, where {tally.iloc[0]:,} have {tally.index[0]}"
                    yield about_device("firmware", device, what)
