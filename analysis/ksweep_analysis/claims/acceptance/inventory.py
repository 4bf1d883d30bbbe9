"""Whether the devices are those that the contract names."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from ...results.wording import size_text
from ..contract.reader import Part, pcie_link
from ..contract.units import refuse_if_beaten
from ..subjects import of_device
from ..verdict import Claim, State, Subject

POWER_ROUNDING = 0.01


def is_for_cpus(part: Part, devices: pd.DataFrame) -> bool:
    models = devices.loc[devices["backend"] == "cpu", "model"].map(_bare)
    return bool(re.search(r"\(\d+ cores?\)$", part.model) or (models == _bare(part.model)).any())


def in_scope(part: Part, devices: pd.DataFrame, for_cpus: bool) -> pd.DataFrame:
    """The accelerators, or the CPUs. `agreed` ones have the part's model."""
    agreed = devices["model"].map(_bare) == _bare(part.model)
    return devices.assign(agreed=agreed)[(devices["backend"] == "cpu") == for_cpus]


def count_claim(part: Part, devices: pd.DataFrame) -> Claim:
    present = devices.loc[devices["agreed"] & devices["measured"], "uuid"].nunique()
    state = State.SHOWN if present >= part.count else State.REFUTED
    return Claim("count", Subject(model=part.model), f"{part.count:,}", state, f"{present:,}")


def setup_claims(part: Part, devices: pd.DataFrame) -> Iterator[Claim]:
    if (memory := part.setup.get("memory")) and devices["agreed"].any():
        usual = devices.loc[devices["agreed"], "memory_bytes"].median()
        place, found = part.places["memory"], f"a memory of {size_text(usual)}"
        refuse_if_beaten(usual / memory.value, place, memory.text(), found)
    claims = []
    for device in devices.to_dict("records"):
        for name, wanted in {
            "model": part.model,
            **(part.setup if device["agreed"] else {}),
        }.items():
            measured, holds = _check(name, wanted, device)
            state = State.SHOWN if holds else State.REFUTED if measured else State.NOT_SHOWN
            evidence = measured or "not reported"
            claims.append(Claim(name, of_device(device), required(name, wanted), state, evidence))
    yield from dict.fromkeys(claims)


def required(name: str, wanted: Any) -> str:
    if name == "memory":
        return size_text(wanted.value)
    return f"{wanted.value:g} W" if name == "power_limit" else str(wanted)


def _check(name: str, wanted: Any, device: dict[Any, Any]) -> tuple[str, bool]:
    """What the device has ("" if it does not say), and whether that will do."""
    if name == "memory":
        has = device["memory_bytes"]
        return size_text(has), has >= wanted.value
    if name == "power_limit":
        # Under a higher limit, the test shows rates that the agreed one would not give.
        has = device["power_limit_w"]
        holds = abs(has / wanted.value - 1) <= POWER_ROUNDING
        return f"{has:g} W" if has > 0 else "", holds
    has = device[name]
    if name == "link" and (theirs := pcie_link(has)) and (ours := pcie_link(wanted)):
        return has, theirs[0] >= ours[0] and theirs[1] >= ours[1]
    return has, _bare(has) == _bare(wanted)


def _bare(text: str) -> str:
    return " ".join(text.lower().split())
