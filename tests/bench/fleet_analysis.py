"""Time and memory of the commands that read a whole fleet's results.

    build/venv/bin/python tests/bench/fleet_analysis.py [DEVICES...]

Each device has 100 rows of 300 samples, and ten minutes of sensor readings. The peer reads the same
file into pandas and takes each device's median per case, checking nothing.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from report import cost

PEER = """import sys, h5py, pandas
rows = pandas.DataFrame(h5py.File(sys.argv[1])["results"][:])
rows.groupby(["uuid", "problem_id"])["time_s"].median()"""


def write_results(devices: int, path: Path) -> None:
    import synthetic as s

    machine = s.Machine(devices=devices, per_host=8, noise=s.Noise(sample=0.005, row=0.005))
    rows = s.in_turn(machine.measure(s.mixed(25), repeats=4, seed=devices))
    rows = rows.assign(algorithm="a" * 60, uuid="GPU-" + rows["uuid"].str.zfill(36))
    s.write(path, rows, sample_count=300, sensors=s.readings(rows, 600))


def main(sizes: list[int]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        bid, fleet, contract = (Path(folder, name) for name in ("bid.h5", "fleet.h5", "c.yaml"))
        for devices in sizes:
            # Elsewhere, since a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as pool:
                list(pool.map(write_results, (8, devices), (bid, fleet)))
            cost("-m", "ksweep_analysis", "contract", bid, f"--count={devices}", "-o", contract)
            contract.write_text(contract.read_text() + "network: none\n")
            _, peer_s, peer_mib = cost("-c", PEER, fleet)
            for command in (
                ("accept", contract, fleet, "-o", Path(folder, "record.html")),
                ("audit", fleet),
                ("compare", bid, fleet),
                ("outliers", fleet),
            ):
                _, cpu_s, mib = cost("-m", "ksweep_analysis", *command)
                print(
                    f"{devices:,} devices, {command[0]}: {cpu_s:.1f} s of CPU "
                    f"({cpu_s / peer_s:.1f} times the peer's), "
                    f"{mib:,.0f} MiB ({mib / peer_mib:.1f})",
                    flush=True,
                )


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [1024])
