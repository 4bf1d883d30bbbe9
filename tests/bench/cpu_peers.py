#!/usr/bin/env python3
"""ksweep's CPU kernels beside NumPy, SciPy and PyTorch, on the same cores, as ratios of rates.

    tests/bench/cpu_peers.py [--threads N] [--rounds N] [PART...]

Each side takes its turn once a round, in a process of its own, and keeps its best median: other
load on the machine can only slow it. PyTorch is left out where it cannot be imported.
"""

import argparse
import importlib.util
import json
import multiprocessing
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import cpu_calls
import harness

Shape = dict[str, Any]
Times = dict[str, list[float]]  # seconds a call, for each shape, by who made the call

CASE_S = 0.3

GEMMS: list[Shape] = [
    *({"m": size, "n": size, "k": size} for size in (128, 256, 512, 1024, 2048)),
    {"m": 1, "n": 4096, "k": 4096, "trans_b": 1},
    {"m": 16, "n": 6144, "k": 4096, "trans_b": 1},
    {"m": 512, "n": 4096, "k": 4096, "trans_b": 1},
    {"m": 8, "n": 4096, "k": 4096},
    {"m": 1760, "n": 128, "k": 1760, "trans_a": 1},
    {"m": 128, "n": 128, "k": 64, "batch": 96},
]

