"""Says how hard a burn-in loaded its GPUs, and what their sensors gave.

python tests/bench/burn_in.py FILE.h5
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import harness


def main(path: str) -> None:
    devices, readings = harness.read(path, "devices"), harness.read(path, "sensors")
    print(devices[["backend", "serial", "firmware", "ecc", "power_limit_w"]].to_string())
    rows = harness.read(path)
    rows["of_limit"] = rows.power_w / rows.device.map(devices.power_limit_w)
    rows["timed"] = rows.time_s * rows.sample_count * rows.calls_per_sample / rows.wall_s
    table = rows.groupby(["sweep", "dtype", "problem", "status"]).agg(
        of_limit=("of_limit", "min"),
        gflops=("gflops", "mean"),
        gbytes_s=("gbytes_s", "mean"),
        timed=("timed", "min"),
        checked_calls=("checked_calls", "sum"),
        mismatches=("mismatches", "sum"),
        digests=("digest", "nunique"),
    )
    print(table.round(3).to_string())
    gaps_s = readings.groupby("device").time.diff()
    print(f"{len(readings)} readings, {gaps_s.median():.2f} s apart and {gaps_s.max():.2f} at most")
    print(readings.drop(columns=["run", "device", "time"]).describe().T[["min", "50%", "max"]])
    print(readings.throttle.value_counts().to_string())


if __name__ == "__main__":
    main(sys.argv[1])
