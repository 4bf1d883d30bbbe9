"""Time and memory of publishing, showing, comparing and resuming a simulated fleet's results.

    build/venv/bin/python tests/bench/fleet_store.py [DEVICES...]

Each device has 100 rows of 300 samples. The peer writes as many bytes as the file has, and syncs.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import harness

ROWS, SAMPLES = 100, 300


def cost(*command: object) -> tuple[str, str]:
    """The last line that it printed, and what it cost."""
    start_s = time.monotonic()
    with tempfile.TemporaryFile() as printed:
        child = subprocess.Popen(list(map(str, command)), stdout=printed, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0, command
        printed.seek(max(0, printed.tell() - 200))
        line = printed.read().decode(errors="replace").splitlines()[-1]
    wall_s, cpu_s = time.monotonic() - start_s, usage.ru_utime + usage.ru_stime
    return line, f"{wall_s:.1f} s ({cpu_s:.1f} of CPU), {usage.ru_maxrss / 1024:,.0f} MiB"


def plain_write_s(path: Path, size_bytes: int) -> float:
    block, start_s = os.urandom(1 << 20), time.monotonic()
    with path.open("wb") as file:
        for _ in range(size_bytes // len(block)):
            file.write(block)
        os.fsync(file.fileno())
    elapsed_s = time.monotonic() - start_s
    path.unlink()
    return elapsed_s


def measure(folder: Path, devices: int) -> None:
    fleet, bid, record = folder / "fleet.h5", folder / "bid.h5", harness.BUILD / "tests/fleet_file"
    cost(record, bid, 1, ROWS, SAMPLES)
    line, whole = cost(record, fleet, devices, ROWS, SAMPLES)
    publish_s, size_bytes = float(line.split()[1]), fleet.stat().st_size
    ratio = publish_s / plain_write_s(folder / "plain", size_bytes)
    print(f"{devices:,} devices, {size_bytes / 2**20:,.0f} MiB")
    print(f"  record and publish: {whole}")
    print(f"  publish: {publish_s:.1f} s, {ratio:.1f} times a plain write")
    one_more = ("op=wait", "us=1", "backend=cpu", "--mode=replicate", "--resume", "-o", fleet)
    for name, *command in (
        ("show", harness.KSWEEP, "show", fleet),
        ("compare", sys.executable, "-m", "ksweep_analysis", "compare", bid, fleet),
        ("resume", harness.KSWEEP, "run", *one_more),
    ):
        print(f"  {name}: {cost(*command)[1]}", flush=True)


if __name__ == "__main__":
    for count in map(int, sys.argv[1:] or ["1000", "10000"]):
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), count)
