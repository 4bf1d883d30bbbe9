"""How often the verdicts are right, over many seeded draws.

The tests take a few draws of each setting. `python tests/analysis/trials.py [DRAWS]` prints the
rates that docs/analysis.md gives.
"""

import sys

import numpy as np

import synthetic
from ksweep_analysis.compare.noise import Timings
from ksweep_analysis.compare.ratios import DEFAULT_DRIFT, Pair
from ksweep_analysis.compare.verdicts import Gate, means
from ksweep_analysis.outliers.lags import Fleet
from synthetic import Machine, Noise

SLOWDOWNS = {"none": None, "all": lambda rows: True, "one": lambda rows: rows["m"] == 64}
# Cases, repeats, devices and noise.
GATES = {
    "quiet": (60, 3, 1, Noise(sample=0.005, row=0.005, launch=0.003)),
    "typical": (60, 3, 1, Noise(sample=0.02, row=0.01, launch=0.01, repeat=0.005)),
    "noisy": (60, 3, 1, Noise(sample=0.05, row=0.03, launch=0.01, repeat=0.01)),
    "uneven": (200, 3, 1, Noise(sample=0.02, row=0.01, launch=0.005, unevenness=0.8)),
    "two repeats": (20, 2, 1, Noise(sample=0.02, row=0.02, launch=0.005)),
    "no repeats": (60, 1, 1, Noise(sample=0.02, row=0.01, launch=0.01)),
    "no repeats, noisy": (200, 1, 1, Noise(sample=0.01, row=0.03, launch=0.005)),
    "no repeats, few cases": (6, 1, 1, Noise(sample=0.01, row=0.015, launch=0.005)),
    "one case": (1, 5, 1, Noise(sample=0.02, row=0.015, launch=0.005)),
    "eight devices": (30, 2, 8, Noise(sample=0.02, row=0.01, launch=0.005, device=0.02)),
}
FLEETS = {
    "quiet": (12, 1, 64, Noise(sample=0.01, row=0.005, device=0.005)),
    "typical": (12, 3, 64, Noise(sample=0.02, row=0.01, device=0.01)),
    "noisy": (40, 1, 64, Noise(sample=0.03, row=0.03, device=0.01)),
    "uneven": (40, 1, 64, Noise(sample=0.02, row=0.01, device=0.007, unevenness=0.6)),
    "few cases": (3, 1, 64, Noise(sample=0.01, row=0.01, device=0.005)),
    "one case": (1, 1, 64, Noise(sample=0.01, row=0.007, device=0.005)),
    "four devices": (12, 2, 4, Noise(sample=0.02, row=0.01, device=0.01)),
}


def draw(setting, seed, slow=None, factor=1.1):
    """One run. `slow` picks the rows that take `factor` times as long."""
    case_count, repeats, devices, noise = setting
    rows = Machine(devices=devices, noise=noise).measure(synthetic.mixed(case_count), repeats, seed)
    if slow:
        rows["true_s"] *= np.where(slow(rows), factor, 1)
    return rows


def matched(rows, seed):
    """The rows as the estimators get them. Leaving out the file makes a draw much quicker."""
    rows = rows.assign(status="ok", source=seed, run=0, members="", member_count=-1)
    rows, _ = synthetic.sampled(rows, seed)
    return rows.assign(case=rows.groupby(["op", "flop_count"]).ngroup(), unit=rows["uuid"])


def gate_fails(setting, seed, slowdowns=SLOWDOWNS):
    """Whether --fail-below 0.97 fails a second run, under each of `slowdowns`."""
    rows = matched(draw(setting, 2 * seed), 2 * seed)
    base, ops, gate = Timings(rows), rows.groupby("case")["op"].first(), Gate(0.97, 1)
    for slow in slowdowns:
        other = Timings(matched(draw(setting, 2 * seed + 1, SLOWDOWNS[slow]), 2 * seed + 1))
        pair = Pair(base, other, DEFAULT_DRIFT)
        yield "regression" in [
            *map(gate.judge_mean, means(pair, ops, None)),
            *gate.judge_cases(pair),
        ]


def names_the_slow_device_alone(setting, seed):
    slow = f"Acme G1-{seed % setting[2]}"
    rows = matched(draw(setting, seed, lambda rows: rows["uuid"] == slow, 1.08), seed)
    return {lag.unit for lag in Fleet(rows).find(0.05)} == {slow}


def main(draws):
    seeds = range(1000, 1000 + draws)
    print(f"--fail-below 0.97, of {draws}: unchanged, all 10% slower, one case 10% slower")
    for title, setting in GATES.items():
        print(
            f"{title:24}", *np.sum([[*gate_fails(setting, s)] for s in seeds], axis=0), flush=True
        )
    print(f"outliers, of {draws}: the device that is 8% slow is named, and no other")
    for title, setting in FLEETS.items():
        print(
            f"{title:24}", sum(names_the_slow_device_alone(setting, s) for s in seeds), flush=True
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
