"""Sets send_recv beside a bare MPI loop, memory_test beside copy, and the collectives of the
backend torch beside NCCL's.

    python tests/bench/links.py [mpi] [cpu] [cuda] [torch]

Passes alternate between the two, and each figure is the ratio of their best: in a virtual machine,
the distance between two cores changes from launch to launch, and a short message's time with it.
Exits with 1 if a target is missed.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import harness

PASSES = 15


def measure(folder: Path, column: str, *words: str, ranks: int | None = None) -> float:
    harness.ksweep("run", *words, "--force", "-o", folder / "out.h5", ranks=ranks)
    return float(harness.read(folder / "out.h5")[column].item())


def report(title: str, ratio: float, low: float, high: float) -> bool:
    met = low <= ratio <= high
    print(f"{title}: {ratio:.3f}", "" if met else "MISSED")
    return met


def mpi(folder: Path) -> bool:
    bare = harness.BUILD / "tests/ping_pong"
    met = True
    for size in 8, 2**16, 2**26:
        for both_ways in 0, 1:
            words = ("op=send_recv", "backend=cpu", f"bytes={size}", "--cpu-unit=core")
            words += (f"both_ways={bool(both_ways)}".lower(), "group=world")
            command = ["mpirun", "-n", "2", str(bare), str(size), str(both_ways)]
            ours, theirs = [], []
            for _ in range(PASSES):
                ours.append(measure(folder, "time_s", *words, ranks=2))
                theirs.append(float(subprocess.check_output(command, env=harness.environment())))
            title = f"send_recv's time over a plain loop's, bytes={size} both_ways={both_ways}"
            met &= report(title, min(ours) / min(theirs), 0.85, 1.15)
    return met


def memory(folder: Path, backend: str) -> bool:
    words = (f"backend={backend}", "timer=device", "max_time=0.3s")
    size = ["bytes=2Gi"] if backend == "cpu" else []
    ours, theirs = [], []
    for _ in range(3):
        ours.append(measure(folder, "gbytes_s", "op=memory_test", *size, *words))
        theirs.append(measure(folder, "gbytes_s", "op=copy", "bytes=1Gi", *words))
    title = f"memory_test's bandwidth over copy's on {backend}"
    return report(title, max(ours) / max(theirs), 0.8, float("inf"))


def collectives(folder: Path) -> bool:
    """Two ranks, which may share a GPU."""
    words = ("op=all_reduce,all_gather,reduce_scatter,broadcast,all_to_all,send_recv", "--share")
    words += ("bytes=1Mi,32Mi", "timer=sync,device", "load=burst,sustained", "max_time=0.3s")
    words += (f"--python={sys.executable}",)
    times = {}
    for backend, impl in ("cuda", "nccl"), ("torch", "torch"):
        path, choice = folder / f"{backend}.h5", (f"backend={backend}", f"impl={impl}")
        harness.ksweep("run", *words, *choice, "--force", "-o", path, ranks=2)
        times[backend] = harness.read(path).set_index(["load", "timer", "op", "bytes"]).time_s
    ratios = (times["torch"] / times["cuda"]).sort_index()
    title = "the time on torch over NCCL's, load={} timer={} {} bytes={}"
    met = [report(title.format(*case), ratio, 0, 1.1) for case, ratio in ratios.items()]
    return all(met)


if __name__ == "__main__":
    parts = {"mpi": mpi, "cpu": partial(memory, backend="cpu")}
    if harness.has_gpu():
        parts |= {"cuda": partial(memory, backend="cuda"), "torch": collectives}
    with tempfile.TemporaryDirectory() as scratch:
        met = [parts[name](Path(scratch)) for name in sys.argv[1:] or parts]
    sys.exit(not all(met))
