"""How often `outliers` is right about whole burn-ins: python tests/analysis/fleet_trials.py [DRAWS]

Each draw is a fleet of random size, length and noise whose devices have random quirks. It is judged
as it is, and again with up to three random faults.
"""

import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fleets import FAULTS, QUIRKS, launch, uuid
from ksweep_analysis.claims.outliers import find_outliers
from ksweep_analysis.claims.verdict import State
from ksweep_analysis.results.reader import read_results
from synthetic import Noise


def outcomes(seed, path):
    random = np.random.default_rng(seed)
    size, passes = random.choice([4, 8, 16, 64]), random.choice([12, 40])
    noise = Noise(sample=0.01, row=random.uniform(0.003, 0.015), device=random.uniform(0, 0.008))
    own = launch(size, passes, seed, noise=noise, links=size <= 16)
    devices = list(random.permutation(size))
    sick = [devices.pop() for _ in range(random.integers(1, min(size // 2, 3) + 1))]
    for device, quirk in zip(devices[1:], random.permutation(list(QUIRKS)), strict=False):
        QUIRKS[quirk](own, device)
    verdict = find_outliers(read_results([own.write(path)]), 0.05).verdict
    yield f"sound fleets: {verdict.outcome}"
    for claim in verdict.having(State.REFUTED) + verdict.having(State.NOT_SHOWN):
        print(f"seed {seed}, sound: {claim.kind} {claim}", file=sys.stderr)
    planted = {uuid(device): random.choice(list(FAULTS)) for device in sick}
    for device in sick:
        FAULTS[planted[uuid(device)]][1](own, device)
    verdict = find_outliers(read_results([own.write(path)]), 0.05).verdict
    named = {claim.subject.uuid for claim in verdict.having(State.REFUTED)}
    yield f"sick fleets: {verdict.outcome}"
    yield from ("faults named" if one in named else f"missed: {f}" for one, f in planted.items())
    for other in named - set(planted):
        print(f"seed {seed}: {other} is named beside {planted}", file=sys.stderr)
        yield "sound devices or links named beside them"


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        seeds = range(int(sys.argv[1]) if sys.argv[1:] else 200)
        tally = Counter(one for seed in seeds for one in outcomes(seed, Path(folder, "a.h5")))
    print(*(f"{number:5} {what}" for what, number in sorted(tally.items())), sep="\n")
