"""Does a workload stand for its step: in what it covers, in its time and in its speed-up?

    python tests/bench/workloads.py run FOLDER [TRACE[+TRACE][@STEP_TIME]...] [KEY=VALUE...]
    python tests/bench/workloads.py sums FOLDER
    python tests/bench/workloads.py compare FOLDER OTHER_FOLDER [NAME=SPEEDUP...]

`run` imports each trace into FOLDER, runs all of FOLDER's workloads in one launch, and gives the
`sums`: run it on the kind of device that was traced; --python=PATH is passed on. Then copy the
CSV files to another machine, and `run` them there. `compare` holds each estimate and range to the
SPEEDUP of the step's kernels that was measured. Exits with 1 if a target is missed.
"""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import harness

LEAST_COVERED, MOST_SUM_ERROR, MOST_RUN_S = 0.95, 0.1, 120
MATTERS, OFF = 0.01, 1.5  # a case's share of the kernel time, and its factor from its traced time
MOST_ERROR, MOST_MEDIAN_ERROR = 0.03, 0.015
BUSY, MOST_WIDTH = 0.9, 0.06


def analyze(*words) -> str:
    command = [sys.executable, "-m", "ksweep_analysis", *words]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def run(folder: Path, words: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for word in (word for word in words if "=" not in word):
        traces, _, step_time = word.partition("@")
        workload = folder / f"{Path(traces.split('+')[0]).name.partition('.')[0]}.csv"
        timed = [f"--step-time={step_time}"] if step_time else []
        analyze("import", *traces.split("+"), *timed, "-o", workload)
    shapes = ",".join(map(str, sorted(folder.glob("*.csv"))))
    flags = "--force", "-o", folder / "results.h5"
    settings = (word for word in words if "=" in word)
    harness.ksweep("run", f"shapes={shapes}", *settings, *flags, code=None, timeout=3600)


def measured(folder: Path) -> pd.DataFrame:
    """The rows of kernels, with the `measured_s` of their calls and the `wall_s` of their case."""
    results = harness.read(folder / "results.h5")
    rows = harness.read(folder / "results.h5", "workloads")
    rows = rows[~rows.op.isin(["idle", "communication"]) & (rows.limited_by != "network")]

    def times(row) -> tuple[float, float]:
        own = results[results.problem_id == row.problem_id]
        for key, value in (word.split("=") for word in row.choices.split()):
            own = own[own[key] == value] if key in ("impl", "cache", "load") else own
        return row.calls * own.time_s[own.status == "ok"].median(), own.wall_s.sum()

    found = pd.DataFrame(map(times, rows.itertuples()), rows.index, ["measured_s", "wall_s"])
    return rows.join(found).assign(workload=rows.file.map(lambda file: Path(file).stem))


def sums(folder: Path) -> bool:
    lines = {}
    for name, rows in measured(folder).groupby("workload"):
        shares, ratios = rows.traced_s / rows.traced_s.sum(), rows.measured_s / rows.traced_s
        ran = rows[rows.measured_s.notna()]
        is_off = (shares >= MATTERS) & ((ratios > OFF) | (ratios < 1 / OFF))
        for i in rows.index[is_off]:
            print(f"{name}: {ratios[i]:.2f} times {shares[i]:.1%}: {rows.op[i]} {rows.problem[i]}")
        lines[name] = {
            "cases": rows.problem_id[rows.problem_id != ""].nunique(),
            "replayed": shares[ran.index[~ran.stand_in.astype(bool)]].sum(),
            "with_stand_ins": shares[ran.index].sum(),
            "sum": ran.measured_s.sum() / ran.traced_s.sum(),
            "off": is_off.sum(),
            "wall_s": rows.drop_duplicates("problem_id").wall_s.sum(),
        }
    table = pd.DataFrame.from_dict(lines, orient="index")
    print(table.round(3).to_string())
    is_near = (table["sum"] - 1).abs() <= MOST_SUM_ERROR
    return (is_near & (table.with_stand_ins >= LEAST_COVERED) & (table.wall_s <= MOST_RUN_S)).all()


def compare(folder: Path, other: Path, words: list[str]) -> bool:
    real = {name: float(value) for name, value in (word.split("=") for word in words)}
    files = (each / "results.h5" for each in (folder, other))
    weights = (f"--weights={each}" for each in sorted(folder.glob("*.csv")))
    summary = pd.DataFrame(
        json.loads(analyze("compare", *files, *weights, "--format=json"))["summary"]
    )
    steps = summary[summary.scope == "mix"]
    table = steps.set_index(steps.workload.map(lambda file: Path(file).stem))
    table = table[["idle_share", "step_ratio_low", "step_ratio", "step_ratio_high", "kernel_ratio"]]
    table = table.astype(float).assign(real=pd.Series(real, dtype=float))
    table["error"] = table.kernel_ratio / table.real - 1
    table["width"] = table.step_ratio_high - table.step_ratio_low
    print(table.round(3).to_string())
    errors = table.error.dropna().abs()
    print(f"error: {errors.median():.1%} at the median, {errors.max():.1%} at most")
    is_narrow = (table.width <= MOST_WIDTH) | (table.idle_share >= 1 - BUSY)
    holds = table.real.between(table.step_ratio_low, table.step_ratio_high) | table.real.isna()
    is_near = errors.max() <= MOST_ERROR and errors.median() <= MOST_MEDIAN_ERROR
    return is_near and (is_narrow & holds).all()


def main() -> bool:
    match sys.argv[1:]:
        case ["run", folder, *words]:
            run(Path(folder), words)
            return sums(Path(folder))
        case ["sums", folder]:
            return sums(Path(folder))
        case ["compare", folder, other, *words]:
            return compare(Path(folder), Path(other), words)
    sys.exit(__doc__)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
