"""Burn-ins of simulated fleets, and the faults that can be planted in them."""

from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field, replace
from functools import cache
from io import StringIO
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from ksweep_analysis.cli import main
from ksweep_analysis.results.counters import COUNTERS, STATES
from synthetic import START, Machine, Noise, case, copy, fft, matmul, readings, write

CASES = [matmul(4096), matmul(8192, "bf16"), fft(1024, 4096), copy(1 << 30)]
NOISE = Noise(sample=0.01, row=0.005, device=0.005)
WALL_S = 15
SETUP = {"firmware": "96.1", "ecc": "on", "link": "PCIe 5.0 x16", "memory_bytes": 80 << 30}
SOUND = {"verify": "every", "mismatches": 0, "throttle": "", "status": "ok", "reason": ""}
SOUND |= {"throttled": 0.0}
HEALTHY = dict.fromkeys([*COUNTERS[1:], *STATES], 0)
HEALTHY |= {"links_up": 18, "pcie_generation": 5, "pcie_lanes": 16, "pcie_max_lanes": 16}


def uuid(number):
    return f"Acme G1-{number}"


@dataclass
class Launch:
    """What one launch would write. `links` are rows too."""

    rows: pd.DataFrame
    sensors: pd.DataFrame
    links: pd.DataFrame | None = None
    attempts: pd.DataFrame | None = None
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def write(self, path, **more):
        parts = [self.rows, *([] if self.links is None else [self.links])]
        more = {"started": self.rows["started"].min(), "finished": START} | more
        sensors = self.sensors if len(self.sensors) else None
        return write(path, *parts, sensors=sensors, attempts=self.attempts, **more)

    def of_hosts(self, *hosts):
        rows = self.rows[self.rows["host"].isin(hosts)]
        sensors = self.sensors[self.sensors["uuid"].isin(rows["uuid"])]
        return replace(self, rows=rows, sensors=sensors, links=None)

    def where(self, device, query="repeat >= 0"):
        return (self.rows["uuid"] == uuid(device)) & self.rows.eval(query)

    def set(self, device, query="repeat >= 0", **columns):
        self.rows.loc[self.where(device, query), list(columns)] = list(columns.values())

    def slow(self, device, factor, query="repeat >= 0"):
        self.rows.loc[self.where(device, query), "true_s"] *= factor

    def read(self, device, first=0.5, last=1.0, **columns):
        """Sets some readings. `first` and `last` are shares of the launch."""
        own = self.sensors.index[self.sensors["uuid"] == uuid(device)]
        own = own[int(first * len(own)) : max(int(last * len(own)), int(first * len(own)) + 1)]
        for name, value in columns.items():
            self.sensors.loc[own, name] = value(np.arange(len(own))) if callable(value) else value

    def slow_links(self, is_slow, factor=3):
        slow = self.links["members"].map(lambda members: is_slow(*members.split(",")))
        self.links.loc[slow, "true_s"] *= factor

    def some_passes(self, share):
        passes = self.rows["repeat"].max() + 1
        chosen = self.random.choice(passes, max(round(share * passes), 1), replace=False)
        return f"repeat in {chosen.tolist()}"


