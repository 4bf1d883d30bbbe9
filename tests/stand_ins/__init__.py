"""Stand-ins for the vendors' management libraries."""

from harness import BUILD

NVML = {"LD_LIBRARY_PATH": str(BUILD / "tests/stand_ins"), "FLEET_NVML": "1"}
# Faults of a Hopper card, as nvml.c here takes them, and the kind of claim that each refutes.
CARD_FAULTS = {
    "161+1": "errors",
    "162+1": "errors",
    "163+90000": "errors",
    "6+1": "errors",
    "144=1": "remap",
    "145=1": "remap",
    "165=0": "link_down",
    "links=0": "link_down",
    "xid+119": "xid",
    "lost+1": "xid",
    "fabric_state=2": "fabric",
    "fabric_status=999": "fabric",
    "generation=3": "bus",
    "lanes=8": "bus",
}
