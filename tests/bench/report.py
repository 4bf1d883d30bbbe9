"""Time and memory of a report of 100,000 rows, and how quickly its page answers.

    build/venv/bin/python tests/bench/report.py [burn-in]

With `burn-in`, the size of the report of 1,024 devices in 205 passes of 13 cases: eight hours.

The peer is what a user would do without it: h5py, then pandas' own HTML table.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parent.parent / "analysis"))
LIMIT_S, LIMIT_MIB, LIMIT_MB = 30, 1024, 30
PEER = """import sys, h5py, pandas
table = pandas.DataFrame(h5py.File(sys.argv[1])["results"][:])
shown = "model host op dtype problem impl timer status median_s gflops gbytes_s".split()
table[shown].to_html(sys.argv[2])"""
SHAPES = ("distinct problems", "fleet of 250", "many entries", "1,000 samples a row")


def write_results(shape: str, path: Path) -> None:
    import synthetic as s

    noise, types = s.Noise(sample=0.02, row=0.01), ("f32", "tf32", "f16", "bf16")
    gpu, cpu = s.Machine(noise=noise), s.Machine("Xeon", "cpu", 2e12, 2e11, 1e-7, noise=noise)
    if shape == "fleet of 250":
        cases = [*s.mixed(99), s.copy(1 << 30)]
        parts = [s.Machine(devices=250, noise=noise).measure(cases, repeats=4)]
    else:
        entries = 500 if shape == "many entries" else 1
        cases = [
            s.matmul(size, dtype, sweep=f"entry{size % entries}")
            for size in range(1, 7501)
            for dtype in types
        ]
        grid = [(n, batch) for n in range(2, 102) for batch in range(1, 101)]
        cases += [s.fft(*cell, impl=impl) for cell in grid for impl in ("vendor", "mine")]
        cases[0] = s.copy(1 << 30)
        parts = [gpu.measure(cases), cpu.measure(cases)]
    wide = [part.assign(algorithm="a" * 200, message="m" * 200) for part in parts]
    s.write(path, *wide, sample_count=1000 if shape == SHAPES[3] else 30)


def write_burn_in(path: Path) -> None:
    import synthetic as s

    machine = s.Machine(devices=1024, per_host=8, noise=s.Noise(sample=0.005, row=0.005))
    rows = s.in_turn(machine.measure(s.mixed(13), repeats=205), wall_s=10.8)
    sensors = s.readings(rows, 480).eval(f"time = {s.START} + 60 * (time - {s.START})")
    s.write(path, rows, sensors=sensors)


def burn_in() -> int:
    with tempfile.TemporaryDirectory() as folder:
        results, report = Path(folder, "results.h5"), Path(folder, "report.html")
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_burn_in, results).result()
        _, cpu_s, mib = cost("-m", "ksweep_analysis", "report", results, "-o", report)
        size_mb = report.stat().st_size / 1e6
        print(f"{cpu_s:.0f} s of CPU, {mib:,.0f} MiB; a page of {size_mb:.1f} MB {browse(report)}")
    return int(size_mb > LIMIT_MB)


def cost(*command: object) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak MiB."""
    start_s = time.monotonic()
    child = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return time.monotonic() - start_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def seconds(action: Callable[[], object]) -> float:
    start_s = time.monotonic()
    action()
    return time.monotonic() - start_s


def browse(report: Path) -> str:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(300_000)
        steps: dict[str, Callable[[], object]] = {
            "opens": lambda: page.goto(report.as_uri()),
            "all charts": lambda: page.wait_for_selector("body[data-ready]"),
            "sorts": lambda: page.click("#rows th >> text=Time"),
            "filters": lambda: page.fill("#filter", "matmul m=64"),
        }
        return ", ".join(f"{name} {seconds(step):.2f} s" for name, step in steps.items())


def main() -> int:
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        results, report = Path(folder, "results.h5"), Path(folder, "report.html")
        for shape in SHAPES:
            # Elsewhere, since a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_results, shape, results).result()
            _, peer_s, peer_mib = cost("-c", PEER, results, report)
            wall_s, cpu_s, mib = cost("-m", "ksweep_analysis", "report", results, "-o", report)
            missed |= wall_s > LIMIT_S or mib > LIMIT_MIB
            print(
                f"{shape}: {wall_s:.1f} s, {cpu_s:.1f} s of CPU ({cpu_s / peer_s:.2f} of the "
                f"peer's), {mib:.0f} MiB ({mib / peer_mib:.2f}); a page of "
                f"{report.stat().st_size / 2**20:.0f} MiB {browse(report)}",
                flush=True,
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(burn_in() if sys.argv[1:] == ["burn-in"] else main())