# ResNet-50's stem, and a layer of each kind and stage.
CONVOLUTIONS: list[Shape] = [
    {"batch": batch, "in_channels": channels, "out_channels": filters, "size": size}
    | {"kernel": kernel, "stride": stride, "pad": kernel // 2, "layout": layout}
    for batch, layout in [(1, "nchw"), (8, "nchw"), (8, "nhwc")]
    for channels, filters, size, kernel, stride in [
        (3, 64, 224, 7, 2),
        (64, 64, 56, 3, 1),
        (64, 256, 56, 1, 1),
        (128, 128, 56, 3, 2),
        (512, 1024, 28, 1, 2),
        (1024, 256, 14, 1, 1),
        (512, 512, 7, 3, 1),
    ]
]

FFTS: list[Shape] = [
    *({"n": n} for n in (64, 1024, 6561, 16384, 65537, 78125, 130321, 1 << 18, 1 << 20, 1 << 22)),
    *({"n": n, "batch": (1 << 20) // n} for n in (8, 256, 4096)),
    {"n": 4096, "batch": 64, "kind": "r2c"},
    {"n": 512, "n2": 512},
    {"n": 64, "n2": 64, "n3": 64},
]

LAYER_NORMS: list[Shape] = [
    {"rows": rows, "hidden": hidden}
    for rows, hidden in [(131072, 768), (16384, 4096), (8192, 8192), (65536, 1023)]
]

COMPLEX_GEMMS: list[Shape] = [
    {"m": m, "n": n, "k": k, "trans_b": trans_b, "dtype": dtype, "complex": 1}
    for m, n, k, trans_b, dtype in [
        (128, 128, 128, 0, "f64"),
        (1024, 1024, 1024, 0, "f64"),
        (1024, 1024, 1024, 0, "f32"),
        (128, 128, 16384, 1, "f64"),
        (128, 16384, 128, 0, "f64"),
    ]
]


def solver_shapes(*sizes: int) -> list[Shape]:
    kinds = [("f64", 0), ("f64", 1), ("f32", 0)]
    return [{"n": n, "dtype": dtype, "complex": each} for n in sizes for dtype, each in kinds]


SPARSE: list[Shape] = [
    {"rows": rows, "per_row": per_row, "pattern": pattern, "dtype": dtype}
    for rows, per_row, pattern, dtype in [
        (16**3, 27, "grid", "f64"),
        (96**3, 27, "grid", "f64"),
        (96**3, 27, "grid", "f32"),
        (128**3, 7, "grid", "f64"),
        (1 << 16, 100, "random", "f64"),
        (1 << 20, 3, "random", "f64"),
        (1 << 20, 16, "random", "f64"),
    ]
]

# The triad as STREAM builds and times it: static arrays, first touched by the threads that use
# them, and the best of ten passes.
STREAM_TRIAD = """
#include <omp.h>
#include <stdio.h>
static REAL a[LENGTH], b[LENGTH], c[LENGTH];
int main(void) {
    double best = 1e9;
#pragma omp parallel for
    for (long i = 0; i < LENGTH; i++) a[i] = 1, b[i] = 2, c[i] = i % 7;
    for (int pass = 0; pass < 10; pass++) {
        double start = omp_get_wtime();
#pragma omp parallel for
        for (long i = 0; i < LENGTH; i++) a[i] = b[i] + (REAL)3 * c[i];
        double elapsed = omp_get_wtime() - start;
        best = elapsed < best ? elapsed : best;
    }
    printf("%g %g\\n", best, (double)a[(long)(best * 1e9) % LENGTH]);
}
"""

BARE_FFTW = """
#include <fftw3.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
int main(int argc, char **argv) {
    int n = atoi(argv[1]);
    fftwf_complex *in = aligned_alloc(256, 256 * n), *out = aligned_alloc(256, 256 * n);
    fftwf_plan plan = fftwf_plan_dft_1d(n, in, out, FFTW_FORWARD, FFTW_MEASURE);
    for (int i = 0; i < 2 * n; i++) in[i / 2][i % 2] = 2 * drand48() - 1;
    for (int sample = 0; sample < 501; sample++) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (int i = 0; i < 2000; i++) fftwf_execute(plan);
        clock_gettime(CLOCK_MONOTONIC, &end);
        printf("%g\\n", (end.tv_sec - start.tv_sec + 1e-9 * (end.tv_nsec - start.tv_nsec)) / 2000);
    }
}
"""


def median_of_refilled_s(call: cpu_calls.Consuming) -> float:
    samples: list[float] = []
    while len(samples) < 4 or sum(samples) < CASE_S:
        call.refill()
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples[1:])


def median_s(call: Callable[[], object]) -> float:
    """Short calls are timed in groups."""
    if isinstance(call, cpu_calls.Consuming):
        return median_of_refilled_s(call)
    start, warm_calls = time.perf_counter(), 0
    while warm_calls < 2 or time.perf_counter() - start < CASE_S / 6:
        call()
        warm_calls += 1
    calls = max(1, round(warm_calls * 2e-4 / (time.perf_counter() - start)))
    samples: list[float] = []
    while len(samples) < 5 or sum(samples) < CASE_S:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples) / calls


def time_peer(peer: str, op: str, shapes: list[Shape], cpus: list[int]) -> list[float]:
    os.environ.setdefault("OMP_PROC_BIND", "true")  # ksweep pins its threads too
    return [median_s(cpu_calls.CALLS[peer, op](len(cpus), **shape)) for shape in shapes]


@dataclass
class Bench:
    cpus: list[int]
    rounds: int
    folder: Path

    def ksweep(self, op: str, shapes: list[Shape], *args: str, ranks: int | None = None) -> Times:
        entries = [{"name": str(i), "op": op, **shape} for i, shape in enumerate(shapes)]
        sweep, out = self.folder / "sweep.yaml", self.folder / "results.h5"
        sweep.write_text(json.dumps({"sweeps": entries}))
        settings = "backend=cpu", f"threads={len(self.cpus)}", f"max_time={CASE_S}s"
        harness.ksweep(
            "run", sweep, *settings, *args, "-o", out, "--force", ranks=ranks, timeout=3600
        )
        rows = harness.read(out).query("status == 'ok'")
        rows = rows.sort_values("sweep", key=lambda names: names.astype(int))
        return {impl: list(group.median_s) for impl, group in rows.groupby("impl")}

    def peers(self, op: str, shapes: list[Shape]) -> Times:
        times = {}
        for peer, its_op in cpu_calls.CALLS:
            if its_op == op and importlib.util.find_spec(peer.partition(".")[0]):
                allowed = os.sched_getaffinity(0)
                os.sched_setaffinity(0, self.cpus)  # the libraries size their pools by it
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    os.sched_setaffinity(0, allowed)
                    times[peer] = pool.apply(time_peer, (peer, op, shapes, self.cpus))
        return times

    def best_of(self, *sides: Callable[[], Times]) -> list[Times]:
        rounds = [[side() for side in sides] for _ in range(self.rounds)]
        return [
            {
                name: list(map(min, zip(*(turn[name] for turn in turns), strict=True)))
                for name in turns[0]
            }
            for turns in zip(*rounds, strict=True)
        ]

    def beside_peers(self, op: str, shapes: list[Shape]) -> list[Times]:
        return self.best_of(
            lambda: self.ksweep(op, shapes, "impl=all"), lambda: self.peers(op, shapes)
        )


def print_times(title: str, shapes: list[Shape], times: Times) -> None:
    print(f"\n{title}, µs a call\n" + "".join(f"{name:>12}" for name in times))
    for i, shape in enumerate(shapes):
        label = " ".join(f"{key}={value}" for key, value in shape.items())
        print("".join(f"{each[i] * 1e6:12.3f}" for each in times.values()), label)


def fastest(times: Times) -> list[float]:
    return list(map(min, zip(*times.values(), strict=True)))


def verdict(
    what: str, ours: list[float], theirs: list[float], target: float | None = None, least: float = 0
) -> bool:
    ratios = [their / our for our, their in zip(ours, theirs, strict=True)]
    mean = statistics.geometric_mean(ratios)
    met = target is None or (mean >= target and min(ratios) >= least)
    goal = "" if target is None else f", target {target}: {'met' if met else 'MISSED'}"
    print(f"{what}: {mean:.2f} (from {min(ratios):.2f} to {max(ratios):.2f}){goal}", flush=True)
    return met


def best_against_best(bench: Bench, op: str, shapes: list[Shape]) -> bool:
    ours, theirs = bench.beside_peers(op, shapes)
    print_times(op, shapes, ours | theirs)
    if not theirs:
        print(f"{op}: no peer can be imported")
        return True
    for impl, times in ours.items():
        verdict(f"{op}: {impl} over the best peer", times, fastest(theirs))
    return verdict(f"{op}: the best over the best peer", fastest(ours), fastest(theirs), 0.95)


def matmul(bench: Bench) -> bool:
    return best_against_best(bench, "matmul", GEMMS)


def conv2d(bench: Bench) -> bool:
    return best_against_best(bench, "conv2d", CONVOLUTIONS)


def launchers(bench: Bench) -> bool:
    shapes: list[Shape] = [{"m": 1024, "n": 1024, "k": 1024}]
    alone, launched, peers = bench.best_of(
        lambda: bench.ksweep("matmul", shapes),
        lambda: bench.ksweep("matmul", shapes, ranks=1),
        lambda: bench.peers("matmul", shapes),
    )
    ours = {"alone": alone["openblas"], "under mpirun -n 1": launched["openblas"]}
    print_times("matmul", shapes, ours | peers)
    met = [
        verdict(f"OpenBLAS 1024³ {how} over NumPy", ours[how], peers["numpy"], 0.85) for how in ours
    ]
    return all(met)


def fft(bench: Bench) -> bool:
    ours, theirs = bench.beside_peers("fft", FFTS)
    print_times("fft", FFTS, ours | theirs)
    verdict("fft: the best over the best peer", fastest(ours), fastest(theirs))
    return verdict("fft: fftw over SciPy", ours["fftw"], theirs["scipy"], 1.0)


def layer_norm(bench: Bench) -> bool:
    sizes: list[Shape] = [
        {"bytes": 4 * int(s["rows"]) * int(s["hidden"]) + i * 4} for i, s in enumerate(LAYER_NORMS)
    ]
    ours, copy, theirs, their_copy = bench.best_of(
        lambda: bench.ksweep("layer_norm", LAYER_NORMS, "impl=all"),
        lambda: bench.ksweep("copy", sizes),
        lambda: bench.peers("layer_norm", LAYER_NORMS),
        lambda: bench.peers("copy", sizes),
    )
    copies = {"copy": copy["stream"], "peer's copy": fastest(their_copy)}
    print_times("layer_norm", LAYER_NORMS, ours | theirs | copies)
    verdict("copy over the best peer", copy["stream"], fastest(their_copy))
    return verdict("layer_norm: simd over copy", ours["simd"], copy["stream"], 0.8)


def short_fft(bench: Bench) -> bool:
    shapes: list[Shape] = [{"n": n} for n in (16, 32, 64)]
    program = bench.folder / "bare_fftw"
    flags = shlex.split(
        subprocess.check_output(["pkg-config", "--cflags", "--libs", "fftw3f"], text=True)
    )
    subprocess.run(
        ["cc", "-O2", "-xc", "-", "-o", program, *flags], input=BARE_FFTW, text=True, check=True
    )

    def bare() -> Times:
        outputs = [subprocess.check_output([program, str(shape["n"])]) for shape in shapes]
        return {"bare loop": [statistics.median(map(float, each.split())) for each in outputs]}

    # A turn is over in milliseconds, so one burst of noise can spoil all of it.
    patient = replace(bench, rounds=4 * bench.rounds)
    ours, theirs = patient.best_of(lambda: bench.ksweep("fft", shapes, "impl=fftw"), bare)
    print_times("fft", shapes, ours | theirs)
    nearest = min(range(len(shapes)), key=lambda i: abs(theirs["bare loop"][i] - 50e-9))
    error = ours["fftw"][nearest] / theirs["bare loop"][nearest] - 1
    met = abs(error) <= 0.2
    print(f"the FFT nearest 50 ns reads {error:+.0%}, target 20%: {'met' if met else 'MISSED'}")
    return met


def beside_scipy(bench: Bench, name: str, shapes: list[Shape], target: float) -> bool:
    op = name.split()[-1]
    impls = "impl=" + ("csr,mkl" if op == "spmv" else "openblas,mkl")
    ours, theirs = bench.best_of(
        lambda: bench.ksweep(op, shapes, impls), lambda: bench.peers(name, shapes)
    )
    print_times(name, shapes, ours | theirs)
    met = [
        verdict(
            f"{name}: {impl} over SciPy",
            times,
            fastest(theirs),
            target if impl == "csr" else None,
            0.9,
        )
        for impl, times in ours.items()
    ]
    best = verdict(f"{name}: the best over SciPy", fastest(ours), fastest(theirs), target, 0.9)
    return best and all(met)


def complex_matmul(bench: Bench) -> bool:
    return beside_scipy(bench, "complex matmul", COMPLEX_GEMMS, 0.97)


def solve(bench: Bench) -> bool:
    return beside_scipy(bench, "solve", solver_shapes(256, 2048), 0.97)


def eigh(bench: Bench) -> bool:
    return beside_scipy(bench, "eigh", solver_shapes(128, 768), 0.97)


def spmv(bench: Bench) -> bool:
    """SciPy has one thread."""
    return beside_scipy(replace(bench, cpus=bench.cpus[:1]), "spmv", SPARSE, 1.0)


def triad(bench: Bench) -> bool:
    shapes: list[Shape] = [
        {"length": length, "dtype": dtype}
        for length, dtype in [(20_000_000, "f64"), (80_000_000, "f64"), (80_000_000, "f32")]
    ]
    programs = [bench.folder / f"triad{i}" for i in range(len(shapes))]
    for program, shape in zip(programs, shapes, strict=True):
        real = "double" if shape["dtype"] == "f64" else "float"
        flags = f"-O3 -march=native -fopenmp -DREAL={real} -DLENGTH={shape['length']}".split()
        subprocess.run(
            ["cc", *flags, "-xc", "-", "-o", program], input=STREAM_TRIAD, text=True, check=True
        )
    places = ",".join(f"{{{cpu}}}" for cpu in bench.cpus)
    env = {"OMP_NUM_THREADS": str(len(bench.cpus)), "OMP_PLACES": places, "OMP_PROC_BIND": "true"}

    def stream() -> Times:
        outputs = [subprocess.check_output([each], env=os.environ | env) for each in programs]
        return {"STREAM": [float(each.split()[0]) for each in outputs]}

    ours, theirs = bench.best_of(lambda: bench.ksweep("triad", shapes), stream)
    print_times("triad", shapes, ours | theirs)
    return verdict("triad: over STREAM's loop", ours["stream"], fastest(theirs), 1.0, 0.9)


PARTS = {
    part.__name__: part
    for part in (
        *(launchers, matmul, conv2d, fft, short_fft, layer_norm),
        *(complex_matmul, solve, eigh, spmv, triad),
    )
}


def cpus_of_device() -> list[int]:
    """One hardware thread of each core that ksweep measures on."""
    device = next(each for each in harness.as_json("devices") if each["backend"] == "cpu")
    spans = [[int(end) for end in span.split("-")] for span in device["cpus"].split(",")]
    cores: dict[str, int] = {}
    for cpu in (cpu for span in spans for cpu in range(span[0], span[-1] + 1)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cores.setdefault(siblings.read_text(), cpu)
    print(device["model"])
    return list(cores.values())


def others_s() -> float:
    """A counter of the CPU time that processes other than ours have used."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])


def run_part(name: str, bench: Bench) -> bool:
    start, used_s = time.monotonic(), others_s()
    met = PARTS[name](bench)
    cores = (others_s() - used_s) / (time.monotonic() - start)
    if cores > 0.2:
        print(f"Other processes kept {cores:.1f} cores busy meanwhile: distrust these figures.")
    return met


def main(argv: list[str] | None = None) -> int:
    """0 if every target was met."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--threads", type=int, help="default: the device's cores")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args(argv)
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(cpus_of_device()[: arguments.threads], arguments.rounds, Path(folder))
        print(f"{len(bench.cpus)} threads, best of {bench.rounds} rounds")
        met = [run_part(name, bench) for name in arguments.parts or PARTS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
