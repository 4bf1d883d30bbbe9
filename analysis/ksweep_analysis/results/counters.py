"""What /sensors says of each device's health, folded into minutes as it is read."""

import pandas as pd

from .hdf5 import opened, sensor_blocks
from .reader import Results

FIRST_COUNTERS = ["ecc_corrected", "ecc_uncorrected", "remapped_rows", "pcie_replays"]
LINK_COUNTERS = ["link_crc_errors", "link_replays", "link_recoveries", "link_bad_packets"]
COUNTERS = [*FIRST_COUNTERS, "lifetime_corrected", "lifetime_uncorrected", *LINK_COUNTERS]
COUNTERS += ["nvlink_errors"]  # the sum of the link's counters, and all that older files have
STATES = ["remap_pending", "remap_failed", "links_down", "fabric_down", "fabric_degraded", "xid"]
STATES += ["application_xid", "links_up", "pcie_generation", "pcie_lanes", "pcie_max_lanes"]
THROTTLES = ["thermal", "power_brake", "slowdown", "clock_setting"]
KINDS = {**dict.fromkeys(["run", "device", *FIRST_COUNTERS], "i"), "time": "f", "throttle": "S"}
MINUTE = ["source", "run", "device", "minute"]

_FIRSTS = [f"first_{name}" for name in COUNTERS]
_VALUES = [*COUNTERS, *STATES]


def read_minutes(results: Results) -> pd.DataFrame:
    """A line for each `MINUTE` in which a device was read, with the `time` of its first reading.

    A counter or a state has its highest value, and NaN if it was not read. `first_NAME` is a
    counter's first value. Each of `THROTTLES` is a number of readings.
    """
    parts = []
    for source, path in enumerate(results.paths):
        with opened(path) as file:
            parts += [_folded(_numbers(block, source)) for block in sensor_blocks(file, KINDS)]
    if not parts:
        return pd.DataFrame(columns=[*MINUTE, "time", *_VALUES, *_FIRSTS, *THROTTLES], dtype=int)
    return _folded(pd.concat(parts))


def pcie_of(links: "pd.Series[str]") -> pd.DataFrame:
    """The generation and the lanes in texts such as "PCIe 5.0 x16"."""
    pattern = r"^PCIe (?P<pcie_generation>[1-9])\S* x(?P<pcie_lanes>\d+)$"
    return links.str.extract(pattern).astype(float)


def _numbers(readings: pd.DataFrame, source: int) -> pd.DataFrame:
    values = readings.reindex(columns=_VALUES).where(lambda read: read >= 0)
    codes, texts = pd.factorize(readings["throttle"])
    return values.assign(
        **{name: values[name.removeprefix("first_")] for name in _FIRSTS},
        **{name: texts.str.contains(name)[codes] for name in THROTTLES},
        **{name: readings[name] for name in ("run", "device", "time")},
        source=source,
        minute=readings["time"] // 60,
    )


def _folded(table: pd.DataFrame) -> pd.DataFrame:
    minutes = table.groupby(MINUTE)
    folds = [minutes[["time", *_FIRSTS]].first(), minutes[_VALUES].max(), minutes[THROTTLES].sum()]
    return pd.concat(folds, axis="columns").reset_index()
