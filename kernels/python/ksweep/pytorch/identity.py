"""What tells GPUs apart where their maker's names and UUIDs do not."""

import contextlib
import glob
import hashlib
import os
import platform
from pathlib import Path
from typing import Any

# Each picks from the devices that the next one leaves.
MASKS = (
    ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"),
    ("ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"),
)


def pci_of(card: Any) -> str:
    if not hasattr(card, "pci_bus_id"):
        return ""
    return f"{card.pci_domain_id:04x}:{card.pci_bus_id:02x}:{card.pci_device_id:02x}.0"


def amd_model(card: Any) -> str:
    """Many Instinct cards say "AMD Radeon Graphics", and a partition has its card's name."""
    family, gib = card.gcnArchName.partition(":")[0], 4 * round(card.total_memory / 2**32)
    return f"{card.name or 'AMD GPU'} ({family}, {card.multi_processor_count} CUs, {gib} GiB)"


def unmasked(index: int) -> str:
    """The device's number on its host, where a launcher has hidden others."""
    number = str(index)
    for names in MASKS:
        mask = next(filter(None, map(os.environ.get, names)), "").split(",")
        if number.isdigit() and int(number) < len(mask):
            number = mask[int(number)].strip() or number
    return number


def is_partitioned(pci: str) -> bool:
    with contextlib.suppress(OSError):
        mode = Path(f"/sys/bus/pci/devices/{pci}/current_compute_partition").read_text()
        return mode.strip() != "SPX"
    return False


def placed_uuid(cards: list[Any], index: int) -> str:
    """AMD's and Intel's UUIDs can be missing, or equal among cards, partitions or hosts, and a rank
    may see only its own card. So a hash of the card's place follows. Its number is part of that
    only where the address is not enough, since a cgroup changes the numbers."""
    pci = pci_of(cards[index])
    place = [platform.node(), pci]
    if not pci or is_partitioned(pci) or list(map(pci_of, cards)).count(pci) > 1:
        allowed = [node for node in glob.glob("/dev/dri/renderD*") if os.access(node, os.R_OK)]
        place += [unmasked(index), *sorted(allowed)]
    told = getattr(cards[index], "uuid", "") or "unknown"
    return f"{told}-{hashlib.sha256(repr(place).encode()).hexdigest()[:12]}"
