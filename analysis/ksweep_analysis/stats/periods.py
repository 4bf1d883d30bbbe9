"""Which launches count as one moment in a fleet's history."""

import pandas as pd

from ..results.reader import Results
from ..results.schema import LAUNCH, group_numbers

PERIOD_S = 12 * 3600
# Of /devices and /runs: what may change under a case, and its name.
SETUP = {
    "driver": "driver",
    "firmware": "firmware",
    "power_limit_w": "power limit",
    "ecc": "ECC",
    "link": "bus",
    "method": "ksweep's method",
}


def periods(results: Results) -> pd.DataFrame:
    """For each launch, the number of its `period` and the `time` at which that began.

    A period takes launches for 12 hours, as when a run is resumed or each host has its own file. It
    ends early if a device runs a case again in another file, or with another setup or library.
    """
    cell = ["uuid", "members", "backend", *results.roles.task, *results.roles.variant]
    rows = results.rows.loc[results.rows["status"] == "ok", [*LAUNCH, "device", "library", *cell]]
    rows = results.with_setup(rows.drop_duplicates(), list(SETUP))
    cells, setups = (group_numbers(rows, by) for by in (cell, ["source", "library", *SETUP]))
    of_launch = rows.groupby(LAUNCH).indices
    starts = results.runs.set_index(LAUNCH)["started"].fillna(0).sort_values(kind="stable")
    found, period, began = [], 0, starts.min()
    seen: dict[int, int] = {}
    for launch, started in starts.items():
        at = of_launch.get(launch, [])
        own = dict(zip(cells.iloc[at], setups.iloc[at], strict=True))
        if started > began + PERIOD_S or any(seen.get(c, s) != s for c, s in own.items()):
            period, began, seen = period + 1, started, {}
        seen |= own
        found.append((period, began))
    return pd.DataFrame(found, starts.index, ["period", "time"])
