"""What each setting puts inside and outside a timed call, as traced by the fake backend."""

import re

import h5py
import numpy as np
import pytest

from harness import QUICK, plugin

MATMUL = ("op=matmul", "backend=fake", "m=5", "n=7", "k=9", plugin("fleet"))


@pytest.fixture
def trace(run, tmp_path):
    def traced(*settings):
        path = tmp_path / "trace"
        rows = run(*MATMUL, "warmup=2", "samples=3", *settings, env={"FLEET_TRACE": str(path)})
        assert list(rows.status) == ["ok"]
        return path.read_text()

    return traced


# Each sample starts after a sync: two calls of warm-up, three samples, and the checked one. The
# check follows.
@pytest.mark.parametrize(
    ("settings", "pattern"),
    [
        ("residency=resident", "AAAIIPSE(SRS){5}PSRS"),
        ("residency=alloc", "AAAIIPSE(SFARS){5}PSFAPRS"),
        ("residency=upload", "AAAAIDIPSE(SURS){5}PSURS"),
        ("residency=roundtrip", "AAAAAIDIPDSE(SURDS){5}PDSURDSU"),
        ("residency=roundtrip pinned=true", "AaAAaIDIPDSE(SURDS){5}PDSURDSU"),
        ("cache=cold", "AAAIIPSE(ESRS){5}PESRS"),
    ],
)
def test_a_timed_call_holds_what_its_settings_say_and_no_more(trace, settings, pattern):
    events = trace(*settings.split())
    assert re.match(pattern + "C", events), events
    assert events.upper().count("A") == events.count("F")


def test_a_cold_sample_of_several_calls_gives_each_its_own_operands(trace):
    events = trace("cache=cold", "timer=device")
    calls = len(re.search("ES(R+)C", events)[1])
    assert calls > 1 and events.partition("C")[0].count("A") == 3 * calls


def test_each_hot_sample_of_several_calls_warms_the_cache_anew(trace):
    assert len(re.findall("ERS", trace("timer=device"))) == 3


@pytest.mark.parametrize("cache", ["hot", "cold"])
def test_each_sustained_sample_finds_its_place_in_the_cache_anew(trace, cache):
    events = trace("timer=device", "load=sustained", f"cache={cache}")
    assert re.search("(ESR{300,}){3}P", events[-5000:]), events[-5000:]


def test_a_call_that_cannot_be_recorded_is_waited_for_and_its_row_says_so(run, tmp_path):
    env = {"FLEET": "a:Fast", "FLEET_TRACE": str(tmp_path / "trace")}
    sick = env | {"FLEET_SICK": "a:unrecordable"}
    (row,) = run(*MATMUL, "timer=device", "samples=3", env=sick).itertuples()
    assert (row.status, row.timed_by) == ("ok", "span") and "cannot be recorded" in row.message
    assert row.min_s > 190e-6, "the call sleeps for 200 us, and a recording would read 100"
    assert "RR" not in (tmp_path / "trace").read_text()
    rows = run(*MATMUL, "timer=device,sync", *QUICK, env=env)
    assert dict(zip(rows.timer, rows.timed_by, strict=True)) == {"device": "graph", "sync": "sync"}


def test_the_device_timer_gives_the_devices_time_per_call(run):
    (row,) = run(*MATMUL, "timer=device").itertuples()
    assert row.median_s == pytest.approx(100e-6) and row.calls_per_sample > 1
    assert row.converged and row.threads == -1
    assert (row.clock_mhz, row.temperature_c, row.throttled) == (1500, 60, 0)
    assert np.isnan([row.power_w, row.energy_j, row.busbw_gbytes_s]).all()


def test_the_device_timer_is_for_resident_data_only(run):
    rows = run(*MATMUL, "timer=device", "residency=resident,roundtrip", *QUICK)
    assert list(rows.status) == ["ok", "unsupported"]


def test_a_sustained_load_has_a_lead_in_and_has_its_energy_from_the_counter(run):
    (row,) = run(*MATMUL, "timer=device", "load=sustained", "max_time=1.5s").itertuples()
    assert row.setup_s >= 1 and row.wall_s >= row.setup_s + 2
    assert row.power_w == pytest.approx(300, rel=0.15)
    assert row.energy_j == pytest.approx(row.power_w * 100e-6)
    assert row.throttled == 1 and row.converged


def test_a_sustained_rate_is_time_over_calls_and_outlasts_the_timeout(run):
    words = ("op=wait", "impl=sleep", "us=300", "load=sustained", "max_time=2s", "timeout=1s")
    (row,) = run(*words).itertuples()
    assert row.status == "ok" and row.time_s == row.mean_s
    assert row.ci_low_s <= row.time_s <= row.ci_high_s
    assert 1.9 <= row.time_s * row.calls_per_sample * row.sample_count <= row.wall_s - row.setup_s


def test_a_long_series_is_merged_and_lasts_as_long_as_asked(run, out):
    # A consumed input keeps a CPU's samples as short as 10 us.
    words = ("op=fft", "backend=cpu", "kind=c2r", "n=4096", "threads=1", "load=sustained")
    (row,) = run(*words, "max_time=3s").itertuples()
    assert row.wall_s >= row.setup_s + 3 and 4096 <= row.sample_count < 8192
    with h5py.File(out) as file:
        assert file["samples"][:].mean() == pytest.approx(row.time_s)
    assert row.gflops == pytest.approx(row.flop_count / row.time_s / 1e9)


def test_times_are_wall_time_and_only_short_calls_are_repeated(run):
    rows = run("op=wait", "impl=sleep", "us=0,20000", "warmup=1", "samples=9").set_index("us")
    assert rows.min_s[20000] >= 0.02 and rows.calls_per_sample[20000] == 1
    assert rows.calls_per_sample[0] > 10
    assert list(rows.sample_count) == [9, 9]


def test_sampling_ends_at_max_time_and_says_that_it_did_not_converge(run):
    (row,) = run(
        "op=wait", "impl=sleep", "us=1000", "precision=0.0001%", "max_time=0.3s"
    ).itertuples()
    assert not row.converged and row.wall_s >= 0.3 and row.sample_count <= 300


def test_few_samples_give_no_interval(run):
    (row,) = run("op=wait", "backend=cpu", "us=100", *QUICK).itertuples()
    assert np.isnan([row.ci_low_s, row.ci_high_s]).all() and not row.converged


def test_every_regime_runs_on_the_cpu_with_a_consumed_input(run):
    regimes = ("residency=resident,alloc,upload,roundtrip", "cache=hot,cold", "timer=sync,device")
    rows = run("op=fft", "backend=cpu", "kind=c2r", "n=24", "batch=3", *regimes, *QUICK)
    assert list(rows.status) == ["ok"] * 16
