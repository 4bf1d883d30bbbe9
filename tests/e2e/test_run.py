"""The main job: a sweep in, one file out, and an exit code that says how it went."""

import re
import shutil
import subprocess

import h5py
import numpy as np
import pandas as pd
import pytest

from harness import QUICK, has_gpu, ksweep, read

CONTRACT_COLUMNS = """case_id problem_id sweep name op tier backend impl dtype problem timer
    residency pinned cache load threads verify warmup samples precision options env repeat run
    device rank host model shared members algorithm started status message rel_error tolerance
    median_s mean_s min_s max_s stddev_s ci_low_s ci_high_s setup_s wall_s sample_offset
    sample_count calls_per_sample converged flop_count byte_count gflops gbytes_s busbw_gbytes_s
    power_w energy_j clock_mhz temperature_c throttled m n k batch trans_a kind layout bytes us
    group"""

TINY = ("op=matmul", "backend=cpu", "size=8", *QUICK)


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    path = tmp_path_factory.mktemp("resnet") / "r.h5"
    words = ("resnet50", "batch=1", "backend=cpu", "warmup=1", "samples=7", "--label=máquina A")
    done = ksweep("run", *words, "--cpu-unit=core", "--share", "-o", path, ranks=2)
    return path, done


def test_two_ranks_measure_resnet50_into_one_file(resnet):
    path, done = resnet
    rows = read(path)
    assert list(rows.status) == ["ok"] * 23
    assert set(rows["rank"]) == {0, 1}
    assert list(rows.name[:2]) == ["stem", "stage2_reduce_first"]
    assert (rows.rel_error <= rows.tolerance).all()
    assert "stem" in done.stdout and "23 ok, 0 skipped, 0 failed" in done.stdout
    assert "23/23 done, 0 failed" in done.stderr and "\r" not in done.stderr
    assert [file.name for file in path.parent.iterdir()] == ["r.h5"]


def test_the_file_is_plain_packed_and_checksummed(resnet):
    with h5py.File(resnet[0]) as file:
        assert file.attrs["format_version"] == 1
        assert sorted(file) == [
            "attempts",
            "columns",
            "devices",
            "results",
            "runs",
            "samples",
            "sensors",
            "workloads",
        ]
        frame = pd.DataFrame(file["results"][:])
        assert set(CONTRACT_COLUMNS.split()) <= set(frame)
        assert all(dataset.fletcher32 for dataset in file.values())
        assert file["results"].compression == "gzip"
        kind = file["results"].dtype
        assert kind.itemsize == sum(kind[name].itemsize for name in kind.names)
        assert kind["name"].itemsize == max(map(len, frame.name))
        assert h5py.check_string_dtype(kind["name"]).encoding == "utf-8"
    assert set(frame.m) == {-1} and set(frame.trans_a) == {-1} and set(frame.kind) == {b""}


@pytest.mark.skipif(not shutil.which("h5dump"), reason="needs hdf5-tools")
def test_h5dump_reads_the_file(resnet):
    assert b'"stem' in subprocess.run(["h5dump", resnet[0]], capture_output=True, check=True).stdout


def test_statistics_and_rates_follow_from_the_raw_samples(resnet):
    with h5py.File(resnet[0]) as file:
        samples = file["samples"][:]
    rows = read(resnet[0])
    assert len(samples) == 23 * 7
    for row in rows.itertuples():
        own = samples[row.sample_offset : row.sample_offset + row.sample_count]
        expected = (np.median(own), own.mean(), own.min(), own.max(), own.std(ddof=1))
        assert (row.median_s, row.mean_s, row.min_s, row.max_s, row.stddev_s) == pytest.approx(
            expected
        )
        assert row.ci_low_s <= row.median_s <= row.ci_high_s
        assert row.gflops == pytest.approx(row.flop_count / row.median_s / 1e9)
        assert 0 < row.setup_s < row.wall_s


def test_rows_point_to_their_device_and_run(resnet):
    rows, devices, runs = (read(resnet[0], name) for name in ("results", "devices", "runs"))
    assert list(devices.uuid[rows.device]) == list(rows.uuid)
    assert list(devices.model[rows.device]) == list(rows.model)
    assert set(rows.run) == {0}
    (launch,) = runs.itertuples()
    assert (launch.label, launch.ranks) == ("máquina A", 2)
    assert launch.command.startswith("ksweep run resnet50 batch=1")
    assert "stage5_expand" in launch.sweep
    assert rows.library[0] and rows.library[0] in launch.libraries
    assert launch.started <= rows.started.min() <= rows.started.max() <= launch.finished


def test_flop_count_does_not_overflow_32_bits(run):
    rows = run("op=matmul", "backend=cuda", "size=2048", env={"CUDA_VISIBLE_DEVICES": ""}, code=1)
    assert list(rows.flop_count) == [17179869184]


def test_a_file_is_overwritten_only_with_force(run, out):
    run(*TINY)
    before = out.read_bytes()
    assert "--force" in ksweep("run", *TINY, "-o", out, code=2).stderr
    assert "one of them" in ksweep("run", *TINY, "--force", "--resume", "-o", out, code=2).stderr
    assert out.read_bytes() == before


def test_results_go_through_a_symbolic_link(run, out, tmp_path):
    run(*TINY)
    link = tmp_path / "latest.h5"
    link.symlink_to(out)
    ksweep("run", *TINY, "repeats=2", "--resume", "-o", link)
    assert link.is_symlink() and len(read(out)) == 2


