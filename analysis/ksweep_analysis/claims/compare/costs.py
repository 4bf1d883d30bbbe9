"""What a node costs over its life."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...results.errors import InputError, listing
from ...stats.ratios import Estimate

HOURS_A_YEAR = 8760


@dataclass(frozen=True)
class Life:
    years: float
    energy_price: float  # of a kWh
    pue: float = 1
    node_power: Mapping[str, float] = field(default_factory=dict)  # watts, without the devices

    def energy_cost(self, power_w: float) -> float:
        return power_w / 1000 * HOURS_A_YEAR * self.years * self.pue * self.energy_price


def device_power(shares: "pd.Series[float]", power_w: "pd.Series[float]", limit: float) -> Estimate:
    """The mean over work whose cases have these shares of its time, and these powers.

    Time without a power is taken to draw as the rest does, or else at the device's limit. It may
    draw from half of that up to the limit.
    """
    power_w = power_w.reindex(shares.index)
    known = float(shares[power_w.notna()].sum())
    mean = float((shares * power_w).sum()) / known if known > 0 else limit
    ends = mean / 2, float(np.fmax(mean, limit))
    return Estimate(mean, *(known * mean + (1 - known) * end for end in ends))


def cost_of(side: Mapping[Any, Any], device_w: Estimate, life: Life | None) -> Estimate:
    """`side` is a line of the table of sides."""
    if not life:
        return Estimate(*[side["price"]] * 3)
    node_w = side["devices_per_node"] * np.nan_to_num(device_w) + side["node_power_w"]
    return Estimate(*(side["price"] + life.energy_cost(float(watts)) for watts in node_w))


def power_caveats(ranking: pd.DataFrame, life: Life) -> Iterator[str]:
    """Raises InputError where the sides' energy cannot be set against each other."""
    unknown = ranking.loc[ranking["power_w"].isna(), "label"].unique()
    partly = ranking["power_w"].notna().any()
    if len(unknown) and (partly or not life.node_power):
        way = "add each node's energy to its --price" if partly else "give it all as --node-power"
        raise InputError(
            f"--years needs the power of {listing(unknown)}, whose devices report none; "
            f"run with load=sustained, or {way}"
        )
    if len(unknown):
        yield "the devices report no power, so --node-power is taken as that of the whole node"
    elif not life.node_power:
        yield "the cost counts the devices' energy alone; --node-power adds the rest of a node"
    vague = ranking[ranking["power_w_low"] < 0.75 * ranking["power_w"]]
    if len(vague):
        yield (
            f"the power of {listing(vague['label'].unique())} is not measured for most of the "
            "work, which widens the range of the cost; run it with load=sustained"
        )
