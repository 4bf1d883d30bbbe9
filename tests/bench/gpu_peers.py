"""The GPU parts of peers.py. The absolute targets are those of an H100 SXM."""

import contextlib
import datetime
import math
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import torch
import triton

import harness
import torch_peer

SWEEPS = harness.ROOT / "sweeps"
PASSES = 5
GEMMS = [
    *[(size, size, size) for size in (512, 768, 1024, 1536, 2048, 3072, 4096, 8192)],
    *[
        (tokens, n, k)
        for tokens in (16, 512, 4096)
        for n, k in ((6144, 4096), (14336, 4096), (4096, 14336), (28672, 4096))
    ],
]
# The least geometric mean of each op over PyTorch: 0.97 where both call the same cuDNN kernels.
TRAINING_OPS = {
    **dict.fromkeys(("attention", "attention_backward"), 0.97),
    **dict.fromkeys(("conv2d_backward_data", "conv2d_backward_weights"), 0.97),
    **dict.fromkeys(("batch_norm", "batch_norm_backward", "rms_norm", "layer_norm_backward"), 1),
}
SCIENTIFIC_OPS = dict.fromkeys(("matmul", "solve", "eigh", "spmv"), 0.97) | dict(triad=1, gather=1)
FFT_LENGTHS = "n=4..16Mi/x4,243,59049,3125,390625,2401,823543,361,65535,1048577"


@dataclass
class Figure:
    name: str
    value: float
    peer: str = ""
    least: float = -math.inf
    most: float = math.inf

    @property
    def met(self) -> bool:
        return self.least <= self.value <= self.most

    def __str__(self) -> str:
        target = f">= {self.least:g}" if self.most == math.inf else f"<= {self.most:g}"
        verdict = "met" if self.met else "MISSED"
        return f"{self.name:<58} {self.value:>8.4g}  {target:<8} {verdict:<7} {self.peer}"


def describe_machine() -> str:
    name = torch.cuda.get_device_name()
    pytorch = f"PyTorch {torch.__version__} with its own cuDNN {torch.backends.cudnn.version()}"
    return f"{name}; {pytorch}, Triton {triton.__version__}"


def ranges_percent(rows: pd.DataFrame) -> pd.Series:
    times = rows.groupby("problem").median_s
    return 100 * (times.max() - times.min()) / times.median()


def do_bench_passes(problems: pd.DataFrame) -> pd.DataFrame:
    order, shuffler, rows = list(problems.itertuples()), random.Random(1), []
    triton.testing.do_bench(torch_peer.call_of(order[0]))  # loads the libraries, untimed
    for _ in range(PASSES):
        shuffler.shuffle(order)
        for row in order:
            started_s = time.perf_counter()
            median_ms = triton.testing.do_bench(torch_peer.call_of(row), return_mode="median")
            rows.append((row.problem, 1e-3 * median_ms, time.perf_counter() - started_s))
    return pd.DataFrame(rows, columns=["problem", "median_s", "wall_s"])


def mean_logged_w(log: str, start_s: float, end_s: float) -> float:
    readings_w = []
    for line in log.splitlines():
        stamp, watts = line.split(",")
        moment = datetime.datetime.strptime(stamp, "%Y/%m/%d %H:%M:%S.%f")
        if start_s <= moment.timestamp() <= end_s:
            readings_w.append(float(watts))
    return statistics.mean(readings_w)


def over_torch(name: str, rows: pd.DataFrame, least_means: dict[str, float]) -> Iterator[Figure]:
    """The default implementation of each op, beside the fastest row of impl=torch."""
    failed = rows.query("status != 'ok'")
    print(failed[["op", "impl", "problem", "status", "message"]].to_string(index=False))
    yield Figure(f"{name} rows that are not ok", len(failed), f"of {len(rows)}", most=0)

    rows = rows.query("status == 'ok'").eval("us = 1e6 * time_s").sort_values("us")
    ours, theirs = rows.query("impl != 'torch'"), rows.query("impl == 'torch'")
    keys = ["op", "dtype", "problem"]
    pairs = ours.merge(theirs.drop_duplicates(keys), on=keys, suffixes=("", "_torch"))
    pairs = pairs.eval("ratio = us_torch / us").sort_values(["op", "ratio"])
    columns = [*keys, "us", "us_torch", "ratio", "algorithm", "algorithm_torch"]
    print(pairs[columns].round(3).to_string(index=False))
    for op, each in pairs.groupby("op"):
        mean = statistics.geometric_mean(each.ratio)
        peer = f"{len(each)} cases on {each.library.iloc[0] or 'our own kernel'}"
        yield Figure(f"{op} over PyTorch, geometric mean", mean, peer, least=least_means[op])
        yield Figure(f"{op} over PyTorch, lowest", each.ratio.min(), least=0.9)


