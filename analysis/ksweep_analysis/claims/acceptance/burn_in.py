"""How long each device was burnt in."""

from collections.abc import Iterator

import pandas as pd

from ...results.wording import duration_text
from ..contract.reader import Part
from ..contract.units import refuse_if_beaten
from ..subjects import of_device
from ..verdict import Claim, State

ROUNDING = 0.01  # --duration also counts the start of the job
LEAST_DUTY = 0.1  # GPUs and CPUs take turns in a pass


def burn_in_claims(part: Part, devices: pd.DataFrame, rows: pd.DataFrame) -> Iterator[Claim]:
    hours = _hours(rows).reindex(devices["uuid"], fill_value=0)
    stated = duration_text(3600 * part.burn_in_h)
    if len(hours):
        found = f"a burn-in of {duration_text(3600 * hours.median())}"
        refuse_if_beaten(hours.median() / part.burn_in_h, part.places["burn_in"], stated, found)
    for device, own in zip(devices.to_dict("records"), hours, strict=True):
        state = State.SHOWN if own >= part.burn_in_h * (1 - ROUNDING) else State.NOT_SHOWN
        had = duration_text(3600 * own) if own else "none"
        yield Claim("burn_in", of_device(device), stated, state, had)


def _hours(rows: pd.DataFrame) -> pd.Series:
    """Per UUID: the length of the passes in which it bore a load with every call checked."""
    launch, each = ["source", "run", "host"], ["source", "run", "host", "repeat"]
    rows = rows.loc[rows["wall_s"] > 0, [*each, "uuid", "started", "wall_s", "status", "verify"]]
    passes = rows.assign(end=rows["started"] + rows["wall_s"]).groupby(each)
    spans = passes.agg(start=("started", "min"), end=("end", "max")).sort_values("start")
    end = spans.groupby(launch)["start"].shift(-1).fillna(spans["end"])
    loaded = rows[(rows["status"] == "ok") & (rows["verify"] == "every")]
    busy = loaded.groupby([*each, "uuid"])["wall_s"].sum().reset_index()
    busy = busy.join((end - spans["start"]).rename("span_s"), on=each)
    return busy["span_s"].clip(upper=busy["wall_s"] / LEAST_DUTY).groupby(busy["uuid"]).sum() / 3600
