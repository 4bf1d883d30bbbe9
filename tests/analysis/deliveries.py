"""A simulated bid, its contract, and fleets to hold to it. PYTEST_DONT_REWRITE"""

import re
from pathlib import Path

import pandas as pd
import pytest

from synthetic import Machine, Noise, copy, fft, in_turn, matmul, wait, write

CASES = [matmul(8192, "bf16", name="big"), matmul(4096), fft(1024, 4096), copy(1 << 30), wait(0)]
SETUP = {"memory_bytes": 80 << 30, "power_limit_w": 700, "link": "PCIe 5.0 x16", "ecc": "on"}
SETUP |= {
    "timer": "device",
    "cache": "cold",
    "load": "sustained",
    "max_time_s": 2,
    "backend": "gpu",
}


def fleet(devices=16, slow="False", factor=1.0, seed=1, repeats=3, cases=CASES):
    machine = Machine(devices=devices, noise=Noise(sample=0.005, row=0.003))
    rows = in_turn(machine.measure(cases, repeats, seed)).assign(**SETUP)
    rows["number"] = pd.factorize(rows["uuid"])[0]
    rows["true_s"] *= 1 + (factor - 1) * rows.eval(slow)
    return rows


def changed(rows, query, **columns):
    return rows.assign(
        **{
            n: rows.get(n, pd.Series(index=rows.index, dtype=object)).mask(rows.eval(query), v)
            for n, v in columns.items()
        }
    )


def drafted(analyze, bid, count, network="none"):
    """Writes contract.yaml, and ends it with a section `network`."""
    done = analyze("contract", bid, f"--count={count}")
    with Path("contract.yaml").open("a") as file:
        file.write(f"network: {network}\n")
    return done


USUAL_FILES = {}  # made once, since a hundred tests start from them


@pytest.fixture
def contract(analyze):
    if not USUAL_FILES:
        drafted(analyze, write("bid.h5", fleet(2, seed=0)), 16)
        USUAL_FILES.update({name: Path(name).read_bytes() for name in ("bid.h5", "contract.yaml")})
    for name, content in USUAL_FILES.items():
        Path(name).write_bytes(content)

    def edit(old, new):
        text, made = re.subn(old, new, Path("contract.yaml").read_text(), count=1)
        assert made
        Path("contract.yaml").write_text(text)

    return edit


@pytest.fixture
def accept(contract, as_json):
    def run(code, *parts, flags=(), **more):
        document = as_json(
            "accept", "contract.yaml", write("d.h5", *parts, **more), *flags, code=code
        )
        return pd.DataFrame(document["findings"])

    return run
