"""Writes the contract that a bid offers."""

import hashlib
import io
import math
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from ...results.caveats import software_of
from ...results.counters import read_minutes
from ...results.errors import InputError, listing
from ...results.reader import Results
from ...results.schema import EXTRA, group_numbers, has_value, parameters_of
from ...results.wording import count, error_text, printable, value_text, work_of
from ...stats.estimators import at_equal_work, sized_by_device
from ...stats.sides import gpus_else_cpus, require_one_model
from ..audit.launches import plugins
from ..audit.review import quick_audit
from .cases import ADAPTIVE, between_hosts, case_numbers, settings_of
from .margins import HOST_ROOM, Margin, margin_for, means_for
from .reader import PAIRS
from .units import Quantity

MEMORY_KEPT = 0.99  # drivers differ in what they reserve
LONG_ENOUGH_S = 1.0  # to see a whole swing of the rate at the power cap
LONGEST_KEY = 1000  # characters; YAML wants a ? before one of over 1024
GROUP = ("members", "hosts")
NEVER_RISE = ("ecc_uncorrected", "remapped_rows")

HEAD = """\
# What every delivered device must do. Edit it freely, and check a delivery with
#     ksweep-analyze accept THIS_FILE.yaml DELIVERY.h5 -o acceptance.html"""
DEVICES = "Count, memory and link are the least that will do; the rest must be just so."
LIMITS = """\
# Each line is a case, and the least rate (or longest time) of a device's median over its repeats.
# After "on" stands the work of one call, which the rate counts. Limits are {:.3g}% off the bid, and
# further where sound machines differ more: near the power cap, and in what depends on the host."""
MEANS = """\
# The least geometric mean of the measured speed over the bid's, in the lines with "(bid ...)"."""
BURN_IN = """\
# How long each device must have been burnt in. To ask for that, remove the # below.
# burn_in: 8 h"""
NETWORK = "# Least bus bandwidths between hosts, which every device must show."
NO_NETWORK = f"""\
# The bid does not show them. Put in a rate in Gb/s or GB/s, or write `network: none`.
# network:
#   {PAIRS}: RATE"""


