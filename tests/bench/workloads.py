"""Does a workload take as long in ksweep as it did in its trace?

    python tests/bench/workloads.py FOLDER TRACE... [KEY=VALUE...]

Run it on the machine that was traced, with a Python that has PyTorch. KEY=VALUE replaces a setting,
as `backend=cpu` does. FOLDER keeps each workload and its results, so that `compare --weights` can
set two machines' folders beside each other. Exits with 1 if a sum is off by more than 10%.
"""

import subprocess
import sys
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import harness

SETTINGS = {"backend": "cuda", "impl": "torch", "timer": "device", "cache": "cold"}


def measure(workload: Path, words: list[str]) -> pd.DataFrame:
    """The workload's rows that are run, each with the `measured_s` of all its calls."""
    results = workload.with_suffix(".h5")
    flags = f"--python={sys.executable}", "--force", "-o", results
    harness.ksweep("run", f"shapes={workload}", *words, *flags, code=None, timeout=3600)
    rows, measured = pd.read_csv(workload), harness.read(results)
    rows = rows[(rows.op != "other") & (rows.calls > 0)]
    problems = (
        row.dropna() for _, row in rows.drop(columns=["name", "calls", "traced_s"]).iterrows()
    )
    times_s = [measured.time_s[(measured[p.index] == p).all(axis=1)].median() for p in problems]
    return rows.assign(measured_s=rows.calls * times_s)


def main() -> int:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    settings = SETTINGS | dict(word.split("=", 1) for word in sys.argv[2:] if "=" in word)
    met = True
    for trace in (Path(word) for word in sys.argv[2:] if "=" not in word):
        workload = folder / f"{trace.name.partition('.')[0]}.csv"
        command = [sys.executable, "-m", "ksweep_analysis", "import", trace, "-o", workload]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        rows = measure(workload, [f"{key}={value}" for key, value in settings.items()])
        sums = rows.groupby("op")[["traced_s", "measured_s"]].sum()
        ratio = rows.measured_s.sum(skipna=False) / rows.traced_s.sum()
        lacking = rows.measured_s.isna().sum()
        print(f"{workload.stem}: {ratio:.3f} of the traced time; {lacking} rows have no time")
        print(sums.assign(ratio=sums.measured_s / sums.traced_s).round(5), end="\n\n")
        met &= abs(ratio - 1) <= 0.1
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
