"""Ranks the sides, and says whether the lead is shown and what would overturn it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...stats.ratios import Estimate
from .costs import Life

PARITY = Estimate(1, 1, 1)
RANKING_COLUMNS = [
    *("scope", "workload", "rank", "label", "wins"),
    *(
        name + end
        for name in ("ratio", "per_price_ratio", "lead", "power_w")
        for end in ("", "_low", "_high")
    ),
    *("energy_cost", "cost", "even_price", "even_workload", "even_share"),
]


@dataclass(frozen=True)
class Score:
    """Some work, and how the sides that have all of its cases do it."""

    scope: str
    workload: str | None
    sides: Sequence[int]
    speed: Callable[[int, int], Estimate]  # of a device of the second side over one of the first
    power_w: Callable[[int], Estimate]  # of a device
    scaled: float = 1  # the part that grows with a node's devices; a collective already uses all
    parts: Sequence[tuple["Score", float]] = ()  # of an award, with their shares


def award(parts: Sequence[tuple[Score, float]]) -> Score:
    """Of workloads that have these shares of the baseline's time.

    Their errors are taken to go the same way, since they come from the same launches.
    """

    def shares(side: int) -> Iterator[tuple[Score, float]]:
        spent = [share / (own.speed(0, side) if side else PARITY).value for own, share in parts]
        return ((own, time / sum(spent)) for (own, _), time in zip(parts, spent, strict=True))

    def speed(base: int, other: int) -> Estimate:
        times = [share / np.array(own.speed(base, other)) for own, share in shares(base)]
        return Estimate(*map(float, 1 / np.sum(times, axis=0)))

    def power_w(side: int) -> Estimate:
        powers = [share * np.array(own.power_w(side)) for own, share in shares(side)]
        return Estimate(*map(float, np.sum(powers, axis=0)))

    sides = sorted(set.intersection(*(set(own.sides) for own, _ in parts)))
    scaled = sum(own.scaled * share for own, share in parts)
    return Score("award", None, sides, speed, power_w, scaled, parts)


class Market:
    """Sets scores against prices. Without prices, the value of a side is the speed of a device."""

    def __init__(self, sides: pd.DataFrame, life: Life | None) -> None:
        self._sides, self._life = sides.to_dict("records"), life
        self.priced = bool(sides["price"].notna().all())

    def columns(self, score: Score, side: int) -> dict[str, Any]:
        if not self.priced:
            return {}
        columns = self._per_node(score, 0, side).columns("per_node_ratio")
        return columns | self._value(score, 0, side).columns("per_price_ratio")

    def _per_node(self, score: Score, base: int, other: int) -> Estimate:
        more = self._sides[other]["devices_per_node"] / self._sides[base]["devices_per_node"]
        return score.speed(base, other).times(Estimate(*[more**score.scaled] * 3))

    def _cost(self, score: Score, side: int) -> Estimate:
        bid, life = self._sides[side], self._life
        return life.cost(bid, score.power_w(side)) if life else Estimate(*[bid["price"]] * 3)

    def _value(self, score: Score, base: int, other: int) -> Estimate:
        if base == other or not self.priced:
            return PARITY if base == other else score.speed(base, other)
        cheaper = self._cost(score, base).times(self._cost(score, other).inverse())
        return self._per_node(score, base, other).times(cheaper)

    def _order(self, score: Score) -> list[int]:
        return sorted(score.sides, key=lambda side: -self._value(score, 0, side).value)

    def rank(self, score: Score) -> Iterator[dict[str, Any]]:
        """`lead` is the leader's value over a side's, and the leader's own over the second's."""
        leader, *rivals = order = self._order(score)
        leads = {side: self._value(score, side, leader) for side in rivals}
        evens = self._even_shares(score, leader)
        for rank, side in enumerate(order, 1):
            lead, bid = leads.get(side, leads[rivals[0]]), self._sides[side]
            line = {"scope": score.scope, "workload": score.workload, "label": bid["label"]}
            line |= {"rank": rank, "wins": rank == 1 and all(o.low > 1 for o in leads.values())}
            line |= (score.speed(0, side) if side else PARITY).columns("ratio")
            line |= lead.columns("lead") | evens.get(side, {})
            if self.priced:
                cost = self._cost(score, side).value
                even = cost * lead.value ** (1 if rank == 1 else -1) - (cost - bid["price"])
                line |= self._value(score, 0, side).columns("per_price_ratio")
                line |= {"cost": cost, "even_price": even if even > 0 else np.nan}
            if self._life:
                line |= score.power_w(side).columns("power_w")
                line["energy_cost"] = line["cost"] - bid["price"]
            yield line

    def _even_shares(self, score: Score, leader: int) -> Mapping[int, dict[str, Any]]:
        """For each side, the nearest whole percent of one workload at which it would lead.

        The other workloads keep their proportions.
        """
        found: dict[int, dict[str, Any]] = {}
        changes = [(p / 100, *part) for part in score.parts if part[1] < 1 for p in range(101)]
        for new, changed, old in sorted(changes, key=lambda c: round(abs(c[0] - c[2]), 9)):
            rest = (1 - new) / (1 - old)
            parts = [(own, new if own is changed else share * rest) for own, share in score.parts]
            if (first := self._order(award(parts))[0]) != leader:
                found.setdefault(first, {"even_workload": changed.workload, "even_share": new})
        return found
