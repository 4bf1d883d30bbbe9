"""What a node costs over its life."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...results.errors import InputError, listing
from ...stats.limits import limits_of
from ...stats.ratios import Estimate
from ...workload.mixes import IDLE_TIME

HOURS_A_YEAR = 8760
ALIKE = 0.2  # by which the power of cases with the same limit may differ
IDLE_POWER = (0.2, 0.1, 0.3)  # of a device that waits, as parts of its limit: likely, least, most


@dataclass(frozen=True)
class Life:
    years: float
    energy_price: float  # of a kWh
    pue: float = 1
    node_power: Mapping[str, float] = field(default_factory=dict)  # watts, without the devices

    def cost(self, side: Mapping[Any, Any], device_w: Estimate) -> Estimate:
        """Of a node. `side` is a line of the table of sides."""
        node_w = side["devices_per_node"] * np.nan_to_num(device_w) + side["node_power_w"]
        energy_kwh = node_w / 1000 * HOURS_A_YEAR * self.years * self.pue
        return Estimate(*map(float, side["price"] + energy_kwh * self.energy_price))


def device_power(shares: "pd.Series[float]", cases: pd.DataFrame, limit_w: float) -> Estimate:
    """The mean over work that spends these shares of its time in `cases`, or idle, or elsewhere.

    Only the sustained ones of `cases` have a `power_w`. docs/decision.md gives the rule.
    """
    own = cases["power_w"].fillna(cases.groupby("problem_id")["power_w"].transform("mean"))
    weights = (shares.reindex(cases.index, fill_value=0) + 1e-9).where(own.notna())
    limits = limits_of(cases).replace("", "memory")  # as most of PyTorch's operators are
    sums = pd.DataFrame({"w": own * weights, "of": weights}).groupby(limits)
    alike = sums["w"].transform("sum") / sums["of"].transform("sum")
    most = (alike * (1 + ALIKE)).clip(upper=alike.clip(lower=limit_w))
    ends = {"value": alike, "low": alike * (1 - ALIKE), "high": most}
    powers = pd.DataFrame({name: own.fillna(end) for name, end in ends.items()}, shares.index)
    known = shares[powers["value"].notna()]
    usual = known.dot(powers["value"].dropna()) / known.sum() if known.sum() else limit_w
    powers[shares.index == IDLE_TIME] = limit_w * np.array(IDLE_POWER)
    rest = usual, usual / 2, np.fmax(usual, limit_w)
    return Estimate(*map(float, shares.to_numpy() @ np.where(powers.isna(), rest, powers)))


def power_caveats(ranking: pd.DataFrame, life: Life) -> Iterator[str]:
    """Raises InputError where the sides' energy cannot be set against each other."""
    unknown = ranking.loc[ranking["power_w"].isna(), "label"].unique()
    partly = ranking["power_w"].notna().any()
    if len(unknown) and (partly or not life.node_power):
        way = "add each node's energy to its --price" if partly else "give it as --node-power"
        raise InputError(f"--years needs the power of {listing(unknown)}: none is reported; {way}")
    if len(unknown):
        yield "the devices report no power, so --node-power is taken as that of the whole node"
    elif not life.node_power:
        yield "the cost counts the devices' energy alone; --node-power adds the rest of a node"
    vague = ranking[ranking["power_w_low"] < 0.6 * ranking["power_w"]]
    if len(vague):
        yield (
            f"the power of {listing(vague['label'].unique())} is not measured for most of the "
            "work, which widens the range of the cost; that takes load=sustained, on a device that "
            "reports its power"
        )
