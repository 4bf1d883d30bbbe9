"""Time and peak memory of `ksweep plan`: on a million cases, and on each hostile size.

    python tests/bench/plan.py

The peer is what a script would do instead: Python's itertools.product and the two SHA-256 ids of
each case, with nothing checked, kept or printed. Needs GNU time, for the peak memory of one child.
"""

import hashlib
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import harness
import hostile

GRIDS = {
    "matmul": "op=matmul m=1..100 n=1..100 k=1..100",
    "conv2d": "op=conv2d in_channels=1..1000 out_channels=1..1000 size=224 kernel=3 pad=1",
    "op in Python": "op=grouped_matmul groups=8 m=1..100 n=1..100 k=1..100",
    "shapes file": "op=matmul shapes=million.csv",
}


def measure(folder, words, code):
    """Wall seconds, CPU seconds and peak MiB."""
    done = subprocess.run(
        ["time", "-f", "%e %U %S %M", *harness.command("plan", *words, "backend=cpu")],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    assert done.returncode == code, done.stderr
    wall_s, user_s, system_s, peak_kib = map(float, done.stderr.splitlines()[-1].split())
    return wall_s, user_s + system_s, peak_kib / 1024


def time_peer():
    start = time.perf_counter()
    for m, n, k in itertools.product(range(1, 101), repeat=3):
        problem = {"op": "matmul", "m": m, "n": n, "k": k}
        for keys in (problem, {**problem, "backend": "cpu", "impl": "openblas"}):
            lines = "".join(f"{key}={keys[key]}\n" for key in sorted(keys))
            hashlib.sha256(lines.encode()).hexdigest()
    return time.perf_counter() - start


def row(name, wall_s, cpu_s, peak_mib):
    return f"{name:30} {wall_s:6.2f} s wall {cpu_s:6.2f} s CPU {peak_mib:6.0f} MiB"


def main(folder):
    points = itertools.product(range(1, 101), repeat=3)
    (folder / "million.csv").write_text("m,n,k\n" + "".join(f"{m},{n},{k}\n" for m, n, k in points))
    peer_s = time_peer()
    print(f"A million cases (target: 10 s, 1024 MiB). The peer takes {peer_s:.2f} s.")
    for (name, words), form in itertools.product(GRIDS.items(), ("table", "csv", "json")):
        figures = measure(folder, [*words.split(), f"--format={form}"], 0)
        print(row(f"{name}, {form}", *figures), f"{figures[0] / peer_s:5.2f} of the peer's time")

    print("\nRefusals (target: 1 s, 200 MiB)")
    for name, make in hostile.SWEEPS.items():
        sweep, shapes, _ = make()
        (folder / "sweep.yaml").write_text(sweep)
        (folder / "shapes.csv").write_text(shapes)
        print(row(name, *measure(folder, ["sweep.yaml"], 2)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
