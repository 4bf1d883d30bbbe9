"""How often does a step's range hold the truth, and how often is a wrong winner named?

    python tests/analysis/step_trials.py [DRAWS]

Each draw makes up two machines and a step. Every part of the step waits for arithmetic, memory and
latency in proportions of its own. Its case, or its stand-in, has somewhat other proportions.
"""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ksweep_analysis.stats.noise import Timings
from ksweep_analysis.stats.ratios import DEFAULT_DRIFT
from ksweep_analysis.workload.mixes import GAP, Mix, Part
from ksweep_analysis.workload.step import Step

CASES = 20


@dataclass
class World:
    apart: float = 1.5  # the most by which the machines differ in arithmetic, and in memory
    stand_ins: float = 0  # shares of the step
    gaps: float = 0
    idle: float = 0.03
    communication: float = 0
    noise: float = 0.005  # of a case, from run to run
    repeats: int = 1
    timer: str = "device"  # a launch drifts by 0.4% with this one, and else by 1%
    misfits: float = 0  # the chance that a case is other work, and up to 4 times off its time


WORLDS = {
    "all replayed": World(),
    "noisy, on the host's clock": World(noise=0.03, repeats=3, timer="sync"),
    "machines up to 4 times apart": World(apart=4),
    "40% stand-ins": World(stand_ins=0.4),
    "one case in ten is other work": World(misfits=0.1),
    "75% gaps": World(gaps=0.75),
    "70% idle": World(idle=0.7),
    "20% communication": World(communication=0.2),
    "some of each": World(2, 0.15, 0.05, 0.1, 0.05, 0.01, misfits=0.05),
}


def timings(time_s, world, random, source):
    drift = random.normal(0, 0.004 if world.timer == "device" else 0.01)
    repeat, case = np.indices((world.repeats, len(time_s))).reshape(2, -1)
    time_s = time_s[case] * np.exp(drift + random.normal(0, world.noise, len(case)))
    fixed = {"status": "ok", "run": 0, "uuid": "", "members": "", "member_count": -1, "mode": ""}
    rows = {"case": case, "repeat": repeat, "source": source, "sample_count": 15}
    return Timings(
        pd.DataFrame(fixed | rows | dict.fromkeys(["time_s", "ci_low_s", "min_s"], time_s))
    )


def draw(world, seed):
    """The true speed of the step, and the estimate."""
    random = np.random.default_rng(seed)
    slower = np.append(world.apart ** random.uniform(-1, 1, 2), 1)  # of the second, at each limit
    limit = random.integers(2, size=CASES)
    real = np.array([random.dirichlet(0.3 + 4 * np.eye(3)[own]) for own in limit])
    stand_in = np.arange(CASES) < (CASES // 4 if world.stand_ins else 0)
    misfit = random.random(CASES) < world.misfits
    astray = np.select([misfit, stand_in], [0.7, 0.3], 0.1)[:, None] * random.random((CASES, 1))
    replayed = (1 - astray) * real + astray * random.dirichlet([0.5] * 3, CASES)
    replayed[stand_in] = np.eye(3)[limit[stand_in]]  # a plain copy or product
    share = random.dirichlet([0.5] * CASES)
    share *= (1 - world.stand_ins - world.gaps - world.idle - world.communication) / share[
        ~stand_in
    ].sum()
    share[stand_in] *= world.stand_ins / max(share[stand_in].sum(), 1e-9)

    kernels = share @ real @ slower + world.gaps * random.dirichlet([0.3] * 3) @ slower
    busy = share.sum() + world.gaps
    hidden = random.random() * world.idle * (busy - kernels)  # what the waiting swallows
    idle = world.idle * np.exp(random.normal(0, 0.1 * world.idle**0.5)) + hidden
    truth = 1 / (kernels + idle + world.communication * 2 ** random.uniform(-1, 1))

    off = np.where(misfit, 4 ** random.uniform(-1, 1, CASES), random.lognormal(0, 0.05, CASES))
    first = np.append(share * off, [1, 1])  # with a large product and a large copy
    second = first * np.append(replayed @ slower, slower[:2])
    parts = [Part(i, "", 1, s, s, stand_in=stand_in[i]) for i, s in enumerate(share)]
    for why, own in ("", world.gaps), ("host", world.idle), ("network", world.communication):
        parts.append(Part(GAP, "", np.nan, own, own, limited_by=why))
    cases = pd.DataFrame(
        {"op": ["aten"] * CASES + ["matmul", "copy"], "flop_count": [0] * CASES + [1 << 40, 0]}
        | {"byte_count": [0] * CASES + [1 << 30] * 2, "member_count": -1, "backend": "cuda"}
        | {"timer": world.timer, "load": "burst"}
    )
    sides = [timings(own, world, random, side) for side, own in enumerate([first, second])]
    mix = Mix(pd.DataFrame(parts).assign(overlapped=0.0))
    return truth, Step(mix, sides, cases, DEFAULT_DRIFT).speed(0, 1)


def rates(world, draws):
    """The second machine's price is drawn within 20% of what it is worth."""
    truth, (value, low, high) = (
        np.array(own).T for own in zip(*(draw(world, seed) for seed in range(draws)), strict=True)
    )
    price = truth * 1.2 ** np.random.default_rng(0).uniform(-1, 1, draws)
    return {
        "holds": np.sum((low <= truth) & (truth <= high)),
        "winners": np.sum((low > price) | (high < price)),
        "wrong": np.sum((low > price) & (price > truth) | (high < price) & (price < truth)),
        "error": f"{np.median(np.abs(value / truth - 1)):.1%}",
        "width": f"{np.median((high - low) / value):.1%}",
    }


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    print(pd.DataFrame({name: rates(world, count) for name, world in WORLDS.items()}).T)
