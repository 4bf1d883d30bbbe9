"""Power and temperature from /sensors, folded as they are read."""

from collections.abc import Iterator

import h5py
import pandas as pd

from .hdf5 import opened, sensor_blocks
from .reader import Results

KINDS = {"run": "i", "device": "i", "time": "f", "power_w": "f", "temperature_c": "f"}
SLOTS = 120  # about how many stretches of time are kept of each device
SLOT = ["source", "run", "device", "slot"]
FOLDS = {"time": "min", "power_w": "sum", "powers": "sum", "temperature_c": "max"}


def read_slots(results: Results) -> pd.DataFrame | None:
    """Per `source`, `device` and `time`: the mean `power_w` and the highest `temperature_c`."""
    parts: list[pd.DataFrame] = []
    for source, path in enumerate(results.paths):
        with opened(path) as file:
            parts += _folded(file, source)
    if not parts:
        return None
    slots = pd.concat(parts).groupby(SLOT).agg(FOLDS).reset_index()
    slots["power_w"] /= slots["powers"]
    return slots[["source", "device", "time", "power_w", "temperature_c"]]


def _folded(file: h5py.File, source: int) -> Iterator[pd.DataFrame]:
    for block in sensor_blocks(file, KINDS):
        slot_s = max(len(file["sensors"]) / max(len(file["devices"]), 1) / SLOTS, 1)
        slot, powers = block["time"] // slot_s, block["power_w"].notna()
        yield block.assign(source=source, slot=slot, powers=powers).groupby(SLOT).agg(FOLDS)