@pytest.mark.parametrize("target", ["no/such/folder/r.h5", ".", "/dev/null", "/proc/r.h5"])
def test_an_unwritable_target_is_refused_before_measuring(target, tmp_path):
    done = ksweep("run", "op=wait", "us=100000000", "--force", "-o", target, cwd=tmp_path, code=2)
    assert "cannot write" in done.stderr


@pytest.mark.parametrize("entry", ["transa: true", "k: 0", "dtype: f31"])
def test_a_bad_sweep_exits_2_on_every_rank_with_one_message(entry, tmp_path):
    sweep = tmp_path / "gemm.yaml"
    sweep.write_text(f"sweeps:\n  - op: matmul\n    size: 8\n    {entry}\n")
    (tmp_path / "r.h5").write_text("earlier results")
    each_rank = ("sh", "-c", '"$0" "$@"; echo "exit $?"')
    done = ksweep("run", sweep, "--force", "-o", "r.h5", ranks=3, launcher=each_rank, cwd=tmp_path)
    assert done.stdout.split("\n") == ["exit 2"] * 3 + [""]
    (message,) = [line for line in done.stderr.splitlines() if line.startswith("ksweep")]
    assert "gemm.yaml:4: " in message
    assert sorted(file.name for file in tmp_path.iterdir()) == ["gemm.yaml", "r.h5"]
    assert (tmp_path / "r.h5").read_text() == "earlier results"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["rnu"], 'did you mean "run"'),
        (["report", "r.h5"], "`ksweep-analyze` has report"),
        (["run", "--resum"], "did you mean --resume"),
        (["run", *TINY, "--mode=copy"], "--mode: "),
        (["run", *TINY, "--expect=cuda"], "BACKEND=COUNT"),
        (["run", *TINY, "--expect=cdua=1"], '"cuda"'),
        (["run", *TINY, "--plugin=absent.so"], "absent.so"),
        (["run", *TINY, "--force", "-o", "r.h5.journal"], "without .journal"),
        (["plan", "demo", "conv"], "one sweep file"),
        (["show"], "one results file"),
        (["ops", "matmull"], '"matmul"'),
    ],
)
def test_a_bad_command_line_gets_one_line(words, message, tmp_path):
    (line,) = ksweep(*words, cwd=tmp_path, code=2).stderr.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_ops_lists_the_types_of_every_op():
    listed = dict(re.findall(r"(?ms)^(\w+) \(L.*?^  dtype +(.*?)  ", ksweep("ops").stdout))
    assert listed.pop("scaled_matmul") == "fp8"
    assert all("f32" in types.split(", ") for types in listed.values())
    assert listed["copy"] == listed["send_recv"] == "f64, f32, f16, bf16, fp8, int8"


@pytest.mark.parametrize("name", ["run", "plan", "show", "devices", "ops", "recover"])
def test_every_command_has_help(name):
    assert f"  {name} " in ksweep("--help").stdout
    assert f"ksweep {name}" in ksweep(name, "--help", env={"LC_ALL": "C"}).stdout


def test_a_skip_fails_the_run_only_if_strict_or_nothing_was_measured(run):
    assert list(run(*TINY, "threads=1,60000").status) == ["ok", "unsupported"]
    run(*TINY, "threads=1,60000", "--strict", code=1)
    run(*TINY, "threads=60000", code=1)


def test_a_group_that_the_job_cannot_have_is_no_skip_for_strict(run):
    rows = run("op=all_reduce", "bytes=8", "backend=cpu", "group=world,pairs", *QUICK, "--strict")
    assert list(rows.reason) == ["", "no_group"] and "two nodes" in rows.message[1]


def test_resuming_with_a_longer_max_time_measures_shorter_sustained_rows_again(out):
    words = (
        "run",
        "op=wait",
        "us=100",
        "backend=cpu",
        "impl=sleep",
        "load=burst,sustained",
        "--resume",
        "-o",
        out,
    )
    for max_time, runs in ("0.1s", [0, 0]), ("0.2s", [0, 1]), ("0.1s", [0, 1]):
        ksweep(*words, f"max_time={max_time}")
        assert list(read(out).run) == runs


def test_quiet_leaves_only_the_results(out):
    done = ksweep("run", *TINY, "--quiet", "--cpu-unit=node", "-o", out)
    assert done.stderr == "" and "1 ok" in done.stdout
    assert "needs --by" in ksweep("run", *TINY, "--resume", "--baseline=8", "-o", out).stderr


def test_without_a_driver_cpu_cases_run_and_cuda_says_why_not(run):
    if has_gpu():
        pytest.skip("this machine has a GPU")
    rows = run("op=matmul", "size=8", "backend=cpu,cuda", *QUICK).set_index("backend")
    assert dict(rows.status) == {"cpu": "ok", "cuda": "unavailable"}
    reason = rows.message["cuda"]
    assert "driver" in reason or "not built" in reason
    assert rows.device["cuda"] == -1 and np.isnan(rows.gflops["cuda"])
    assert reason in ksweep("ops", "matmul").stdout


def test_ops_lists_parameters_types_implementations_and_options():
    listing = ksweep("ops", "fft").stdout
    for word in ("inverse", "c2r", "elements", "f64", "fftw", "cufft", "opt.plan", "max_time"):
        assert word in listing
    assert "conv2d" not in listing
