"""What a device says of itself: its error counters, and why it lowered its clock."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd

from ...results.counters import COUNTERS, LINK_COUNTERS, THROTTLES, pcie_of
from ...results.errors import listing
from ...results.wording import count
from ...stats.persistence import backlog
from ..verdict import State
from .checklist import Checklist
from .evidence import Evidence
from .states import KINDS
from .steadiness import recurring

# The figures are those of NVIDIA's DCGM, where it has one.
NEVER = ["ecc_uncorrected", "remapped_rows", "lifetime_uncorrected", *LINK_COUNTERS[1:]]
MAX_REMAPPED_ROWS = 15  # in a card's life, after the soft limit on retired pages
MAX_LIFETIME_CORRECTED = 1000
BURST, PER_MINUTE = 10, 10 / 60  # of corrected errors: ten at once, and ten an hour
NVLINK_PER_MINUTE = 100 * 60
REPLAYS_PER_LANE = [0.15, 0.3, 0.48, 0.96, 1.92, 3.84]  # a minute, by PCIe generation
REPLAYS_PER_MINUTE = 8  # on a link of unknown speed
SLOWDOWN_BURST, SLOWDOWN_PER_MINUTE = 3, 0.1  # readings; a change of clock can look like one
OPTIONAL = ["remapped_rows", "nvlink_errors"]  # not every card has them
REPORTS = dict.fromkeys(COUNTERS, "errors") | KINDS  # the kind of claim that each is evidence for

Faults = Iterator[tuple[str, str, bool]]  # the unit, what it has, and whether that only warns


def check_errors(
    checklist: Checklist, evidence: Evidence, allowed: Mapping[str, int], bound: Collection[str]
) -> None:
    """A contract says how far the `allowed` counters of the `bound` devices may rise."""
    _require_readings(checklist, evidence, allowed, bound)
    minutes, links = evidence.minutes, evidence.devices.groupby("unit")["link"].first()
    limits = _limits(allowed)
    found = [*_totals(minutes, limits), *_rates(minutes, links, limits), *_history(minutes)]
    faults = pd.DataFrame(found, columns=["unit", "what", "advisory"])
    for (unit, advisory), texts in faults.groupby(["unit", "advisory"])["what"]:
        what = ", ".join(texts)
        checklist.record("errors", str(unit), State.REFUTED, what, advisory=bool(advisory))


def _require_readings(
    checklist: Checklist, evidence: Evidence, allowed: Collection[str], bound: Collection[str]
) -> None:
    """Of the counters that a device's peers have, and of those that a contract limits."""
    devices, minutes = evidence.devices.drop_duplicates("unit").set_index("unit"), evidence.minutes
    read = minutes.groupby("unit")[[*REPORTS]].count().reindex(devices.index, fill_value=0) > 0
    asked = read.groupby(devices["model"]).transform("any")
    for name in allowed:
        may_lack = read.any(axis="columns") & (name in OPTIONAL)
        asked[name] |= devices.index.isin(list(bound)) & ~may_lack
    silent = _fell_silent(evidence).reindex(devices.index, fill_value=False)
    lacking = (asked & ~read) | silent.assign(pcie_generation=False)  # it needs a load
    for kind in dict.fromkeys(REPORTS.values()):
        own = [name for name in REPORTS if REPORTS[name] == kind]
        checklist.show(kind, devices.index[asked[own].any(axis="columns")])
    for unit, flags in lacking[lacking.any(axis="columns")].iterrows():
        names = [name for name in REPORTS if flags[name]]
        how = "not read in every launch" if any(read.loc[str(unit)][names]) else "never read"
        checklist.record(REPORTS[names[0]], str(unit), State.NOT_SHOWN, f"{_all(names)} {how}")
    for model, reported in asked.groupby(devices["model"]).any().iterrows():
        if unread := [name for name in REPORTS if not reported[name] and name != "nvlink_errors"]:
            what = _all(unread) if reported.any() else "the error counters"
            checklist.not_covered.append(f"{what} of {model}, of which there is no reading")


def _all(names: list[str]) -> str:
    return listing(names, len(names))


def _fell_silent(evidence: Evidence) -> pd.DataFrame:
    """Per device, the counters that only its peers had in a launch in which it worked."""
    rows = evidence.rows
    worked = rows.loc[(rows["status"] == "ok") & (rows["member_count"] < 0)]
    worked = worked[["unit", "launch", "model"]].drop_duplicates()
    counts = evidence.minutes.groupby(["unit", "launch"])[[*REPORTS]].count().reset_index()
    worked = worked.merge(counts, how="left")
    read = worked[[*REPORTS]] > 0
    by_peers = read.groupby([worked["launch"], worked["model"]]).transform("any")
    return (by_peers & ~read).groupby(worked["unit"]).any()


