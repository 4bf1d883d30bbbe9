"""What a GPU says of itself: by NVML, as on the backend cuda, or by AMD's package amdsmi."""

import contextlib
import ctypes
import importlib
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from ksweep import abi

MEGATRANSFERS = (2500, 5000, 8000, 16000, 32000, 64000)  # a second, by PCIe generation
BUSY_PERCENT = 50
PENDING, UNRESERVABLE = 1, 2  # of a bad page
# Each rises while the clock is lowered for its reason. Cards before the MI300 have none.
RESIDENCIES = {
    "ppt_residency_acc": abi.Throttle.POWER_CAP,
    "socket_thm_residency_acc": abi.Throttle.THERMAL,
    "vr_thm_residency_acc": abi.Throttle.THERMAL,
    "hbm_thm_residency_acc": abi.Throttle.THERMAL,
    "prochot_residency_acc": abi.Throttle.SLOWDOWN,
}


class Card(Protocol):
    """Each takes the address of a struct of plugin.h, and leaves what it cannot tell as it is."""

    def describe(self, address: int) -> None: ...
    def sense(self, is_thorough: bool, address: int) -> None: ...
    def count_errors(self, address: int) -> None: ...


def find(facts: Mapping[str, Any]) -> Card:
    """By its UUID or its PCI address, since these libraries number cards in their own ways."""
    nvml = ctypes.CDLL(str(Path(__file__).parents[3] / "nvml.so"))
    nvml.find.restype = ctypes.c_bool
    nvml.describe.argtypes = nvml.count_errors.argtypes = (ctypes.c_void_p,)
    nvml.sense.argtypes = (ctypes.c_bool, ctypes.c_void_p)
    if not nvml.find(facts["uuid"].encode()):
        with contextlib.suppress(Exception):  # without ROCm, its import fails in several ways
            return Amd(importlib.import_module("amdsmi"), facts.get("pci"))
    return nvml  # which says nothing of a card that it does not know


def fill(struct: ctypes.Structure, **values: Any) -> None:
    """amdsmi says "N/A" of what a card lacks."""
    for name, value in values.items():
        if isinstance(value, str) and value not in ("", "N/A"):
            setattr(struct, name, value.encode()[: getattr(type(struct), name).size - 1])
        elif isinstance(value, int | float):
            setattr(struct, name, value)


def first(table: Mapping[str, Any], *names: str) -> float:
    """The first of these that is a number, or NaN."""
    return next(
        (table[name] for name in names if isinstance(table.get(name), int | float)), math.nan
    )


def generation(megatransfers: float) -> int:
    return sum(megatransfers >= least for least in MEGATRANSFERS)


class Amd:
    def __init__(self, smi: Any, pci: str | None) -> None:
        smi.amdsmi_init()
        self.smi, self.handle = smi, smi.amdsmi_get_processor_handle_from_bdf(pci)
        self.last_metrics = self.ask("gpu_metrics_info")

    def ask(self, what: str, *arguments: Any, otherwise: Any = None) -> Any:
        """An empty table, or `otherwise`, where the card or this release of amdsmi cannot tell."""
        try:
            return getattr(self.smi, f"amdsmi_get_{what}")(self.handle, *arguments)
        except (self.smi.AmdSmiException, AttributeError):
            return {} if otherwise is None else otherwise

    def describe(self, address: int) -> None:
        device, bus = abi.Device.from_address(address), self.ask("pcie_info")
        fill(
            device,
            power_limit_w=1e-6 * first(self.ask("power_cap_info"), "power_cap"),
            serial=self.ask("gpu_board_info").get("product_serial"),
            firmware=self.ask("gpu_vbios_info").get("part_number"),
        )
        if (blocks := self.ask("gpu_ecc_enabled", otherwise=-1)) >= 0:
            device.ecc = b"on" if blocks & self.smi.AmdSmiGpuBlock.UMC else b"off"
        best = first(bus.get("pcie_static", {}), "pcie_interface_version")
        lanes = first(bus.get("pcie_metric", {}), "pcie_width")
        if best > 0 and lanes > 0:
            fill(device, link=f"PCIe {best:.1f} x{lanes}")

    def sense(self, is_thorough: bool, address: int) -> None:
        sensors, now = abi.Sensors.from_address(address), self.ask("gpu_metrics_info")
        sensors.clock_mhz = first(now, "current_gfxclk", "average_gfxclk_frequency")
        sensors.temperature_c = first(now, "temperature_hotspot", "temperature_edge")
        sensors.memory_clock_mhz = first(now, "current_uclk")
        sensors.memory_temperature_c = first(now, "temperature_mem")
        rises = {name: first(now, name) - first(self.last_metrics, name) for name in RESIDENCIES}
        if any(rise >= 0 for rise in rises.values()):
            sensors.throttle = sum({RESIDENCIES[name] for name in rises if rises[name] > 0})
            sensors.throttled = sensors.throttle != 0
        self.last_metrics = now or self.last_metrics
        if is_thorough and not first(now, "num_partition") > 1:  # a partition's is the whole card's
            sensors.power_w = first(now, "current_socket_power", "average_socket_power")
            energy = self.ask("energy_count")
            microjoules = first(energy, "energy_accumulator") * first(energy, "counter_resolution")
            sensors.energy_j = 1e-6 * microjoules

    def count_errors(self, address: int) -> None:
        errors = abi.Errors.from_address(address)
        self.read_memory(errors)
        self.read_links(errors)
        self.read_bus(errors)

    def read_memory(self, errors: abi.Errors) -> None:
        """The counts are of all blocks of the chip. A deferred error is one not yet consumed."""
        if counts := self.ask("gpu_total_ecc_count"):
            errors.ecc_corrected = counts["correctable_count"]
            errors.ecc_uncorrected = counts["uncorrectable_count"] + counts.get("deferred_count", 0)
        if isinstance(pages := self.ask("gpu_bad_page_info"), list):
            states = [page["status"] for page in pages]
            errors.remapped_rows = len(states)
            errors.remap_pending, errors.remap_failed = PENDING in states, UNRESERVABLE in states

    def read_links(self, errors: abi.Errors) -> None:
        states = self.ask("gpu_xgmi_link_status").get("status", [])
        if "U" in states or "D" in states:  # an unused port is "X"
            errors.links_up, errors.links_down = states.count("U"), states.count("D")
        if counts := self.ask("gpu_ecc_count", self.smi.AmdSmiGpuBlock.XGMI_WAFL):
            errors.link_crc_errors = counts["correctable_count"]
            errors.link_bad_packets = counts["uncorrectable_count"]

    def read_bus(self, errors: abi.Errors) -> None:
        bus = self.ask("pcie_info")
        now = bus.get("pcie_metric", {})
        fill(errors, pcie_replays=now.get("pcie_replay_count"))
        is_busy = first(self.last_metrics, "average_gfx_activity") >= BUSY_PERCENT
        if is_busy and first(now, "pcie_speed") > 0:
            fill(
                errors,
                pcie_generation=generation(now["pcie_speed"]),
                pcie_lanes=now["pcie_width"],
                pcie_max_lanes=bus["pcie_static"]["max_pcie_width"],
            )
