"""The size at which a GPU overtakes a CPU."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from ...results.wording import brief_problem, digits
from .cases import prefer
from .charts import Axis, Chart, all_series, panels
from .families import Family

# A CPU has one timer and moves no data, so of the regime only these must agree.
SHARED = ["op", "problem", "host_regime"]


@dataclass(frozen=True)
class Crossover:
    devices: str
    family: str
    regime: str
    size: str
    at_largest: str


def speedups(families: list[Family], cases: pd.DataFrame) -> list[tuple[Family, pd.DataFrame]]:
    """Per family, the GPUs' cases with `y`, their speed over a CPU's; each at its fastest."""
    cpus = _fastest(cases[cases["backend"] == "cpu"])
    cpus = cpus[[*SHARED, "dtype", "machine", "source", "time_s", "low_s", "high_s"]]
    found = []
    for family in families if len(cpus) else []:
        gpus = _fastest(family.cases[family.cases["backend"] != "cpu"])
        both = gpus.merge(
            cpus[cpus["problem"].isin(gpus["problem"].unique())], on=SHARED, suffixes=("", "_cpu")
        )
        both = both[(both["dtype"] == both["dtype_cpu"]) | (both["dtype_cpu"] == "f32")]
        # A GPU meets the CPU of its own file and in its own type, wherever it can.
        for name, per in ("source", ["machine"]), ("dtype", ["machine", "machine_cpu", "dtype"]):
            both = prefer(both, both[name] == both[f"{name}_cpu"], per)
        if both["problem"].nunique() > 1:
            points = both.assign(
                devices=both["machine"] + " against " + both["machine_cpu"],
                dtype=both["dtype"].where(
                    both["dtype"] == both["dtype_cpu"], both["dtype"] + " against f32"
                ),
                y=both["time_s_cpu"] / both["time_s"],
                low=both["low_s_cpu"] / both["high_s"],
                high=both["high_s_cpu"] / both["low_s"],
            )
            found.append((family, points))
    return found


def crossovers(family: Family, points: pd.DataFrame) -> Iterator[Crossover]:
    for (devices, *facts), own in points.groupby(["devices", *_facts(family)], sort=False):
        own = own.sort_values(["x", "y"])
        behind = own.loc[own["y"] <= 1, "x"]
        ahead = own[own["x"] > behind.max()]
        if behind.empty:
            size = f"already at the smallest, {brief_problem(own['problem'].iloc[0])}"
        elif ahead.empty:
            size = "not at these sizes" if len(behind) == len(own) else "only at some sizes"
        else:
            size = f"from {brief_problem(ahead['problem'].iloc[0])}"
        name = " ".join([family.title, *map(str, facts)]).strip()
        yield Crossover(str(devices), name, family.regime, size, digits(own["y"].iloc[-1]))


def charts(family: Family, points: pd.DataFrame) -> Iterator[Chart]:
    for caption, part in panels(points, ["devices", *_facts(family)]):
        note = f"{caption} · {family.regime}".strip(" ·")
        series = all_series(part, joined=len(family.axes) == 1)
        yield Chart(family.title, note, family.x, Axis("GPU speed over CPU"), series, parity=True)


def _facts(family: Family) -> list[str]:
    return ["dtype", "kind"] if len(family.axes) < 2 else ["dtype"]


def _fastest(cases: pd.DataFrame) -> pd.DataFrame:
    cases = cases[(cases["member_count"] < 0) & cases["work"].notna()]
    return cases[cases.index.isin(cases.groupby(["machine", "dtype", *SHARED])["time_s"].idxmin())]
