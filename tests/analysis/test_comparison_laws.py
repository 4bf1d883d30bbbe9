"""The laws of claims, for `compare` and `audit`, over random fleets, faults and evidence."""

import json
import os
from contextlib import redirect_stdout
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from ksweep_analysis.cli import main
from ksweep_analysis.results.schema import LATER
from synthetic import Machine, Noise, in_turn, mixed, write

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("KSWEEP_EXAMPLES", 5)),
    phases=[Phase.generate],
)
seeds = st.integers(0, 2**31)


def fleet(seed, run_seed):
    """One fleet for each `seed`, measured anew for each `run_seed`."""
    devices, cases, repeats = np.random.default_rng(seed).integers((2, 2, 2), (9, 7, 4))
    machine = Machine(devices=devices, noise=Noise(sample=0.003, row=0.003))
    return in_turn(machine.measure(mixed(cases), repeats, [seed, run_seed]))


def part_of(rows, random, *shapes):
    """The rows that share some columns with a random one."""
    columns = list(shapes[random.integers(len(shapes))])
    return (rows[columns] == rows[columns].iloc[random.integers(len(rows))]).all(axis="columns")


DEVICE, CASE, CELL = ["uuid"], ["problem_id"], ["uuid", "problem_id"]


def spoilt(rows, random, *shapes):
    bad = part_of(rows, random, *shapes)
    if random.random() < 0.25:
        return rows.assign(
            status=rows.get("status", pd.Series("ok", rows.index)).mask(bad, "wrong")
        )
    return rows.assign(true_s=rows["true_s"].mask(bad, rows["true_s"] * random.uniform(1.3, 4)))


def verdict(*arguments):
    with redirect_stdout(StringIO()) as out:
        code = main([*arguments, "--format=json"])
    document = json.loads(out.getvalue())
    assert code == {"pass": 0, "fail": 1, "inconclusive": 3}[document["verdict"]]
    assert document["not_covered"]
    return document["verdict"]


def gate(before, *after, **more):
    files = write("a.h5", before), write("b.h5", *after, **more)
    return verdict("compare", *files, "--fail-below=0.95")


@pytest.mark.full
@seeded
@given(seeds)
def test_compare_passes_a_sound_fleet_only_with_all_its_evidence(seed):
    before, after, random = fleet(seed, 0), fleet(seed, 1), np.random.default_rng(seed)
    assert gate(before, after) == "pass"
    assert gate(before, after[~part_of(after, random, DEVICE, CASE, CELL)]) != "pass"
    assert gate(before[~part_of(before, random, CASE)], after) == "inconclusive"


@pytest.mark.full
@seeded
@given(seeds)
def test_no_later_launch_and_no_further_bad_device_undoes_a_failed_comparison(seed):
    before, random = fleet(seed, 0), np.random.default_rng(seed)
    after = spoilt(fleet(seed, 1), random, DEVICE, CASE, CELL)
    assert gate(before, after) == "fail"
    again = [fleet(seed, n).eval(f"repeat = repeat + {4 * n}").assign(run=1) for n in range(2, 8)]
    assert gate(before, after, *again) == "fail"
    assert gate(before, spoilt(after, random, DEVICE)) == "fail"


def test_a_slow_device_is_named_in_its_own_fleet_and_in_another(as_json):
    machine = Machine(devices=32, noise=Noise(sample=0.003, row=0.003))
    rows = machine.measure(mixed(6), 2, 1).eval(
        "true_s = true_s * (1 + 0.3 * (host == 'n5') * (ordinal == 2))"
    )
    write("a.h5", machine.measure(mixed(6), 2))
    for prefix in "", "new ":
        write("b.h5", rows.assign(uuid=prefix + rows["uuid"]))
        (found,) = as_json("compare", "a.h5", "b.h5", "--fail-below=0.97", code=1)["findings"]
        assert (found["uuid"], found["verdict"]) == (prefix + "Acme G1-22", "regression")


def test_a_failure_that_was_measured_again_stays_lost():
    after = fleet(0, 1)
    assert gate(fleet(0, 0), after, attempts=after[:1].assign(status="crashed")) == "fail"


def audit(first, *second, **more):
    return verdict(
        "audit", write("a.h5", first, method=3), write("b.h5", *second, method=3, **more)
    )


@pytest.mark.full
@seeded
@given(seeds, st.sampled_from([{"finished": np.nan}, {"complete": 0}]))
def test_audit_passes_sound_files_only_with_all_their_evidence(seed, stopped):
    first, second, random = fleet(seed, 0), fleet(seed, 1), np.random.default_rng(seed)
    assert audit(first, second) == "pass"
    gone = part_of(second, random, CASE, CELL, ["repeat"], [*CELL, "repeat"])
    assert audit(first, second[~gone]) != "pass"
    assert audit(first, second.assign(started=second["started"].mask(gone))) != "pass"
    assert audit(first, second, **stopped) == "inconclusive"


BAD_ROWS = [{"warmup": 0}, {"impl": "mine"}, {"status": "wrong"}, {"rel_error": 1, "tolerance": 0}]
BAD_LAUNCHES = [
    {"unused": "cuda=3"},
    {"share": True},
    {"expect": '["gpu=64"]'},
    {"hashes": "1  p.so"},
]


@pytest.mark.full
@seeded
@given(seeds, st.sampled_from(BAD_ROWS), st.sampled_from(BAD_LAUNCHES))
def test_no_later_launch_and_no_further_bad_device_undoes_a_failed_audit(seed, columns, options):
    first, sound, random = fleet(seed, 0), fleet(seed, 1), np.random.default_rng(seed)
    bad = part_of(sound, random, DEVICE, CELL)
    assert audit(first, sound[~bad], sound[bad].assign(**columns)) == "fail"
    again = fleet(seed, 2).eval("repeat = repeat + 4").eval("started = started + 999").assign(run=1)
    longer = pd.concat(
        [first, fleet(seed, 3).eval("repeat = repeat + 4").eval("started = started + 999")]
    )
    assert audit(longer, sound, again) == "pass"
    assert audit(longer, sound[~bad], sound[bad].assign(**columns), again) == "fail"
    ((name, value),) = options.items()
    assert audit(longer, sound, again, **{name: [value, LATER["runs"].get(name, "")]}) == "fail"
    bad |= part_of(sound, random, DEVICE)
    assert audit(first, sound[~bad], sound[bad].assign(**columns)) == "fail"
