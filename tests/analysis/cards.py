"""Simulated fleets whose sound devices differ as two real H200s did in `procurement`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import synthetic
from ksweep_analysis.claims.acceptance.means import mean_claims
from ksweep_analysis.claims.acceptance.rates import judge
from ksweep_analysis.claims.contract.margins import margin_for, means_for
from ksweep_analysis.claims.contract.reader import Clause, Offer, Part
from ksweep_analysis.claims.contract.units import Quantity
from ksweep_analysis.claims.verdict import Subject
from ksweep_analysis.stats.estimators import fastest_logs

# Per case, by how many percent the second card was slower. At the cap of 700 W:
CAPPED = [1.6, 2.4, 1.9, 2.3, 1.6, 2.2, 1.8, 2.0, 2.2, 2.6, 5.6]
CAPPED += [2.4, 1.9, 1.2, 2.6, 2.8, 1.4, 3.0, 1.3, 1.3, 2.8, 0.9]
# Below it, by the watts that the first card drew; and on the bus.
BELOW = {645: 0.0, 677: 0.2, 654: -0.4, 603: 3.0, 559: 2.3, 656: 2.7, 506: -0.5, 639: 0.1}
BELOW |= {571: -0.7, 591: -0.6}
BUS = [7.5, 1.9]
CARDS = pd.DataFrame(
    [("capped", 694, lag) for lag in CAPPED]
    + [("below", *pair) for pair in BELOW.items()]
    + [("bus", 135, lag) for lag in BUS],
    columns=["kind", "power_w", "lag"],
).assign(lag=lambda cards: -np.log1p(-cards["lag"] / 100))
CASES = [synthetic.matmul(1024 + 64 * number) for number in range(len(CARDS) - len(BUS))]
CASES += [
    synthetic.case("copy", 0, 1 << 28, bytes=1 << 28, direction=way) for way in ("h2d", "d2h")
]
SETUP = {"timer": "device", "load": "sustained", "power_limit_w": 700}
NOISE = synthetic.Noise(sample=0.005, row=0.005)


@dataclass(frozen=True)
class Fleet:
    """With `between`, a device lies anywhere between the two cards. With `normal`, the two cards
    are as far apart as two devices typically are: in their means, and case by case."""

    devices: int
    spread: str
    bid_devices: int = 1
    repeats: int = 3

    def measure(self, devices, seed, place=None):
        """`place` puts every device at the first card (0) or the second (1)."""
        random, machine = (
            np.random.default_rng([seed, 2]),
            synthetic.Machine(devices=devices, noise=NOISE),
        )
        if self.spread == "between":
            places = random.random(devices) if place is None else np.full(devices, place)
            lags = np.outer(places, CARDS["lag"])
        else:
            kinds = CARDS.groupby("kind")["lag"]
            lags = np.outer(random.normal(size=devices), kinds.transform("mean"))
            lags = (lags + random.normal(0, kinds.transform("std"), lags.shape)) / np.sqrt(2)
        rows = machine.measure(CASES, self.repeats, seed)
        lag, cards = np.tile(lags.ravel(), self.repeats), CARDS.iloc[rows.index % len(CARDS)]
        capped = (cards["kind"] == "capped").to_numpy()
        return synthetic.in_turn(rows).assign(
            case=cards.index,
            true_s=rows["true_s"] * np.exp(lag),
            power_w=cards["power_w"].to_numpy(),
            clock_mhz=np.where(capped, 1500 * np.exp(-lag), 1980),
            throttle=np.where(capped, "power_cap", ""),
            **SETUP,
        )


def terms_of(bid, device_count):
    """The part that `contract` would write."""
    clauses, margins, device = [], [], pd.Series({"power_limit_w": 700})
    for _, own in bid.rename(columns={"direction": "extra.direction"}).groupby("case"):
        margins.append(margin := margin_for(own, 0.05, device))
        time_s = own["time_s"].median()
        offer = Offer(Quantity(time_s, "s"), margin.capped) if margin.in_means else None
        limit = Quantity(time_s / (1 - margin.total), "s")
        clauses.append(Clause("", "", "", "", {}, False, limit, None, offer))
    return Part(device_count, "", {}, clauses, list(means_for(margins)), 0, {})


def outcomes(fleet, seed):
    """Whether a sound fleet passes; and fails. Whether one device that takes 8% longer is failed,
    and whether the whole fleet is if it takes 6% longer. Leaving out the files is much quicker."""
    bid, rows = (
        synthetic.sampled(fleet.measure(devices, n).assign(status="ok", member_count=-1), n)[0]
        for devices, n in ((fleet.bid_devices, 2 * seed), (fleet.devices, 2 * seed + 1))
    )
    part, unit, slow = (
        terms_of(bid, fleet.devices),
        pd.factorize(rows["uuid"])[0],
        seed % fleet.devices,
    )
    allowed = np.log([clause.limit.value for clause in part.clauses])[rows["case"]]
    slacks = {"slack": allowed - np.log(rows["time_s"]), "best": allowed - fastest_logs(rows)}
    subjects = {number: Subject(uuid=str(number)) for number in range(fleet.devices)}

    def verdicts(lag):
        table = pd.DataFrame({name: values - lag for name, values in slacks.items()})
        cells, alone = judge(table.assign(clause=rows["case"], unit=unit, variant=0, launch=0))
        cells = cells.assign(power_w=np.nan, clock_mhz=np.nan)
        claims = [c for mean in part.means for c in mean_claims(part, mean, cells, alone, subjects)]
        found = set(zip(cells["unit"].astype(str), cells["verdict"], strict=True))
        return found | {(claim.subject.uuid, claim.state.value) for claim in claims}

    sound, every = ({verdict for _, verdict in verdicts(lag)} for lag in (0, np.log(1.06)))
    one = verdicts(np.log(1.08) * (unit == slow))
    return [sound == {"pass"}, "fail" in sound, (str(slow), "fail") in one, "fail" in every]
