"""The cuda backend: devices, memory, timers, caches and sensors."""

import re
import subprocess

import pytest

import harness
from harness import QUICK

pytestmark = pytest.mark.gpu

FAULTY = (harness.plugin("cuda_faults"), "op=copy", "bytes=64Ki", "impl=faulty", *QUICK)


def gpu():
    return next(device for device in harness.as_json("devices") if device["backend"] == "cuda")


def by_fault(rows):
    return rows.set_index(rows.options.str.removeprefix("fault=").replace("", "none"))


def test_a_gpu_has_the_uuid_that_the_driver_lists():
    device = gpu()
    listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=True).stdout
    assert device["uuid"] in re.findall(r"UUID: ([\w-]+)", listed)
    assert device["cores"] > 0 and device["memory_bytes"] > 2**30 and device["clock_mhz"] > 100


def test_every_type_is_filled_scanned_and_gathered_exactly(run):
    types = "dtype=f64,f32,f16,bf16,fp8,int8"
    rows = run("op=copy", "backend=cuda", types, "bytes=8,1000008", "verify=full", *QUICK)
    assert list(rows.status) == ["ok"] * 12
    assert (rows.rel_error == 0).all()


def test_copies_cross_the_bus_both_ways_under_both_timers(run):
    words = ("direction=h2d,d2h", "pinned=false,true", "timer=sync,device", "bytes=4Mi")
    rows = run("op=copy", "backend=cuda", *words, *QUICK)
    assert list(rows.status) == ["ok"] * 8


def test_every_residency_gives_checked_output(run):
    words = ("residency=resident,alloc,upload,roundtrip", "pinned=false,true", "cache=hot,cold")
    rows = run("op=matmul", "backend=cuda", "m=300", "n=200", "k=100", *words, *QUICK)
    assert set(rows.status) == {"ok"}
    assert rows.residency.nunique() == 4


def test_an_operand_past_2_to_the_31_elements_works(run):
    rows = run("op=copy", "backend=cuda", "dtype=int8", f"bytes={2**31 + 4099}", *QUICK)
    assert list(rows.status) == ["ok"]


def test_a_case_too_large_for_the_card_is_oom_and_the_next_one_runs(run):
    memory = gpu()["memory_bytes"]
    rows = run("op=copy", "backend=cuda", "dtype=int8", f"bytes={2 * memory},1Mi", *QUICK)
    rows = rows.sort_values("bytes")
    assert list(rows.status) == ["ok", "oom"]
    assert "GiB" in rows.message.iloc[1]


def test_the_device_timer_never_reads_less_than_a_known_wait(run):
    rows = run("op=wait", "backend=cuda", "us=0,20,1000", "timer=device,sync", "samples=9")
    assert list(rows.status) == ["ok"] * 6
    assert (rows.median_s > rows.us * 1e-6 - 1e-6).all() and (rows.median_s > 0).all()
    assert (rows.min_s < rows.us * 1e-6 + 0.1).all()


def test_work_on_another_stream_never_looks_free_and_spoils_nothing_after_it(run):
    spans = ["default_stream", "waits", "waits_and_leaves_half"]
    faults = ",".join(["none", "other_stream", "half_on_other_stream", *spans])
    rows = by_fault(run(*FAULTY, f"opt.fault={faults}", "timer=device", "repeats=2", code=1))
    assert list(rows.timed_by["none"]) == ["graph", "graph"]
    assert set(rows.status[["other_stream", "half_on_other_stream"]]) == {"wrong"}
    assert rows.message["other_stream"].str.contains("stream").all()
    assert set(rows.timed_by[spans]) == {"span"}
    assert (rows.min_s[spans] > 395e-6).all(), "each half of the copy takes 200 us"


def test_the_sync_timer_waits_for_every_stream(run):
    rows = run(*FAULTY, "opt.fault=default_stream,other_stream,waits")
    assert list(rows.status) == ["ok"] * 3


def test_one_unwritten_element_is_wrong(run):
    rows = run(*FAULTY, "opt.fault=skips_one", "timer=sync,device", code=1)
    assert list(rows.status) == ["wrong"] * 2
    assert rows.message.str.startswith("1 of 16384").all()


def test_a_failed_launch_or_a_stray_write_costs_its_own_row(run):
    rows = by_fault(run(*FAULTY, "opt.fault=bad_launch,bad_address,none", "repeats=2", code=1))
    assert list(rows.status["none"]) == ["ok", "ok"]
    assert set(rows.status.drop("none")) == {"error"}
    assert rows.message["bad_address"].str.contains("illegal memory access").all()


def test_sustained_load_has_power_and_energy(run):
    words = ("op=matmul", "backend=cuda", "size=2048", "timer=device", "max_time=0.6s")
    (row,) = run(*words, "load=sustained").itertuples()
    assert 10 < row.power_w < 2000
    assert row.energy_j == pytest.approx(row.power_w * row.time_s)
    assert row.throttle in ("", "power_cap")
    assert row.clock_mhz > 100 and row.temperature_c > 0 and row.throttled in (0, 1)