@dataclass
class Bench:
    folder: Path
    shapes: Path | None

    def run(self, name: str, *words: str | Path) -> pd.DataFrame:
        path = self.folder / f"{name}.h5"
        harness.ksweep("run", *words, "backend=cuda", "timer=device", "-o", path, "--force")
        return harness.read(path).query("status == 'ok'")

    def gemms(self) -> tuple[str, ...]:
        shapes = self.folder / "gemms.csv"
        pd.DataFrame(GEMMS, columns=["m", "n", "k"]).to_csv(shapes, index=False)
        return ("op=matmul", "dtype=f16", "trans_b=true", f"shapes={shapes}", "--shuffle")

    def repeatability(self) -> Iterator[Figure]:
        started_s = time.perf_counter()
        ours = self.run("repeatability", *self.gemms(), f"repeats={PASSES}")
        command_s = time.perf_counter() - started_s
        theirs = do_bench_passes(ours.drop_duplicates("problem"))

        ranges, their_ranges = ranges_percent(ours), ranges_percent(theirs)
        # The first case makes the context and loads cuBLAS, which the peer too has done untimed.
        wall_ms, their_wall_ms = (
            1e3 * ours.wall_s.drop(ours.started.idxmin()).mean(),
            1e3 * theirs.wall_s.mean(),
        )
        print(pd.DataFrame({"ksweep %": ranges, "do_bench %": their_ranges}).round(2).to_string())
        peer = (
            f"do_bench {their_ranges.median():.2f}; "
            f"at worst {ranges.max():.2f} against {their_ranges.max():.2f}"
        )
        yield Figure("range of a case's medians, median, %", ranges.median(), peer, most=0.5)
        peer = (
            f"{wall_ms:.1f} ms against {their_wall_ms:.1f}; "
            f"{1e3 * command_s / len(ours):.1f} with the program's start"
        )
        yield Figure("wall time a case, over do_bench's", wall_ms / their_wall_ms, peer, most=0.15)

    def timer(self) -> Iterator[Figure]:
        read_us = 1e6 * self.run("timer", "op=wait", "us=0,10").set_index("us").median_s
        events_s = [torch_peer.between_events_s(torch_peer.empty_kernel) for _ in range(101)]
        peer = f"events {1e6 * statistics.median(events_s):.1f}"
        yield Figure("wait us=0, µs", read_us[0], peer, most=1)
        yield Figure("error of wait us=10, µs", abs(read_us[10] - 10), most=1)

    def against_pytorch(self, name: str, least_mean: float, *words: str | Path) -> Iterator[Figure]:
        # The shortest first: planning some long FFTs slows every later launch of the peer's.
        rows = self.run(name.replace(" ", "_"), *words).sort_values("median_s")
        rows = rows.assign(
            ksweep_us=1e6 * rows.median_s,
            torch_us=[1e6 * torch_peer.graph_timed_s(row) for row in rows.itertuples()],
        ).eval("ratio = torch_us / ksweep_us")
        columns = ["name", "dtype", "problem", "algorithm", "ksweep_us", "torch_us", "ratio"]
        print(f"\n{name}\n{rows.sort_values('ratio')[columns].round(3).to_string(index=False)}")
        mean = statistics.geometric_mean(rows.ratio)
        peer = f"{len(rows)} cases on {rows.library.iloc[0]}"
        yield Figure(f"{name} over PyTorch, geometric mean", mean, peer, least=least_mean)
        yield Figure(f"{name} over PyTorch, lowest", rows.ratio.min(), least=0.95)

    def problems(self, op: str, file: str, *shipped: str | Path) -> tuple[str | Path, ...]:
        if self.shapes:
            return (f"op={op}", f"shapes={self.shapes.resolve() / file}")
        return (*shipped, f"--only=op={op}")

    def rates(self) -> Iterator[Figure]:
        llama = self.problems("matmul", "llama3_8b_gemm.csv", SWEEPS / "llama3_8b.yaml")
        resnet = self.problems("conv2d", "resnet50_conv.csv", SWEEPS / "resnet50.yaml")
        # PyTorch admits these engines, and has no switch to bar them as ksweep does by default.
        resnet += ("dtype=f16", "layout=nchw,nhwc", "impl=cudnn", "opt.narrow_reduction=true")
        lengths = self.problems("fft", "fft_sizes.csv", "op=fft", FFT_LENGTHS)
        yield from self.against_pytorch("Llama", 1, *llama, "dtype=f16,bf16", "cache=hot")
        yield from self.against_pytorch("ResNet-50", 1, *resnet, "bias=false")
        yield from self.against_pytorch("ResNet-50 with bias", 1.25, *resnet, "bias=true")
        yield from self.against_pytorch("FFT", 1, *lengths)

    def beside_torch(self, name: str, *words: str) -> pd.DataFrame:
        """All the rows of a sweep in this folder."""
        path, sweep = self.folder / f"{name}.h5", Path(__file__).with_name(f"{name}.yaml")
        options = ("--python", sys.executable, "-o", path, "--force")
        harness.ksweep("run", sweep, *words, *options, code=None, timeout=3600)
        return harness.read(path)

    def training(self) -> Iterator[Figure]:
        rows = self.beside_torch("training", f"--only=op={','.join(TRAINING_OPS)}", "dtype=bf16")
        yield from over_torch("training", rows, TRAINING_OPS)
        longest_s = rows.query("impl != 'torch'").eval("wall_s - setup_s").max()
        yield Figure("a training case once planned, longest s", longest_s, most=1)

    def scientific(self) -> Iterator[Figure]:
        rows = self.beside_torch("scientific")
        yield from over_torch("scientific", rows, SCIENTIFIC_OPS)
        ours = rows.query("impl != 'torch'")
        rates = ours.query("byte_count >= 2**30").groupby("op").gbytes_s
        triad, copy = rates.min()["triad"], rates.max()["copy"]
        peer = f"{triad:.0f} GB/s against {copy:.0f}"
        yield Figure("triad over copy, lowest", triad / copy, peer, least=0.95)
        spans = rows.query("impl == 'torch' and op == 'eigh' and not complex and dtype == 'f64'")
        off = [row.time_s / torch_peer.eigh_s(row.n) - 1 for row in spans.itertuples()]
        peer = ", ".join(f"{100 * each:+.1f}" for each in off)
        yield Figure(
            "eigh's span off PyTorch's events, worst %", 100 * max(map(abs, off)), peer, most=5
        )

    def hpc(self) -> Iterator[Figure]:
        path, started_s = self.folder / "hpc.h5", time.perf_counter()
        words = ("hpc", "--only=backend=cuda", "--force", "-o", path)
        print(harness.ksweep("run", *words, timeout=3600).stdout)
        yield Figure(
            "the GPU's part of the sweep hpc, s", time.perf_counter() - started_s, most=300
        )

    def peak(self) -> Iterator[Figure]:
        rows = self.run("peak", SWEEPS / "peak.yaml", "--only=sweep=tensor")
        best = rows.loc[rows.groupby("dtype").gflops.idxmax()].set_index("dtype")
        print(f"\n{best[['problem', 'algorithm', 'gflops']].round().to_string()}")
        for dtype, least in (("bf16", 800), ("fp8", 1410)):
            tflops = best.gflops.get(dtype, math.nan) / 1e3
            yield Figure(f"best burst rate in {dtype}, TFLOP/s", tflops, least=least)

    @contextlib.contextmanager
    def power_log(self) -> Iterator[Path]:
        uuid = next(
            each["uuid"] for each in harness.as_json("devices") if each["backend"] == "cuda"
        )
        query = ("--query-gpu=timestamp,power.draw", "--format=csv,noheader,nounits")
        log = self.folder / "nvidia-smi.csv"
        with subprocess.Popen(["nvidia-smi", "-i", uuid, *query, "-lms", "200", "-f", log]) as smi:
            try:
                yield log
            finally:
                smi.terminate()

    def sustained(self) -> Iterator[Figure]:
        """Each matmul of procurement, and then 20 s of the same kernel in a bare loop."""
        sweep = SWEEPS / "procurement.yaml"
        only = ("--only=op=matmul", "--only=backend=cuda", "--only=repeat=0")
        cases = pd.DataFrame(harness.as_json("plan", sweep, *only))
        loop = [harness.BUILD / "tests/back_to_back", sweep, "cuda", "20", *cases.case_id]
        times = self.folder / "back_to_back.csv"
        with self.power_log() as log, times.open("w") as file:
            subprocess.run(loop, stdout=file, check=True)
        rows = pd.read_csv(times, dtype={"case_id": str})
        rows = rows.merge(cases[["case_id", "dtype", "problem"]])
        # nvidia-smi gives the mean of the last second.
        rows["peer_w"] = [
            mean_logged_w(log.read_text(), row.start + 1, row.end) for row in rows.itertuples()
        ]
        rows["time_off"] = 100 * (rows.time_s / rows.peer_s - 1)
        rows["power_off"] = 100 * (rows.power_w / rows.peer_w - 1)
        print(rows.drop(columns=["start", "end"]).to_string(index=False))
        assert rows.same_kernel.all()
        for name, most in (("time", 1), ("power", 3)):
            errors = rows[f"{name}_off"].abs()
            peer = f"median {errors.median():.2f}, of {len(rows)} cases"
            yield Figure(f"sustained {name}, worst % off 20 s", errors.max(), peer, most=most)

    def procurement(self) -> Iterator[Figure]:
        path, started_s = self.folder / "procurement.h5", time.perf_counter()
        words = ("procurement", "repeats=1", "--only=backend=cuda", "--force", "-o", path)
        harness.ksweep("run", *words, "--strict", timeout=3600)
        yield Figure(
            "a repeat of procurement's GPU part, s", time.perf_counter() - started_s, most=120
        )
        rows = harness.read(path).query("load == 'sustained'")
        yield Figure("a sustained case, mean s", rows.wall_s.mean(), most=3.5)
        share = 100 * rows.converged.mean()
        yield Figure("sustained rows converged, %", share, f"of {len(rows)}", least=95)

    def node_check(self) -> Iterator[Figure]:
        path, started_s = self.folder / "check.h5", time.perf_counter()
        harness.ksweep("run", "check", "--mode=replicate", "--force", "-o", path)
        yield Figure("the sweep check, s", time.perf_counter() - started_s, most=30)

    def places(self) -> Iterator[Figure]:
        """PyTorch's layer norm, whose time on an H100 depends on its pages."""
        words = ("op=layer_norm", "impl=torch", "dtype=bf16", "rows=32768", "hidden=4096")
        rows = self.run("places", *words, "repeats=11", "--python", sys.executable)
        ours_us, theirs_us, kept = 1e6 * rows.median_s, [], []
        for pages in range(11, 35):
            call = torch_peer.call_of(next(rows.itertuples()))
            theirs_us.append(1e6 * torch_peer.replay_s(call, 8) / 8)
            kept += [call, torch.empty(pages << 21, dtype=torch.uint8, device="cuda")]
            torch.cuda.empty_cache()
        peer = (
            f"{ours_us.min():.0f} to {ours_us.max():.0f} µs, "
            f"against {min(theirs_us):.0f} to {max(theirs_us):.0f}"
        )
        off = 100 * abs(ours_us.mean() / statistics.mean(theirs_us) - 1)
        yield Figure("mean of repeats off that of allocations, %", off, peer, most=5)

    def every(self) -> Iterator[Figure]:
        words = ("op=matmul", "dtype=bf16", "size=8192", "load=sustained", "max_time=3s")
        rows = self.run("every", *words, "verify=sample,every", "repeats=2")
        rows["calls_a_second"] = rows.calls_per_sample * rows.sample_count / 3
        means = rows.groupby("verify")[["calls_a_second", "power_w"]].mean()
        share = 100 * means.calls_a_second["every"] / means.calls_a_second["sample"]
        peer = f"at {means.power_w['every']:.0f} W against {means.power_w['sample']:.0f}"
        yield Figure("calls a second under verify=every, % of unchecked", share, peer, least=93)

    def checks(self) -> Iterator[Figure]:
        """Beside a build that has fewer of them, which $KSWEEP_PEER names. Each pass is a launch,
        since later repeats have other inputs and places."""
        words = ("run", *self.gemms(), "backend=cuda", "timer=device", "--force")
        path, parts = self.folder / "checks.h5", []
        for program in (harness.KSWEEP, os.environ["KSWEEP_PEER"]) * PASSES:
            subprocess.run([program, *words, "-o", path], capture_output=True, check=True)
            parts.append(harness.read(path).assign(is_ours=program == harness.KSWEEP))
        times = pd.concat(parts).groupby(["problem", "is_ours"]).median_s.median().unstack()
        moved = 100 * (times[True] / times[False] - 1)
        print(moved.round(2).to_string())
        peer = f"median {moved.abs().median():.2f}"
        yield Figure("medians moved by the checks, worst %", moved.abs().max(), peer, most=0.5)
