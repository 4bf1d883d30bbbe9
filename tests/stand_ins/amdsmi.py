"""The package amdsmi 7.0 for tests, with one MI300X. AMDSMI_CARD changes its numbers, as JSON."""

import enum
import itertools
import json
import os

CARD = {"links": "UUUUUUUX", "speed": 32000, "busy": 100, "pages": [], "rising": "ppt"}
CARD |= {"ecc": [0, 0, 0], "xgmi": [0, 0, 0], "partitions": 1, "lacks": []}
ticks = itertools.count()


class AmdSmiException(Exception):
    pass


class AmdSmiGpuBlock(enum.IntEnum):
    UMC = 1
    XGMI_WAFL = 128


def told(name):
    card = CARD | json.loads(os.environ.get("AMDSMI_CARD", "{}"))
    if name in card["lacks"]:
        raise AmdSmiException("AMDSMI_STATUS_NOT_SUPPORTED")
    return card[name]


def counts(name):
    names = "correctable_count", "uncorrectable_count", "deferred_count"
    return dict(zip(names, told(name), strict=True))


def amdsmi_init():
    pass


def amdsmi_get_processor_handle_from_bdf(bdf):
    return object()


def amdsmi_get_gpu_metrics_info(handle):
    tick, reasons = next(ticks), ("prochot", "ppt", "socket_thm", "vr_thm", "hbm_thm")
    return {
        **{f"{name}_residency_acc": 900 + tick * (name == told("rising")) for name in reasons},
        **{"temperature_edge": "N/A", "temperature_hotspot": 71, "temperature_mem": 55},
        **{"average_socket_power": "N/A", "current_socket_power": 740, "throttle_status": "N/A"},
        **{"current_gfxclk": 1650, "current_uclk": 1300, "average_gfx_activity": told("busy")},
        "num_partition": told("partitions"),
    }


def amdsmi_get_energy_count(handle):
    return {"energy_accumulator": 10**6, "counter_resolution": 15.3, "timestamp": 1}


def amdsmi_get_power_cap_info(handle):
    return {"power_cap": 750_000_000}


def amdsmi_get_gpu_board_info(handle):
    return {"product_serial": "N/A"}


def amdsmi_get_gpu_vbios_info(handle):
    return {"part_number": "113-M3000100-102", "version": "022.040.003.043.000001"}


def amdsmi_get_gpu_ecc_enabled(handle):
    return AmdSmiGpuBlock.UMC | AmdSmiGpuBlock.XGMI_WAFL


def amdsmi_get_gpu_total_ecc_count(handle):
    return counts("ecc")


def amdsmi_get_gpu_ecc_count(handle, block):
    return counts({AmdSmiGpuBlock.XGMI_WAFL: "xgmi"}[block])


def amdsmi_get_gpu_bad_page_info(handle):
    return [{"page_size": 4096, "status": status} for status in told("pages")]


def amdsmi_get_gpu_xgmi_link_status(handle):
    return {"status": list(told("links")), "total_links": len(told("links"))}


def amdsmi_get_pcie_info(handle):
    return {
        "pcie_static": {"max_pcie_width": 16, "pcie_interface_version": 5},
        "pcie_metric": {"pcie_width": 16, "pcie_speed": told("speed"), "pcie_replay_count": 2},
    }
