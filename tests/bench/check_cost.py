"""What the checks add to a case on the CPU, beside another build of ksweep.

    python tests/bench/check_cost.py PEER [WORD...] [--rounds N] [--cpu-time]

PEER is the other build's program; each WORD keeps the cases whose line holds it. Both builds make
the same timed calls, so their cases' times differ as their checks do. They take turns, and each
one's least time counts. On a busy machine, --cpu-time runs the cases on one thread and counts the
CPU time of the launch in user mode. Exits with 1 if a case takes longer by more than five of its
calls and more than 50 ms.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import harness

MOST_CALLS, MOST_S = 5, 0.05
SAMPLES, MORE_SAMPLES = 3, 8

RESNET = "batch=16 in_channels=64 out_channels=64 size=56 kernel=3 pad=1"
DEPTHWISE = "batch=16 in_channels=144 out_channels=144 groups=144 size=56 kernel=3 pad=1"
PREFILL = "heads=8 kv_heads=2 seq=2048 head_dim=128 causal=true"
CASES = [
    "op=matmul size=256",
    "op=matmul size=2048",
    "op=matmul size=2048 dtype=f64",
    "op=matmul m=1 n=14336 k=4096 trans_b=true",
    "op=matmul m=16 n=14336 k=4096",
    "op=matmul m=4096 n=4096 k=64",
    "op=matmul size=32 batch=8192",
    "op=matmul_bias_relu size=2048",
    f"op=conv2d {RESNET} layout=nchw",
    f"op=conv2d {RESNET} layout=nhwc",
    "op=conv2d batch=16 in_channels=3 out_channels=64 size=224 kernel=7 stride=2 pad=3 layout=nhwc",
    f"op=conv2d {DEPTHWISE} layout=nhwc",
    f"op=conv2d_backward_data {RESNET} layout=nhwc",
    f"op=conv2d_backward_weights {RESNET} layout=nchw bias=true",
    f"op=attention {PREFILL}",
    "op=attention heads=12 seq=1024 head_dim=64",
    "op=attention batch=4 heads=32 kv_heads=8 seq_q=1 seq_kv=4096 head_dim=128",
    f"op=attention_backward {PREFILL}",
    "op=layer_norm rows=4096 hidden=4096",
    "op=layer_norm rows=262144 hidden=64",
    "op=rms_norm rows=16384 hidden=4096 dtype=bf16",
    "op=layer_norm_backward rows=4096 hidden=4096",
    "op=batch_norm batch=32 channels=64 size=112 layout=nchw",
    "op=batch_norm batch=32 channels=64 size=112 layout=nhwc",
    "op=batch_norm_backward batch=32 channels=256 size=28 layout=nhwc",
    "op=fft n=1024 batch=16384 dtype=f64",
    "op=fft n=16 batch=1Mi kind=r2c",
    "op=fft n=1Mi batch=8 dtype=f64",
    "op=fft n=4Mi",
    "op=fft n=1000003",
    "op=fft n=200 n2=200 n3=200 kind=c2r",
    "op=copy bytes=512Mi",
]


def cpu_seconds() -> float:
    """Without the system's share, in which a virtual machine's page faults vary threefold."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime


def launch(program: Path, case: str, cpu_time: bool, samples: int = SAMPLES) -> tuple[float, float]:
    """The time of the case, and the wall time of a call."""
    words = [*case.split(), "backend=cpu", "warmup=1", f"samples={samples}"]
    words += ["opt.plan=estimate"] * ("op=fft" in case) + ["threads=1"] * cpu_time
    with tempfile.TemporaryDirectory() as folder:
        path, before_s = Path(folder, "results.h5"), cpu_seconds()
        subprocess.run([program, "run", *words, "-o", path], capture_output=True, check=True)
        used_s = cpu_seconds() - before_s
        (row,) = harness.read(path).itertuples()
    assert row.status == "ok", f"{case}: {row.message}"
    return used_s if cpu_time else row.wall_s, row.min_s


def compare(case: str, peer: Path, rounds: int, cpu_time: bool) -> tuple[float, float]:
    """The time of a call, and what our build adds to the case."""
    times = [launch(program, case, cpu_time) for program in (harness.KSWEEP, peer) * rounds]
    ours_s, peer_s = (min(case_s for case_s, _ in times[side::2]) for side in (0, 1))
    call_s = min(call_s for _, call_s in times)
    if cpu_time and call_s > MOST_S / MOST_CALLS:
        longer_s = min(launch(peer, case, True, SAMPLES + MORE_SAMPLES)[0] for _ in range(rounds))
        call_s = min(call_s, (longer_s - peer_s) / MORE_SAMPLES)
    return call_s, ours_s - peer_s


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--cpu-time", action="store_true")
    given = parser.parse_args()
    print(f"{'call ms':>8} {'added ms':>9} {'calls':>6} {'of limit':>9}")
    worst = 0.0
    for case in CASES:
        if given.words and not any(word in case for word in given.words):
            continue
        call_s, added_s = compare(case, given.peer, given.rounds, given.cpu_time)
        share = added_s / max(MOST_CALLS * call_s, MOST_S)
        worst = max(worst, share)
        figures = f"{1e3 * call_s:8.1f} {1e3 * added_s:9.0f} {added_s / call_s:6.1f} {share:9.2f}"
        print(f"{figures}  {case}", flush=True)
    return worst > 1


if __name__ == "__main__":
    sys.exit(main())
