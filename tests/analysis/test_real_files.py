"""Files from the real ksweep, through every command."""

from functools import partial

import h5py
import pandas as pd
import pytest
from pytest import approx

import harness
import ksweep_analysis
import synthetic
from ksweep_analysis.cli import main
from ksweep_analysis.results.reader import read_results
from ksweep_analysis.results.schema import COLUMNS, Roles, kinds
from pages import assert_every_chart_is_drawn, charts, lines
from synthetic import SENSOR_KINDS

SWEEP = """
defaults: {backend: cpu, warmup: 1, samples: 8, repeats: 2}
sweeps:
  - {name: "<script>alert(1)</script>", op: matmul, size: [16, 32, 64], backend: [cpu, fake]}
  - {name: "=1+1", op: fft, n: [8, 64], batch: [1, 16], opt: {plan: [estimate, measure]}}
  - {op: copy, bytes: [4Ki, 1Mi]}
  - {op: wait, us: 0}
  - {op: fft, n: 8, dtype: int8}
"""
FLEET = harness.plugin("fleet")


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    (folder / "sweep.yaml").write_text(SWEEP)
    harness.ksweep("run", "sweep.yaml", FLEET, "--label=real", "-o", "real.h5", cwd=folder)
    return folder / "real.h5"


def run_on_fakes(name, fleet, *args):
    """The device timer reads 100 µs on a Fast device, and 200 µs on any other."""
    sweep = ("op=matmul", "size=8,16", "backend=fake", "timer=device", *harness.QUICK, *args)
    ranks = fleet.count(":")
    harness.ksweep("run", *sweep, FLEET, "-o", name, ranks=ranks, env={"FLEET": fleet})
    return name


def test_the_schema_and_the_synthetic_files_have_the_real_columns(real):
    cases = [synthetic.matmul(8), synthetic.fft(8, 1), synthetic.copy(8), synthetic.wait(0)]
    made = synthetic.write("made.h5", synthetic.Machine().measure(cases))
    with h5py.File(real) as file, h5py.File(made) as imitation:
        for dataset in COLUMNS:
            ours, theirs = (
                {name: f[dataset].dtype[name].kind for name in f[dataset].dtype.names}
                for f in (imitation, file)
            )
            assert kinds(dataset).items() <= ours.items() <= theirs.items()
        sensors = file["sensors"].dtype
        assert all(sensors[name].kind == kind for name, kind in SENSOR_KINDS.items())
    assert Roles.joined([]).default.items() <= read_results([real]).roles.default.items()


def test_the_package_has_ksweeps_version(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out.strip() in harness.ksweep("--version").stdout.split()


def test_chromium_draws_a_real_report_and_works_its_filter(real, analyze, open_report):
    analyze("report", real)
    page = open_report("report.html")
    assert all(charts("report.html")[name] for name in ("sizes", "grids", "ratios", "crossover"))
    assert_every_chart_is_drawn(page, "report.html")
    assert "matmul: <script>alert(1)</script>" in page.inner_text("#sizes")
    page.fill("#filter", "fft n=64 batch=16 plan=measure")
    assert [line[4] for line in lines(page, "rows")] == ["n=64 batch=16"] * 2
    page.fill("#filter", "unsupported")
    assert [line[3] for line in lines(page, "rows")] == ["int8"] * 2


def test_a_real_export_has_each_rows_samples(real, analyze):
    analyze("export", real, "--samples", "-o", "out.parquet")
    table = pd.read_parquet("out.parquet").query("status == 'ok'").groupby("case_id")
    assert table["sample_s"].median().tolist() == approx(table["median_s"].first().tolist())
    assert set(ksweep_analysis.load(real)["label"]) == {"real"}


def test_a_real_file_equals_itself_and_compares_by_an_option(real, as_json):
    document = as_json("compare", real, real, "--only=backend=cpu", "--fail-below=0.999", code=None)
    assert {case["ratio"] for case in document["cases"]} == {1}
    assert len(as_json("compare", real, "--by=opt.plan", "--baseline=estimate")["cases"]) == 4


def test_two_real_machines_get_their_true_ratio(as_json):
    fast = run_on_fakes("fast.h5", "a:Fast")
    slow = run_on_fakes("slow.h5", "a:Slow,b:Slow")
    prices = ("--price=fast=1", "--price=slow=2")
    overall = as_json("compare", fast, slow, "--fail-below=0.97", *prices, code=1)["summary"][0]
    assert [overall[f"{of}ratio"] for of in ("", "per_node_", "per_price_")] == approx(
        [0.5, 1, 0.5]
    )


def test_in_a_real_fleet_the_other_model_is_named_and_so_is_a_device_that_slows(as_json):
    path = run_on_fakes("fleet.h5", "a:Fast,b:Fast,c:Fast,d:Slow", "--mode=replicate")
    document = as_json("outliers", path, code=1)
    assert [(found["kind"], found["uuid"]) for found in document["findings"]] == [
        ("odd_model", "d")
    ]
    assert document["checked"] == ["Fast: 3 devices, 2 cases"]
    assert document["warnings"] == ["Slow: speeds not checked; that takes 3 devices"]
    with h5py.File(path, "r+") as file:
        rows = file["results"][:]
        for name in "time_s", "min_s":
            rows[name][rows["uuid"] == b"b"] *= 1.08
        file["results"][:] = rows
    (found,) = as_json("outliers", path, "--only=model=Fast", code=1)["findings"]
    assert (found["uuid"], found["device"], found["slowdown"]) == ("b", "fake:1", approx(0.08))


def test_a_device_that_was_retired_fails_after_a_retry_until_it_is_declared_repaired(as_json):
    words = ("op=matmul", "size=8,12,16,20", "backend=fake", "timer=device", "samples=3")
    words += (harness.plugin("fleet"), "--mode=replicate", "-o", "a.h5")
    env = {"FLEET": "a:Fast,b:Fast,c:Fast"}
    run = partial(harness.ksweep, "run", *words, ranks=3)
    run(env=env | {"FLEET_SICK": "b:crash"}, code=1)
    run("--retry-failed", env=env)
    (found,) = as_json("outliers", "a.h5", code=1)["findings"]
    assert (found["kind"], found["uuid"]) == ("failed", "b")
    as_json("outliers", "a.h5", "--repaired=b")


def test_the_procurement_sweep_does_not_flatter():
    cases = harness.as_json("plan", harness.ROOT / "sweeps/procurement.yaml")
    timed = [case for case in cases if case["sweep"] not in ("launch", "node")]
    assert {(case["load"], case["cache"]) for case in timed} == {("sustained", "cold")}
    assert {case["repeat"] for case in cases} == {0, 1, 2}
