"""The verdicts are right about as often as docs/analysis.md says, at several kinds of noise."""

import numpy as np
import pytest

import synthetic
import trials
from ksweep_analysis.stats.lags import Fleet
from ksweep_analysis.stats.noise import Timings
from ksweep_analysis.stats.ratios import DEFAULT_DRIFT, Pair


@pytest.mark.full
def test_an_unchanged_machine_seldom_fails_and_a_slower_one_nearly_always():
    outcomes = [
        list(trials.gate_fails(setting, seed, ["none", "all"]))
        for setting in trials.GATES.values()
        for seed in range(12)
    ]
    unchanged, slower = np.mean(outcomes, axis=0)
    assert unchanged < 0.05
    assert slower > 0.95


def test_one_slow_case_among_sixty_is_caught():
    assert all(next(trials.gate_fails(trials.GATES["quiet"], s, ["one"])) for s in range(20))


@pytest.mark.parametrize("title", ["typical", "no repeats, noisy", "eight devices"])
def test_intervals_hold_the_true_ratio_without_being_idly_wide(title):
    logs, margins = [], []
    for seed in range(0, 20, 2):
        sides = (trials.matched(trials.draw(trials.GATES[title], s), s) for s in (seed, seed + 1))
        ratio = Pair(*map(Timings, sides), DEFAULT_DRIFT).per_case()
        logs += list(ratio.log)
        margins += list(ratio.variance.margin(0.025))
    assert np.mean(np.abs(logs) < margins) > 0.93
    assert np.median(margins) < 3 * 1.96 * np.sqrt(np.mean(np.square(logs)))


@pytest.mark.parametrize(("slow", "fails"), [("none", False), ("all", True), ("one", True)])
def test_the_command_gives_the_same_verdicts_from_files(analyze, slow, fails):
    setting = trials.GATES["typical"]
    synthetic.write("base.h5", trials.draw(setting, 0), seed=0)
    synthetic.write("other.h5", trials.draw(setting, 1, trials.SLOWDOWNS[slow]), seed=1)
    done = analyze("compare", "base.h5", "other.h5", "--fail-below=0.97", code=None)
    assert ("FAIL" in done.out) == fails


@pytest.mark.parametrize("title", trials.MISHAPS)
def test_stalls_humps_and_few_samples_hide_no_side_or_device_that_is_half_as_fast(title):
    for seed in range(2):
        unchanged, halved, named = trials.despite(trials.MISHAPS[title], seed)
        assert (unchanged != "regression", halved, named) == (True, "regression", {"Acme G1-0"})


@pytest.mark.full
def test_a_device_8_percent_slow_is_named_and_no_other():
    right = [
        trials.names_the_slow_device_alone(setting, seed)
        for setting in trials.FLEETS.values()
        for seed in range(6)
    ]
    assert np.mean(right) > 0.95


@pytest.mark.parametrize("title", trials.FLEETS)
def test_a_sound_fleet_has_no_outlier(title):
    for seed in range(3):
        rows = trials.matched(trials.draw(trials.FLEETS[title], seed), seed)
        assert not any(lag.sure for lag in Fleet(rows, 0.05).lags())


@pytest.mark.full
@pytest.mark.parametrize("title", trials.GATES)
def test_each_kind_of_noise_meets_the_rates_on_its_own(title):
    setting = trials.GATES[title]
    outcomes = [list(trials.gate_fails(setting, s, ["none", "all"])) for s in range(200)]
    unchanged, slower = np.mean(outcomes, axis=0)
    assert unchanged < 0.05
    assert slower > 0.95
