"""/sensors, folded as it is read: a burn-in of a large fleet has tens of millions of readings."""

from collections.abc import Iterator
from dataclasses import dataclass

import h5py
import pandas as pd

from .caveats import abnormal
from .hdf5 import blocks, has_table, opened
from .reader import Results

COUNTERS = ["ecc_corrected", "ecc_uncorrected", "remapped_rows", "pcie_replays", "nvlink_errors"]
KINDS = {
    **dict.fromkeys(["run", "device", *COUNTERS], "i"),
    **dict.fromkeys(["time", "power_w", "temperature_c"], "f"),
    "throttle": "S",
}
SLOTS = 120  # about how many stretches of time are kept of each device
SLOT = ["source", "run", "device", "slot"]
FOLDS = {
    **{"time": "min", "power_w": "sum", "powers": "sum", "temperature_c": "max"},
    **{name: "max" for name in COUNTERS},
    **{f"first_{name}": "first" for name in COUNTERS},
}


@dataclass(frozen=True)
class Sensors:
    """Each table has `source` and `device`."""

    slots: pd.DataFrame  # `time`, the mean `power_w` and the highest `temperature_c`
    rises: pd.DataFrame  # of each of COUNTERS, within launches; NaN if it was never read
    throttles: pd.DataFrame  # how many `readings` had each abnormal `throttle`


def read_sensors(results: Results) -> Sensors | None:
    parts: list[tuple[pd.DataFrame, pd.DataFrame]] = []
    for source, path in enumerate(results.paths):
        with opened(path) as file:
            if has_table(file, "sensors") and len(file["sensors"]):
                parts += _folded(file, source)
    if not parts:
        return None
    slots, throttles = (pd.concat(tables) for tables in zip(*parts, strict=True))
    slots = slots.groupby(SLOT).agg(FOLDS).reset_index()
    launches = slots.groupby(SLOT[:3]).agg(FOLDS)
    rises = pd.DataFrame({name: launches[name] - launches[f"first_{name}"] for name in COUNTERS})
    slots["power_w"] /= slots["powers"]
    return Sensors(
        slots[["source", "device", "time", "power_w", "temperature_c"]],
        rises.groupby(["source", "device"]).sum(min_count=1).reset_index(),
        throttles,
    )


def _folded(file: h5py.File, source: int) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    slot_s = max(len(file["sensors"]) / max(len(file["devices"]), 1) / SLOTS, 1)
    for block in blocks(file, "sensors", KINDS):
        known = block[COUNTERS].where(block[COUNTERS] >= 0)
        block = block.assign(
            source=source,
            slot=block["time"] // slot_s,
            powers=block["power_w"].notna(),
            throttle=abnormal(block["throttle"]),
            **{prefix + name: known[name] for name in COUNTERS for prefix in ("", "first_")},
        )
        throttled = block[block["throttle"] != ""].groupby(["source", "device", "throttle"])
        yield block.groupby(SLOT).agg(FOLDS), throttled.size().rename("readings").reset_index()
