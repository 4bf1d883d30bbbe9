"""Whether the devices are those that the contract names."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ...results.wording import size_text
from ..contract.reader import Contract, pcie_link

POWER_ROUNDING = 0.01


@dataclass(frozen=True)
class Shortfall:
    verdict: str  # fail or inconclusive
    kind: str
    host: str = ""
    device: str = ""
    uuid: str = ""
    case: str = ""
    required: str = ""
    measured: str = ""
    ratio: float = float("nan")  # of the measured speed to the required one


def in_scope(contract: Contract, devices: pd.DataFrame) -> pd.DataFrame:
    """The accelerators, or the CPUs if the contract is for them. `agreed` ones have its model."""
    agreed = devices["model"].map(_bare) == _bare(contract.model)
    on_cpu = devices["backend"] == "cpu"
    for_cpus = (agreed & on_cpu).any() or on_cpu.all()
    return devices.assign(agreed=agreed)[on_cpu == for_cpus]


def inventory(contract: Contract, devices: pd.DataFrame) -> Iterator[Shortfall]:
    present = devices.loc[devices["agreed"] & devices["measured"], "uuid"].nunique()
    if present < contract.count:
        yield Shortfall("fail", "count", required=f"{contract.count:,}", measured=f"{present:,}")
    found = []
    for device in devices.to_dict("records"):
        place = device["host"], f"{device['backend']}:{device['ordinal']}", device["uuid"], ""
        stated = contract.setup if device["agreed"] else {"model": contract.model}
        for name, wanted in stated.items():
            measured, holds = _check(name, wanted, device)
            if not holds:
                verdict = "fail" if measured else "inconclusive"
                texts = required(name, wanted), measured or "not reported"
                found.append(Shortfall(verdict, name, *place, *texts))
    yield from dict.fromkeys(found)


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
