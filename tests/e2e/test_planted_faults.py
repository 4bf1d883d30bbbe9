"""A burn-in of 64 fake devices on eight hosts: each planted fault is named, and nothing else."""

import json
import random
import re
import subprocess
import sys

import pytest

from harness import ksweep, plugin
from jobs import on_nodes
from ksweep_analysis.results.members import members_of
from stand_ins import CARD_FAULTS, NVML

pytestmark = [pytest.mark.full, pytest.mark.alone]

HOSTS = EACH = 8
FLEET = {
    f"FLEET_n{host}": ",".join(f"gpu{host}{ordinal}:Fast" for ordinal in range(EACH))
    for host in range(HOSTS)
} | {"FLEET_CHECKS": "1", **NVML}
# In random order, less those that have one of the faults below.
CARDS = [f"gpu{n:02o}" for n in range(HOSTS * EACH) if n not in (0o03, 0o21, 0o45, 0o67)]
random.Random(25).shuffle(CARDS)
QUIRKS = ["3+2", "5=40", "163+4", "161=9", "165=2"]


def cards(changes):
    return {"NVML_CARDS": ",".join(map(":".join, zip(CARDS, changes, strict=False)))}


FAULTS = {
    "FLEET_SICK": "gpu03:flip,gpu21:skew,gpu45:hot,gpu67:crash",
    "FLEET_SLOW_LINK": "gpu12:gpu56",
    **cards(CARD_FAULTS),
}
SWEEP = """
defaults: {backend: fake, timer: device, warmup: 1, samples: 3}
sweeps:
  - {name: heat, op: matmul, size: [16, 24], verify: every, samples: 20, repeats: 3}
  # Its seconds outweigh the cases that a rank, starved of a core, runs while its neighbours rest.
  - {name: soak, op: matmul, size: 20, verify: every, neighbours: same, load: sustained, repeats: 3}
  - {name: links, op: send_recv, bytes: 64, group: all_pairs}
"""


def burn_in(folder, name, faults, code):
    (folder / "sweep.yaml").write_text(SWEEP)
    words = ("run", "sweep.yaml", "--mode=replicate", plugin("fleet"), "-o", name)
    launch = {"ranks": HOSTS * EACH, "launcher": on_nodes(EACH), "timeout": 900}
    return ksweep(*words, **launch, env=FLEET | faults, cwd=folder, code=code).stderr


def analyze(folder, *words, code):
    command = [sys.executable, "-m", "ksweep_analysis", *words]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds a sound fleet's results, and the contract made of them."""
    folder = tmp_path_factory.mktemp("fleet")
    log = burn_in(folder, "sound.h5", cards(QUIRKS), code=0)
    assert log.count("warning") == log.count("than at the start") == 3
    analyze(folder, "contract", "sound.h5", f"--count={HOSTS * EACH}", code=0)
    return folder


def test_a_sound_fleet_gives_no_finding(folder):
    checked = analyze(folder, "outliers", "sound.h5", "--strict", code=0)
    assert "64 devices" in checked and "1,792 pairs" in checked
    assert "each of 64 devices" in analyze(folder, "accept", "contract.yaml", "sound.h5", code=0)


@pytest.fixture(scope="module")
def log(folder):
    return burn_in(folder, "sick.h5", FAULTS, code=1)


def test_the_run_names_each_device_that_it_can_tell_by_itself(log):
    quiet = "links=0", "generation=3", "lanes=8"  # which are left to the verdict
    told = {card for card, fault in zip(CARDS, CARD_FAULTS, strict=False) if fault not in quiet}
    assert set(re.findall(r"gpu\d\d", log)) == {"gpu03", "gpu45", "gpu67", *told}


@pytest.mark.parametrize("words", [["outliers"], ["accept", "contract.yaml"]])
def test_each_fault_is_named_and_nothing_else(folder, log, words):
    found = json.loads(analyze(folder, *words, "sick.h5", "--format=json", code=1))["findings"]
    named = {(one["uuid"] or one["device"], one["kind"]) for one in found}
    of_the_dead = {
        (name, kind) for name, kind in named if name == "gpu67" or "n6:7" in members_of(name)
    }
    assert ("gpu67", "failed") in of_the_dead
    planted = set(zip(CARDS, CARD_FAULTS.values(), strict=False))
    by_contract = {(card, "link") for card, kind in planted if kind == "bus"}
    assert named - of_the_dead - by_contract - {("gpu03", "unable"), ("n1:2,n5:6", "slow")} == {
        *planted,
        ("gpu03", "mismatch"),
        ("gpu21", "digest"),
        ("gpu45", "throttled"),
        ("n1:2,n5:6", "slow_pair"),
    }
