"""The states that a device reports: of its memory, its links, its fabric and its bus."""

from collections.abc import Iterator, Mapping

import pandas as pd

from ...results.counters import pcie_of
from ...results.errors import listing
from ...results.wording import count
from ..verdict import State
from .checklist import Checklist
from .evidence import Evidence

# A column that is 0 on a sound device: its kind, and what it means.
FLAGS = {
    "remap_pending": ("remap", "a row of its memory waits for a reset to be remapped"),
    "remap_failed": ("remap", "a row of its memory could not be remapped"),
    "fabric_down": ("fabric", "it is not registered with its NVLink fabric"),
    "fabric_degraded": ("fabric", "its fabric has lost bandwidth or a route"),
    "xid": ("xid", "its driver reported Xid {}"),
    "application_xid": ("xid", "its driver reported Xid {}, which a faulty program can cause"),
}
KINDS = {name: kind for name, (kind, _) in FLAGS.items()}
KINDS |= {"links_down": "link_down", "pcie_generation": "bus"}

Findings = Iterator[tuple[str, str, str, bool]]  # the kind, the unit, what it has, and if advisory


def check_states(checklist: Checklist, evidence: Evidence, allowed: Mapping[str, int]) -> None:
    """A state counts whenever it was seen, in the first reading too."""
    devices = evidence.devices.drop_duplicates("unit").set_index("unit")
    minutes = evidence.minutes.merge(devices["model"].reset_index())
    for kind, unit, what, advisory in (*_flags(minutes), *_bus(minutes, devices)):
        checklist.record(kind, unit, State.REFUTED, what, advisory=advisory)
    for _, own in minutes[minutes["links_down"].notna()].groupby("model"):
        _check_links(checklist, own, allowed.get("links_down"))


def _flags(minutes: pd.DataFrame) -> Findings:
    for name, (kind, meaning) in FLAGS.items():
        for unit, values in minutes[minutes[name] > 0].groupby("unit")[name]:
            what = meaning.format(listing(values.astype(int).unique()))
            yield kind, str(unit), what, name == "application_xid"


def _check_links(checklist: Checklist, minutes: pd.DataFrame, allowed: int | None) -> None:
    """Of one model. A board may leave links unused, and its driver calls them down.

    Then every device has that many down, all the time. But so it has behind dead switches.
    """
    most = minutes["links_up"].max()
    # A driver may also stop listing a link.
    down = minutes["links_down"].clip(lower=most - minutes["links_up"])
    worst = down.groupby(minutes["unit"]).max().astype(int)
    for unit, number in worst[worst > (allowed or 0)].items():
        what = f"has {count(number, 'link')} down"
        if allowed is not None or number > down.min():
            checklist.record("link_down", str(unit), State.REFUTED, what)
            continue
        what += ", as all of its model have; if the board leaves them unused, give outliers "
        what += f"--links-down {number}, or write links_down: {number} in the contract"
        checklist.record("link_down", str(unit), State.NOT_SHOWN, what, advisory=not most)


def _bus(minutes: pd.DataFrame, devices: pd.DataFrame) -> Findings:
    """Held to the best that the device says it can do, or that one of its model has done."""
    minutes = minutes[minutes["pcie_generation"].notna()]
    columns = ["pcie_generation", "pcie_lanes"]
    stated = pcie_of(devices["best_link"]).reindex(minutes["unit"]).set_axis(minutes.index)
    best = minutes.groupby("model")[columns].transform("max").clip(lower=stated.fillna(0))
    slow = (minutes[columns] < best).any(axis="columns")
    # A launch's first or last minute may hold just the moment in which the link changed speed.
    launches = slow.groupby([minutes["unit"], minutes["launch"]])
    slow &= (launches.transform("sum") > 1) | launches.transform("all")
    for at in minutes[slow].drop_duplicates("unit").index:
        had, could = (
            "PCIe {:.1f} x{:.0f}".format(*one.loc[at]) for one in (minutes[columns], best)
        )
        yield "bus", minutes["unit"][at], f"ran at {had} under load, not {could}", False
    narrow = minutes.groupby("unit")[["pcie_lanes", "pcie_max_lanes"]].max()
    narrow = narrow.query("pcie_lanes < pcie_max_lanes").drop(
        minutes["unit"][slow], errors="ignore"
    )
    for unit, lanes, most in narrow.itertuples():
        yield "bus", unit, f"uses {lanes:.0f} of its {most:.0f} PCIe lanes", True
