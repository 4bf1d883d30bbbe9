"""What a device says of itself: its error counters, and why it lowered its clock."""

import math
import re
from collections.abc import Collection, Iterator, Mapping

import pandas as pd

from ...results.counters import COUNTERS, THROTTLES
from ...results.errors import listing
from ...results.wording import count
from ...stats.persistence import backlog
from ..verdict import State
from .checklist import Checklist
from .evidence import Evidence
from .steadiness import recurring

# The figures are those of NVIDIA's DCGM, where it has one.
NEVER = ["ecc_uncorrected", "remapped_rows"]
MAX_REMAPPED_ROWS = 15  # in a card's life, after the soft limit on retired pages
BURST, PER_MINUTE = 10, 10 / 60  # of corrected errors: ten at once, and ten an hour
NVLINK_PER_MINUTE = 100 * 60
REPLAYS_PER_LANE = [0.15, 0.3, 0.48, 0.96, 1.92, 3.84]  # a minute, by PCIe generation
REPLAYS_PER_MINUTE = 8  # on a link of unknown speed
SLOWDOWN_BURST, SLOWDOWN_PER_MINUTE = 3, 0.1  # readings; a change of clock can look like one
OPTIONAL = ["remapped_rows", "nvlink_errors"]  # not every card has them

Faults = Iterator[tuple[str, str, bool]]  # the unit, what it has, and whether that only warns


def check_errors(
    checklist: Checklist, evidence: Evidence, allowed: Mapping[str, int], bound: Collection[str]
) -> None:
    """A contract says how far the `allowed` counters of the `bound` devices may rise."""
    _require_readings(checklist, evidence, allowed, bound)
    minutes, links = evidence.minutes, evidence.devices.groupby("unit")["link"].first()
    found = [*_totals(minutes, allowed), *_rates(minutes, links, allowed), *_remapped(minutes)]
    faults = pd.DataFrame(found, columns=["unit", "what", "advisory"])
    for (unit, advisory), texts in faults.groupby(["unit", "advisory"])["what"]:
        what = ", ".join(texts)
        checklist.record("errors", str(unit), State.REFUTED, what, advisory=bool(advisory))


def _require_readings(
    checklist: Checklist, evidence: Evidence, allowed: Collection[str], bound: Collection[str]
) -> None:
    """Of the counters that a device's peers have, and of those that a contract limits."""
    devices, minutes = evidence.devices.drop_duplicates("unit").set_index("unit"), evidence.minutes
    read = minutes.groupby("unit")[COUNTERS].count().reindex(devices.index, fill_value=0) > 0
    asked = read.groupby(devices["model"]).transform("any")
    for name in allowed:
        may_lack = read.any(axis="columns") & (name in OPTIONAL)
        asked[name] |= devices.index.isin(list(bound)) & ~may_lack
    checklist.require("errors", devices.index[asked.any(axis="columns")])
    checklist.show("errors", devices.index)
    lacking = (asked & ~read) | _fell_silent(evidence).reindex(devices.index, fill_value=False)
    for unit, flags in lacking[lacking.any(axis="columns")].iterrows():
        names = [name for name in COUNTERS if flags[name]]
        how = "not read in every launch" if any(read.loc[str(unit)][names]) else "never read"
        checklist.record("errors", str(unit), State.NOT_SHOWN, f"{listing(names)} {how}")
    for model, own in asked.groupby(devices["model"]):
        if unread := [name for name in COUNTERS if not own[name].any()]:
            what = "the error counters" if unread == COUNTERS else listing(unread)
            checklist.not_covered.append(f"{what} of {model}, of which there is no reading")


def _fell_silent(evidence: Evidence) -> pd.DataFrame:
    """Per device, the counters that only its peers had in a launch in which it worked."""
    rows = evidence.rows
    worked = rows.loc[(rows["status"] == "ok") & (rows["member_count"] < 0)]
    worked = worked[["unit", "launch", "model"]].drop_duplicates()
    counts = evidence.minutes.groupby(["unit", "launch"])[COUNTERS].count().reset_index()
    worked = worked.merge(counts, how="left")
    read = worked[COUNTERS] > 0
    by_peers = read.groupby([worked["launch"], worked["model"]]).transform("any")
    return (by_peers & ~read).groupby(worked["unit"]).any()


def _totals(minutes: pd.DataFrame, allowed: Mapping[str, int]) -> Faults:
    for name, limit in {**dict.fromkeys(NEVER, 0), **allowed}.items():
        sums = minutes.groupby("unit")[[f"rise_{name}", f"before_{name}"]].sum()
        for unit, rise, before in sums[sums.sum(axis="columns") > limit].itertuples():
            parts = [f"rose by {rise:,.0f}"] * bool(rise)
            parts += [f"had {before:,.0f} new ones as a launch began"] * bool(before)
            yield unit, f"{name} {' and '.join(parts)}", False


def _rates(minutes: pd.DataFrame, links: "pd.Series[str]", allowed: Mapping[str, int]) -> Faults:
    units = minutes["unit"]
    elapsed = minutes.groupby(["unit", "launch"])["minute"].diff().fillna(1)
    replays = units.map(links.map(_normal_replays))
    for name, burst, per_minute, advisory in (
        ("ecc_corrected", BURST, PER_MINUTE, False),
        ("nvlink_errors", 0, NVLINK_PER_MINUTE, False),
        ("nvlink_errors", BURST, PER_MINUTE, True),
        ("pcie_replays", 0, replays, True),
    ):
        rises = minutes[f"rise_{name}"].fillna(0)
        if name not in allowed and rises.any():
            over = backlog(rises, per_minute * elapsed, units) > burst
            sums = rises[units.isin(units[over].unique())].groupby(units).agg(["sum", "max"])
            for unit, total, most in sums.itertuples():
                yield unit, f"{name} rose by {total:,.0f}, up to {most:,.0f} a minute", advisory


def _normal_replays(link: str) -> int:
    match = re.fullmatch(r"PCIe ([1-9])\S* x(\d+)", link)
    if not match:
        return REPLAYS_PER_MINUTE
    return math.ceil(REPLAYS_PER_LANE[: int(match[1])][-1] * int(match[2]))


def _remapped(minutes: pd.DataFrame) -> Faults:
    highest = minutes.groupby("unit")["remapped_rows"].max()
    for unit, rows in highest[highest > 0].items():
        yield str(unit), f"has {count(int(rows), 'remapped row')}", rows <= MAX_REMAPPED_ROWS


def check_throttling(checklist: Checklist, evidence: Evidence) -> None:
    """Any reason but the power cap counts, and `slowdown` when it persists."""
    minutes, rows = evidence.minutes, evidence.rows
    rows = rows[(rows["member_count"] < 0) & (rows["status"] == "ok")]
    sensed = [*minutes["unit"].unique(), *rows.loc[rows["throttle"] != "", "unit"].unique()]
    checklist.require("throttled", sensed)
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