def file_hash(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


class Draft:
    def __init__(self, results: Results, device_count: int, margin: float) -> None:
        self._results, self._margin = results, margin
        rows = at_equal_work(results.rows).assign(side=0)
        rows = rows[rows["member_count"] != 1]  # a group of one communicates nothing
        on_cpu = rows["backend"] == "cpu"
        # On a CPU, an empty wait times only the clock.
        rows = rows[~(on_cpu & (rows["op"] == "wait") & has_value(rows, EXTRA + "us", 0))]
        self._known = settings_of(rows, results.roles)
        fixed = {name: setting for name, setting in self._known.items() if name not in ADAPTIVE}
        rows = rows.assign(apart=between_hosts(rows), on_cpu=on_cpu)
        rows = rows.assign(case=case_numbers(rows, fixed, ["problem_id", "apart", "on_cpu"]))
        first = gpus_else_cpus(rows)
        if not (first["status"] == "ok")[~first["apart"]].any():
            raise InputError(f"{results.paths[0]}: no ok row within a host to make a contract of")
        cpus = rows[rows["on_cpu"] & ~rows["apart"] & ~rows.index.isin(first.index)]
        self._ok = pd.concat([first, cpus]).query("status == 'ok'")
        local = self._ok[~self._ok["apart"]]
        self._agreed = self._settings([own for _, own in local.groupby("case")])
        self.warnings = list(map(str, quick_audit(results, compared=False)))
        self.warnings += [
            f"{label} was stopped before its end, so the cases that it lacks get no limit"
            for label in results.unfinished
        ]
        self.summaries: list[str] = []
        self.text = "\n".join(self._lines(first, cpus, device_count)) + "\n"

    def _lines(self, first: pd.DataFrame, cpus: pd.DataFrame, device_count: int) -> Iterator[str]:
        path, software = self._results.paths[0], " ".join(software_of(self._ok))
        yield HEAD
        bid = {"file": path.name, "sha256": file_hash(path), "software": software}
        yield from _section("bid", bid | {"method": self._results.runs["method"].min()})
        devices = self._devices_of(first)
        yield from _devices(devices, device_count)
        yield from self._max_errors(devices)
        if loaded := dict(plugins(self._results.runs)):
            self.warnings.append(
                f"the contract allows the bid's plugins: {listing(loaded.values())}"
            )
            yield from _section(
                "plugins", loaded, "A delivery may load these, by SHA-256, and no others."
            )
        yield from _section("settings", self._agreed, "Of each limit, unless its line has its own.")
        yield "\n" + BURN_IN
        yield from self._network(first[first["apart"]], devices, device_count)
        yield "\n" + LIMITS.format(100 * self._margin)
        yield from self._limits(first[~first["apart"]], devices, device_count, "device")
        if (cpus["status"] == "ok").any():
            own = self._devices_of(cpus)
            hosts = math.ceil(device_count / _per_host(devices))
            lines = [*_devices(own, hosts * _per_host(own), "")]
            lines += self._limits(cpus, own, hosts * _per_host(own), "CPU")
            yield "\n# The same for the CPUs of those hosts.\ncpus:"
            yield from (f"  {line}" for line in "\n".join(lines).split("\n") if line)

    def _devices_of(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The lines of /devices that measured alone, or else all of these rows' model."""
        require_one_model(rows, self._results.labels)
        devices, ok = self._results.devices, rows[rows["status"] == "ok"]
        if (ok["member_count"] > 0).all():
            return devices[devices["model"].isin(ok["model"])].drop_duplicates("uuid")
        return devices.merge(ok[["source", "device"]].drop_duplicates()).drop_duplicates("uuid")

    def _max_errors(self, devices: pd.DataFrame) -> Iterator[str]:
        """A counter that the bid could not read would leave every delivery inconclusive."""
        readings = devices.merge(read_minutes(self._results))
        read = [f"{name}: 0" for name in NEVER_RISE if readings[name].notna().any()]
        if (readings["links_up"] > 0).any():
            read.append(f"links_down: {readings['links_down'].min():.0f}")  # unused by the board
        if read:
            yield "\n# How far a device's error counters may rise during the test."
            yield f"max_errors: {{{', '.join(read)}}}"

    def _network(
        self, rows: pd.DataFrame, devices: pd.DataFrame, device_count: int
    ) -> Iterator[str]:
        lines, margins = self._case_lines(rows, devices, device_count)
        yield from ("\n" + NETWORK, "network:" if margins else NO_NETWORK, *lines)
        if not margins and device_count > _per_host(devices):
            self.warnings.append(
                "the contract says nothing of the network, so a delivery of several hosts will be "
                "inconclusive; fill in its section `network`, or write `network: none`"
            )

    def _limits(
        self, rows: pd.DataFrame, devices: pd.DataFrame, device_count: int, noun: str
    ) -> Iterator[str]:
        lines, margins = self._case_lines(rows, devices, device_count)
        self.summaries.append(
            f"{count(len(margins), 'limit')} for each of {count(device_count, noun)}"
        )
        yield from ("limits:", *lines)
        means: dict[str, list[str]] = {}
        for mean in means_for(margins):
            means.setdefault(mean.cases, []).append(f"{mean.of}: {100 * mean.least:.4g}%")
        if means:
            yield f"\n{MEANS}\nmeans:"
            yield from (f"  {cases}: {{{', '.join(own)}}}" for cases, own in means.items())

    def _case_lines(
        self, rows: pd.DataFrame, devices: pd.DataFrame, device_count: int
    ) -> tuple[list[str], list[Margin]]:
        """A line for each case, and the margins of those that have a limit."""
        lines, left_out, margins = [], [], []
        for _, own in rows.groupby("case"):
            ok, case = own[own["status"] == "ok"], self._case(own, device_count)
            if ok.empty:
                left_out.append(f"{case}: {own['status'].iloc[0]} in the bid")
            elif _is_another_world(ok, device_count) and ok["apart"].all():
                left_out.append(f"{case}: the delivery has another number of devices")
            else:
                ok = self._fastest_variant(ok)
                margins.append(margin_for(ok, self._margin, devices.iloc[0]))
                lines.append(self._limit(self._case(ok, device_count), ok, margins[-1]))
        self.warnings += [f"no limit for {text}" for text in left_out]
        return lines + [printable(f"  # No limit for {text}") for text in left_out], margins

    def _fastest_variant(self, rows: pd.DataFrame) -> pd.DataFrame:
        variant = group_numbers(rows, ["backend", "impl", "threads", "samples", "warmup", "verify"])
        return rows[variant == rows["time_s"].groupby(variant).median().idxmin()]

    def _words(self, rows: pd.DataFrame) -> dict[str, str]:
        """The value of each setting in a case."""
        return {
            name: "auto" if values[rows.index[0]] == -1 else value_text(values[rows.index[0]])
            for name, (values, _) in self._known.items()
        }

    def _usual(self, name: str, settings: dict[str, str]) -> str:
        default = self._known[name][1]
        return settings.get(name, "auto" if default == -1 else value_text(default))

    def _settings(self, cases: list[pd.DataFrame]) -> dict[str, str]:
        """What most cases have, where that is worth saying."""
        settings, words = {}, [self._words(own) for own in cases]
        for name in self._known:
            ((value, _),) = Counter(own[name] for own in words).most_common(1)
            shared = not name.startswith(("opt.", "env.")) and name not in GROUP
            if shared and (name in ("timer", "cache", "load") or value != self._usual(name, {})):
                settings[name] = value
        sustained = self._ok.loc[self._ok["load"] == "sustained", "max_time_s"].dropna()
        if len(sustained):
            settings["max_time"] = f"{min(sustained.min(), LONG_ENOUGH_S):g}s"
        return settings

    def _case(self, rows: pd.DataFrame, device_count: int) -> str:
        first = rows.iloc[0]
        settings = {} if first["apart"] else self._agreed
        words = parameters_of(first["problem"])
        if _is_another_world(rows, device_count) and not first["apart"]:
            words["group"] = "node"
        words |= {n: v for n, v in self._words(rows).items() if v != self._usual(n, settings)}
        if first["apart"]:
            words = {name: text for name, text in words.items() if name not in GROUP}
        typed = first["flop_count"] > 0 or first["dtype"] != "f32"
        parts = [f"{name}={shlex.quote(value)}" for name, value in words.items()]
        return " ".join([first["op"], *[first["dtype"]] * bool(typed), *parts])

    def _limit(self, case: str, rows: pd.DataFrame, margin: Margin) -> str:
        time_s, kept = rows["time_s"].median(), 1 - margin.total
        work, unit = work_of(rows[:1]).iloc[0]
        bid = Quantity(work / time_s, f"{unit}/s") if unit else Quantity(time_s, "s")
        limit = Quantity(bid.value * (kept if unit else 1 / kept), bid.unit)
        fixed = unit and not sized_by_device(rows).any()
        value = limit.text() + (f" on {Quantity(work, unit).text()}" if fixed else "")
        offer, remarks = f"bid {bid.text(limit)}", [rows["name"].iloc[0]]
        if margin.in_means:
            value += f" ({offer}{_capped_at(rows) if margin.capped else ''})"
        else:
            remarks += [offer, "depends on the host" * (margin.room == HOST_ROOM)]
        if (error := rows["rel_error"].max()) > 0:
            remarks.append(f"error {error_text(error)}")
        if margin.widening:
            width = f"{margin.total:.1%}"
            remarks.append(f"WIDENED to {width}: the bid's own rows vary by {margin.scatter:.1%}")
            self.warnings.append(f"widened the margin to {width} for {case}, which is noisy")
        remark = printable("; ".join(filter(None, remarks)))
        key = _scalar(case)
        key = f"? {key}\n  " if len(key) > LONGEST_KEY else key
        return f"  {key}: {value}" + f"  # {remark}" * bool(remark)


def _devices(devices: pd.DataFrame, device_count: int, remark: str = DEVICES) -> Iterator[str]:
    memory, power = devices["memory_bytes"].max(), devices["power_limit_w"].max()
    kept_gib = math.floor(memory * MEMORY_KEPT / 2**30 * 10) / 10
    usual = {
        n: next(iter(devices.loc[devices[n] != "", n].mode()), "") for n in ("model", "link", "ecc")
    }
    values = {
        "count": device_count,
        "model": usual["model"],
        "memory": f"{kept_gib:g} GiB" if kept_gib > 0 else "",
        "power_limit": f"{power:g} W" if power > 0 else "",
        "link": usual["link"],
        "ecc": usual["ecc"],
    }
    return _section("devices", {name: value for name, value in values.items() if value}, remark)


def _per_host(devices: pd.DataFrame) -> int:
    return int(devices["host"].value_counts().max())


def _is_another_world(rows: pd.DataFrame, device_count: int) -> bool:
    """A collective among all of the bid's devices, which are not as many as the delivery's."""
    whole = has_value(rows, EXTRA + "group", "world").all()
    return bool(whole and rows["member_count"].iloc[0] != device_count)


def _capped_at(rows: pd.DataFrame) -> str:
    known = rows[(rows["power_w"] > 0) & (rows["clock_mhz"] > 0)]
    if known.empty:
        return "; capped"
    return "; capped at {:.0f} W and {:.0f} MHz".format(*known[["power_w", "clock_mhz"]].median())


def _section(name: str, values: dict[str, Any], remark: str = "") -> Iterator[str]:
    yield f"\n# {remark}\n{name}:" if remark else f"\n{name}:"
    yield from (f"  {_scalar(key)}: {_scalar(str(value))}" for key, value in values.items())


def _scalar(text: str) -> str:
    """Quoted only if it would not be read back as it is."""
    style = (
        None if yaml.emitter.Emitter(io.StringIO()).analyze_scalar(text).allow_block_plain else '"'
    )
    return yaml.dump(text, default_style=style, width=math.inf).strip() if style else text
