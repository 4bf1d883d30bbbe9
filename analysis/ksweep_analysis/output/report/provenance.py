"""How it was all measured: devices and launches."""

from datetime import datetime, timezone
from typing import Any

import pandas as pd

from ...results.errors import listing
from ...results.reader import Results

SETUP = [
    *("source", "model", "cores", "memory_bytes", "driver"),
    *("clock_mhz", "memory_clock_mhz", "power_limit_w", "link", "firmware", "ecc"),
]


def device_groups(results: Results) -> pd.DataFrame:
    """Devices that are alike in every recorded way share a line."""
    groups = []
    for _, alike in results.devices.groupby(SETUP, sort=False, dropna=False):
        first = alike.iloc[0]
        groups.append(
            {
                "File": results.labels[first["source"]],
                "Model": first["model"],
                "Count": str(len(alike.drop_duplicates(["host", "uuid"]))),
                "Hosts": listing(alike["host"].unique(), 3),
                "Cores": _known(first["cores"], ""),
                "Memory": _known(first["memory_bytes"] / 2**30, " GiB"),
                "Top clock": _known(first["clock_mhz"], " MHz"),
                "Power limit": _known(first["power_limit_w"], " W"),
                "Link": first["link"],
                "Driver": first["driver"],
                "Firmware": first["firmware"],
                "ECC": first["ecc"],
            }
        )
    table = pd.DataFrame(groups)
    return table.loc[:, (table != "").any()]


def launches(results: Results) -> list[dict[Any, Any]]:
    runs = results.runs
    return runs.assign(
        file=[results.paths[source].name for source in runs["source"]],
        label=[results.labels[source] for source in runs["source"]],
        started=runs["started"].map(moment),
        minutes=(runs["finished"] - runs["started"]) / 60,
        killed=runs["finished"].isna(),
        # A resumed run repeats its sweep.
        sweep=runs["sweep"].where(~runs.duplicated(["source", "sweep"]), ""),
    ).to_dict("records")


def _known(value: float, unit: str) -> str:
    return f"{value:,.0f}{unit}" if value > 0 else ""


def moment(seconds: float) -> str:
    if pd.isna(seconds):
        return "at an unknown time"
    return f"{datetime.fromtimestamp(seconds, timezone.utc):%Y-%m-%d %H:%M} UTC"