def _limits(allowed: Mapping[str, int]) -> dict[str, float]:
    """How far counters may rise. A contract's limit on a sum replaces those on its parts."""
    limits: dict[str, float] = dict.fromkeys(NEVER, 0)
    limits["lifetime_uncorrected"] = allowed.get("ecc_uncorrected", 0)
    if "nvlink_errors" in allowed:
        limits |= dict.fromkeys(LINK_COUNTERS, np.inf)
    return limits | {name: limit for name, limit in allowed.items() if name in COUNTERS}


def _totals(minutes: pd.DataFrame, limits: Mapping[str, float]) -> Faults:
    for name, limit in limits.items():
        sums = minutes.groupby("unit")[[f"rise_{name}", f"before_{name}"]].sum()
        for unit, rise, before in sums[sums.sum(axis="columns") > limit].itertuples():
            parts = [f"rose by {rise:,.0f}"] * bool(rise)
            parts += [f"had {before:,.0f} new ones as a launch began"] * bool(before)
            yield unit, f"{name} {' and '.join(parts)}", False


def _rates(minutes: pd.DataFrame, links: "pd.Series[str]", limits: Collection[str]) -> Faults:
    units = minutes["unit"]
    elapsed = minutes.groupby(["unit", "launch"])["minute"].diff().fillna(1)
    replays = units.map(_normal_replays(links))
    told_apart = minutes[LINK_COUNTERS].notna().any(axis="columns")
    minutes = minutes.assign(rise_nvlink_errors=minutes["rise_nvlink_errors"].mask(told_apart))
    on_links = (0, NVLINK_PER_MINUTE, False), (BURST, PER_MINUTE, True)
    for name, burst, per_minute, advisory in (
        ("ecc_corrected", BURST, PER_MINUTE, False),
        *((name, *rule) for name in ("link_crc_errors", "nvlink_errors") for rule in on_links),
        ("pcie_replays", 0, replays, True),
    ):
        rises = minutes[f"rise_{name}"].fillna(0)
        if name not in limits and rises.any():
            over = backlog(rises, per_minute * elapsed, units) > burst
            sums = rises[units.isin(units[over].unique())].groupby(units).agg(["sum", "max"])
            for unit, total, most in sums.itertuples():
                what = f"{name} rose by {total:,.0f}, up to {most:,.0f} a minute"
                yield unit, what, bool(advisory)


def _normal_replays(links: "pd.Series[str]") -> "pd.Series[float]":
    bus = pcie_of(links)
    per_lane = bus["pcie_generation"].clip(upper=6).map(dict(enumerate(REPLAYS_PER_LANE, 1)))
    return (per_lane * bus["pcie_lanes"]).map(np.ceil).fillna(REPLAYS_PER_MINUTE)


def _history(minutes: pd.DataFrame) -> Faults:
    """What a card has gathered in its life, which a reset does not clear."""
    for name, noun, warns_over, fails_over in (
        ("remapped_rows", "remapped row", 0, MAX_REMAPPED_ROWS),
        ("lifetime_uncorrected", "uncorrectable error", 0, np.inf),
        ("lifetime_corrected", "corrected error", MAX_LIFETIME_CORRECTED, np.inf),
    ):
        highest = minutes.groupby("unit")[name].max()
        for unit, total in highest[highest > warns_over].items():
            yield str(unit), f"has had {count(int(total), noun)} in its life", total <= fails_over


def check_throttling(checklist: Checklist, evidence: Evidence) -> None:
    """Any reason but the power cap counts, and `slowdown` when it persists."""
    minutes, rows = evidence.minutes, evidence.rows
    rows = rows[(rows["member_count"] < 0) & (rows["status"] == "ok")]
    sensed = [*minutes["unit"].unique(), *rows.loc[rows["throttle"] != "", "unit"].unique()]
    told = rows["throttled"].notna().groupby(rows["model"]).any()
    checklist.not_covered += [f"throttling of {model}" for model in told.index[~told]]
    checklist.show("throttled", sensed)
    rows = rows[~rows["throttle"].isin(["", "power_cap"]).groupby(rows["unit"]).transform("all")]
    rows = rows.sort_values(["launch", "started", "repeat"])
    in_rows = pd.DataFrame({name: rows["throttle"].str.contains(name) for name in THROTTLES})
    level = backlog(minutes["slowdown"], SLOWDOWN_PER_MINUTE, minutes["unit"])
    persistent = {
        *minutes.loc[level > SLOWDOWN_BURST, "unit"],
        *rows.loc[recurring(in_rows["slowdown"], rows["unit"]), "unit"],
    }
    seen = {
        "row": in_rows.groupby(rows["unit"]).sum(),
        "reading": minutes.groupby("unit")[THROTTLES].sum(),
    }
    counts = pd.concat(seen, names=["noun", "unit"]).reset_index()
    counts["slowdown"] *= counts["unit"].isin(persistent)
    for unit, own in counts[counts[THROTTLES].any(axis="columns")].groupby("unit"):
        reasons = listing(name for name in THROTTLES if own[name].any())
        when = map(count, own[THROTTLES].max(axis="columns").astype(int), own["noun"])
        what = f"slowed its clock ({reasons}) in {' and '.join(when)}"
        checklist.record("throttled", str(unit), State.REFUTED, what)
