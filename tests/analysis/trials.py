"""How often the verdicts are right, over many seeded draws.

The tests take a few draws of each setting. `python tests/analysis/trials.py [DRAWS [PART...]]`
prints the rates that docs/analysis.md gives.
"""

import sys
from functools import partial

import numpy as np

import cards
import synthetic
from ksweep_analysis.claims.compare.gate import Gate, means
from ksweep_analysis.stats.lags import Fleet
from ksweep_analysis.stats.noise import Timings
from ksweep_analysis.stats.ratios import DEFAULT_DRIFT, Pair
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
DELIVERIES = {
    "between the cards, 256": cards.Fleet(256, "between"),
    "between, no repeats": cards.Fleet(256, "between", repeats=1),
    "normal, 8": cards.Fleet(8, "normal"),
    "normal, 256": cards.Fleet(256, "normal"),
}


def stall(samples, random, share=0.2):
    """One sample of so many rows takes a thousand times as long."""
    samples[random.random(len(samples)) < share, -1] *= 1000


def two_humps(samples, random):
    samples[random.random(samples.shape) < 0.4] *= 1.3


# The repeats, the samples of a row, and what befalls them: 12 cases with 1% noise.
MISHAPS = {
    "1 sample": (3, 1, None),
    "2 samples, stalls": (3, 2, stall),
    "3 samples, stalls, no repeats": (1, 3, stall),
    "5 samples, stalls, 2 repeats": (2, 5, stall),
    "8 samples, stalls": (3, 8, stall),
    "stalled repeats": (3, 1, partial(stall, share=0.05)),
    "15 samples, two humps": (3, 15, two_humps),
}


def draw(setting, seed, slow=None, factor=1.1):
    """One run. `slow` picks the rows that take `factor` times as long."""
    case_count, repeats, devices, noise = setting
    rows = Machine(devices=devices, noise=noise).measure(synthetic.mixed(case_count), repeats, seed)
    if slow:
        rows["true_s"] *= np.where(slow(rows), factor, 1)
    return rows


def matched(rows, seed, *sampling):
    """The rows as the estimators get them. Leaving out the file makes a draw much quicker."""
    rows = rows.assign(status="ok", source=seed, run=0, members="", member_count=-1, varies=False)
    rows, _ = synthetic.sampled(rows, seed, *sampling)
    return rows.assign(case=rows.groupby(["op", "flop_count"]).ngroup(), unit=rows["uuid"])


def gate_verdicts(setting, seed, slowdowns=SLOWDOWNS, factor=1.1, sampling=()):
    """What --fail-below 0.97 says of a second run, under each of `slowdowns`."""
    rows = matched(draw(setting, 2 * seed), 2 * seed, *sampling)
    base, ops, gate = Timings(rows), rows.groupby("case")["op"].first(), Gate(0.97, 1)
    for slow in slowdowns:
        other = draw(setting, 2 * seed + 1, SLOWDOWNS[slow], factor)
        pair = Pair(base, Timings(matched(other, 2 * seed + 1, *sampling)), DEFAULT_DRIFT)
        found = [*map(gate.judge_mean, means(pair, ops, {})), *gate.judge_cases(pair)]
        yield next((worst for worst in ("regression", "uncertain") if worst in found), "ok")


def gate_fails(setting, seed, slowdowns=SLOWDOWNS):
    return (verdict == "regression" for verdict in gate_verdicts(setting, seed, slowdowns))


def despite(mishap, seed):
    """The gate on an unchanged machine and on one half as fast; `outliers` on one such of 8."""
    repeats, *sampling = mishap
    noise = Noise(sample=0.01, row=0.01)
    verdicts = list(gate_verdicts((12, repeats, 1, noise), seed, ["none", "all"], 2, sampling))
    rows = draw((12, repeats, 8, noise), seed, lambda rows: rows["uuid"] == "Acme G1-0", 2)
    lags = Fleet(matched(rows, seed, *sampling), 0.05).lags()
    return *verdicts, {lag.unit for lag in lags if lag.sure}


def names_the_slow_device_alone(setting, seed):
    slow = f"Acme G1-{seed % setting[2]}"
    rows = matched(draw(setting, seed, lambda rows: rows["uuid"] == slow, 1.08), seed)
    return {lag.unit for lag in Fleet(rows, 0.05).lags() if lag.sure} == {slow}


def main(draws, parts):
    seeds = range(1000, 1000 + draws)

    def table(part, heading, settings, outcomes):
        if part in parts:
            print(f"{heading}; of {draws}")
            for title, setting in settings.items():
                print(
                    f"  {title:32}",
                    *np.sum([outcomes(setting, s) for s in seeds], axis=0),
                    flush=True,
                )

    def gate(setting, seed):
        unchanged, *slower = gate_verdicts(setting, seed)
        return [unchanged == "uncertain", *(v == "regression" for v in (unchanged, *slower))]

    def mishaps(mishap, seed):
        unchanged, halved, named = despite(mishap, seed)
        return [
            unchanged == "regression",
            halved == "ok",
            halved == "regression",
            named == {"Acme G1-0"},
        ]

    table("gate", "unchanged: inconclusive, fails; fails if 10% slower: all, one case", GATES, gate)
    table(
        "mishaps", "unchanged fails; half as fast: passes, fails, is named alone", MISHAPS, mishaps
    )
    table(
        "outliers", "8% slow is named alone", FLEETS, lambda *a: [names_the_slow_device_alone(*a)]
    )
    heading = "sound: passes, fails; one device 8% slow fails; the fleet 6% slow fails"
    table("accept", heading, DELIVERIES, cards.outcomes)


if __name__ == "__main__":
    main(
        int(sys.argv[1]) if sys.argv[1:] else 200,
        sys.argv[2:] or ["gate", "mishaps", "outliers", "accept"],
    )
