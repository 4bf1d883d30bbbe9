"""How far under a bid its limits lie. docs/procurement.md has the measurements behind these."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...results.schema import EXTRA, has_value
from ...stats.estimators import robust_scale, sampling_variance
from .reader import ALL_CASES, BELOW_CAP, Mean

# A margin of this many standard deviations lets the unluckiest of a large, sound fleet pass.
SCATTERS = 4
MAX_WIDENED = 0.25  # so that a bid cannot escape a limit by being noisy
# Sound chips differ in the power that they draw, and so in their speed at the cap. A case that
# stays under the cap on one chip may reach it on the next, so its room grows from NEAR_CAP on.
CAP_ROOM, NEAR_CAP, AT_CAP = 0.07, 0.5, 0.98
HOST_ROOM = 0.2  # for what the host decides more than the device
LATENCY_S = 100e-6
# For a mean: its share of the margin asked for, and its room if it has cases at the cap.
MEANS = {"device": (0.8, 0.03), "fleet": (0.6, 0.015)}
FEWEST_IN_MEAN = 3


@dataclass(frozen=True)
class Margin:
    """Of one case, in shares of the bid's speed."""

    asked: float
    room: float  # for the ways in which sound machines differ
    scatter: float  # the standard deviation of the bid's rows, over repeats and devices
    capped: bool
    in_means: bool

    @property
    def widening(self) -> float:
        return max(min(SCATTERS * self.scatter, MAX_WIDENED) - self._fair, 0)

    @property
    def total(self) -> float:
        return self._fair + self.widening

    @property
    def _fair(self) -> float:
        return min(self.asked + self.room, (1 + self.asked) / 2)


def margin_for(rows: pd.DataFrame, asked: float, device: pd.Series) -> Margin:
    """`rows` are the bid's of one case, and `device` is a line of /devices that ran it."""
    first, scatter = rows.iloc[0], _scatter(rows)
    accelerated, collective = first["backend"] != "cpu", first["member_count"] > 0
    on_bus = has_value(rows, EXTRA + "direction", "h2d", "d2h").all()
    launch = first["op"] == "wait" and first["timer"] == "sync"
    if (accelerated and (on_bus or launch)) or (collective and rows["time_s"].max() < LATENCY_S):
        return Margin(asked, HOST_ROOM, scatter, capped=False, in_means=False)
    drawn = _share_of_cap(rows, device) if accelerated and first["load"] == "sustained" else 0
    room = CAP_ROOM * float(np.interp(drawn, [NEAR_CAP, AT_CAP], [0, 1]))
    return Margin(asked, room, scatter, capped=drawn >= AT_CAP, in_means=not collective)


def means_for(margins: Sequence[Margin]) -> Iterator[Mean]:
    every = [one for one in margins if one.in_means]
    below = [one for one in every if not one.capped]
    # The cases below the cap can tell a slow device from a chip that draws more power.
    told_apart = FEWEST_IN_MEAN <= len(below) < len(every)
    for cases, own in (ALL_CASES, every), (BELOW_CAP, below if told_apart else []):
        for of, (share, room) in MEANS.items() if len(own) >= FEWEST_IN_MEAN else ():
            margin = share * own[0].asked + np.mean([one.widening for one in own])
            if any(one.capped for one in own):
                margin += room if told_apart else room / 2
            yield Mean(cases, of, max(round(1 - float(margin), 3), 0.25))


def _scatter(rows: pd.DataFrame) -> float:
    logs = np.log(rows["time_s"].to_numpy())
    if len(logs) == 1:
        return float(np.sqrt(sampling_variance(rows)[0]))
    if len(logs) <= 3:
        return float(np.std(logs, ddof=1))
    return robust_scale(logs - np.median(logs), 0.0025)


def _share_of_cap(rows: pd.DataFrame, device: pd.Series) -> float:
    """Where the limit is not reported, a clock under the highest is taken for the cap's doing."""
    if rows["throttle"].str.contains("power_cap").mean() >= 0.5:
        return 1
    if device["power_limit_w"] > 0:
        return float(rows["power_w"].fillna(0).median() / device["power_limit_w"])
    return float(rows["clock_mhz"].fillna(np.inf).median() < AT_CAP * device["clock_mhz"])