def launch(devices=12, passes=12, seed=0, day=0, noise=NOISE, links=False, every_s=10):
    """A sound burn-in, on hosts of four devices."""
    rows = Machine(devices=devices, noise=noise).measure(CASES, passes, seed)
    start = 86400 * day
    rows = rows.assign(**SETUP, **SOUND, digest=rows["problem_id"], wall_s=WALL_S, timeout_s=60)
    rows["started"] = START + start + WALL_S * rows.groupby("uuid").cumcount()
    sensors = readings(rows, passes * len(CASES) * WALL_S // every_s, seed)
    sensors = sensors.assign(**HEALTHY)
    sensors["time"] = START + start + (sensors["time"] - START) * every_s
    pairs = _all_pairs(rows, seed, noise) if links else None
    return Launch(rows, sensors, pairs, random=np.random.default_rng(seed))


@cache
def contract(devices):
    """The text of one that is made of a sound bid."""
    with TemporaryDirectory() as folder, redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        bid, path = launch(4, 3, seed=99).write(Path(folder, "bid.h5")), Path(folder, "c.yaml")
        assert main(["contract", str(bid), f"--count={devices}", "-o", str(path)]) == 0
        return path.read_text() + "network: none\n"


def _all_pairs(rows, seed, noise):
    devices = rows.drop_duplicates("uuid").reset_index(drop=True)
    first, second = (devices.take(n) for n in zip(*combinations(devices.index, 2), strict=True))
    first, second = first.reset_index(drop=True), second.reset_index(drop=True)
    sent = case("send_recv", 0, 1 << 28, bytes=1 << 28, group="all_pairs")
    links = Machine(noise=replace(noise, device=0)).measure([sent] * len(first), 1, seed)
    names = [own["host"] + ":" + own["ordinal"].astype(str) for own in (first, second)]
    return links.assign(
        **{name: first[name] for name in ("host", "uuid", "ordinal", *SETUP)},
        **{"members": names[0] + "," + names[1], "member_count": 2, "mode": "replicate"},
        true_s=links["true_s"] * np.where(first["host"] == second["host"], 1, 9),
        started=rows["started"].max() + WALL_S,
    )


def _retried(status, reason):
    def plant(own, device):
        failed = own.rows[own.where(device)].sample(1, random_state=own.random)
        own.attempts = pd.concat([own.attempts, failed.assign(status=status, reason=reason)])

    return plant


def _sag(own, device):
    share = own.rows["repeat"] / own.rows["repeat"].max()
    own.rows["true_s"] *= np.where(own.where(device), 1 + 0.15 * share**2, 1)


def _heavy(status, reason):
    return lambda own, d: own.set(d, "m == 8192", status=status, reason=reason)


# Each has the `kind` that names it, and plants itself in a device of a launch.
FAULTS = {
    "half speed": ("slow", lambda own, d: own.slow(d, 2)),
    "a quarter slower": ("slow", lambda own, d: own.slow(d, 1.25)),
    "8% slower": ("slow", lambda own, d: own.slow(d, 1.08)),
    "slow in one case": ("slow", lambda own, d: own.slow(d, 1.4, "op == 'copy'")),
    "half speed at times": ("unsteady sag", lambda own, d: own.slow(d, 2, own.some_passes(0.4))),
    "one case slow at times": (
        "unsteady sag",
        lambda own, d: own.slow(d, 1.2, "op == 'fft' and " + own.some_passes(0.3)),
    ),
    "sag": ("sag", _sag),
    "one corrupt output": (
        "mismatch",
        lambda own, d: own.set(d, "repeat == 1 and m == 4096", status="wrong", mismatches=1),
    ),
    "its own bits": ("digest", lambda own, d: own.set(d, digest=f"odd{d}")),
    "other bits once": (
        "digest",
        lambda own, d: own.set(d, "m == 4096 and " + own.some_passes(0), digest=f"odd{d}"),
    ),
    "bits that vary": ("digest", lambda own, d: own.set(d, "m > 0", digest="")),
    "crashes": ("failed", _heavy("crashed", "crash")),
    "hangs": ("failed", _heavy("timeout", "time_limit")),
    "too little memory": ("failed", _heavy("oom", "memory")),
    "crashed, and retried": ("failed", _retried("crashed", "crash")),
    "hung, and retried": ("failed", _retried("timeout", "time_limit")),
    "oom, and retried": ("failed", _retried("oom", "memory")),
    "an uncorrectable error": ("errors", lambda own, d: own.read(d, ecc_uncorrected=1)),
    "errors on arrival": ("errors", lambda own, d: own.read(d, 0, ecc_uncorrected=500)),
    "remapped on arrival": ("errors", lambda own, d: own.read(d, 0, remapped_rows=400)),
    "a new remapped row": ("errors", lambda own, d: own.read(d, remapped_rows=1)),
    "steady corrections": ("errors", lambda own, d: own.read(d, 0, ecc_corrected=lambda n: n)),
    "a storm on NVLink": ("errors", lambda own, d: own.read(d, link_crc_errors=lambda n: 2000 * n)),
    "a link's replay": ("errors", lambda own, d: own.read(d, link_replays=1)),
    "a link's recovery": ("errors", lambda own, d: own.read(d, 0.9, link_recoveries=1)),
    "bad packets": ("errors", lambda own, d: own.read(d, link_bad_packets=3)),
    "an error before a reboot": ("errors", lambda own, d: own.read(d, lifetime_uncorrected=1)),
    "a pending remap": ("remap", lambda own, d: own.read(d, 0, remap_pending=1)),
    "a failed remap": ("remap", lambda own, d: own.read(d, 0, remap_failed=1)),
    "a link down": ("link_down", lambda own, d: own.read(d, 0, links_down=1, links_up=17)),
    "a link that flaps": ("link_down", lambda own, d: own.read(d, 0.5, 0.5, links_down=1)),
    "a link that is gone": ("link_down", lambda own, d: own.read(d, 0, links_up=17)),
    "no link up": ("link_down", lambda own, d: own.read(d, 0, links_down=18, links_up=0)),
    "an Xid": ("xid", lambda own, d: own.read(d, 0.5, 0.5, xid=119)),
    "out of the fabric": ("fabric", lambda own, d: own.read(d, 0, fabric_down=1)),
    "a degraded fabric": ("fabric", lambda own, d: own.read(d, fabric_degraded=1)),
    "a slow bus": ("bus", lambda own, d: own.read(d, 0, pcie_generation=3)),
    "lanes lost on the way": ("bus", lambda own, d: own.read(d, 0.7, pcie_lanes=8)),
    "hot": ("throttled", lambda own, d: own.read(d, 0.5, 0.5, throttle="power_cap thermal")),
    "braked": ("throttled", lambda own, d: own.set(d, "repeat == 2", throttle="power_brake")),
    "lasting slowdown": ("throttled", lambda own, d: own.read(d, 0.2, 0.4, throttle="slowdown")),
    "no ECC": ("firmware", lambda own, d: own.set(d, ecc="off")),
}


def with_four_faults():
    """The manual's example."""
    own = launch(16, links=True)
    own.rows["case_id"] = own.rows["problem_id"]
    for device, fault in (3, "a quarter slower"), (6, "one corrupt output"), (13, "hot"):
        FAULTS[fault][1](own, device)
    own.slow_links(lambda *pair: pair == ("n0:1", "n2:0"))
    return own


def _one_slowdown(own, device):
    own.read(device, 0.5, 0.5, throttle="slowdown")
    own.set(device, "repeat == 5 and m == 4096", throttle="slowdown")


# What sound devices do.
QUIRKS = {
    "one corrected error": lambda own, d: own.read(d, ecc_corrected=7 * d + 1),
    "one replay": lambda own, d: own.read(d, pcie_replays=1),
    "normal replays": lambda own, d: own.read(d, 0, pcie_replays=lambda n: 4 * n),
    "one NVLink error": lambda own, d: own.read(d, link_crc_errors=1),
    "old replays of a link": lambda own, d: own.read(d, 0, link_replays=40, link_recoveries=2),
    "a bus that wakes up": lambda own, d: own.read(d, 0, 0, pcie_generation=1),
    "an idle stretch": lambda own, d: own.read(d, 0.3, 0.7, pcie_generation=-1, pcie_lanes=-1),
    "a few errors in its life": lambda own, d: own.read(d, 0, lifetime_corrected=30),
    "one slowdown": _one_slowdown,
    "a counter reset": lambda own, d: own.read(d, ecc_corrected=0),
    "a late first reading": lambda own, d: own.read(d, 0, 0.3, ecc_corrected=-1),
    "one disturbed row": lambda own, d: own.slow(d, 3, "repeat == 3 and op == 'fft'"),
    "one disturbed pass": lambda own, d: own.slow(d, 1.5, "repeat == 4"),
    "a cold start": lambda own, d: own.slow(d, 0.94, "repeat == 0"),
    "a good chip": lambda own, d: own.slow(d, 0.975),
    "another algorithm": lambda own, d: own.set(d, digest="other", algorithm="tile=8"),
}
# What warns, and fails only a strict verdict.
ADVISORIES = {
    "newer firmware": lambda own, d: own.set(d, firmware="97.0"),
    "many replays": lambda own, d: own.read(d, pcie_replays=lambda n: 20 * n),
    "some NVLink errors": lambda own, d: own.read(d, link_crc_errors=500),
    "a program's Xid": lambda own, d: own.read(d, 0.5, 0.5, application_xid=31),
    "an old uncorrectable error": lambda own, d: own.read(d, 0, lifetime_uncorrected=1),
    "two old remapped rows": lambda own, d: own.read(d, 0, remapped_rows=2),
}
