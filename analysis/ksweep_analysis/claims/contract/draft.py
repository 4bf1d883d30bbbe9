"""Writes the contract that a bid offers."""

import hashlib
import io
import math
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from ...results.caveats import software_of
from ...results.errors import InputError, listing
from ...results.reader import Results
from ...results.schema import EXTRA, group_numbers, has_value, parameters_of
from ...results.sensors import COUNTERS
from ...results.wording import error_text, printable, value_text, work_of
from ...stats.estimators import at_equal_work, robust_scale, sampling_variance, sized_by_device
from ...stats.sides import gpus_else_cpus, require_one_model
from ..audit.launches import plugins
from ..audit.review import quick_audit
from ..outliers.findings import devices_of
from .cases import ADAPTIVE, case_numbers, terms
from .units import Quantity

# A margin of this many standard deviations lets the unluckiest of a large, sound fleet pass.
SCATTERS = 4
MAX_MARGIN = 0.25  # so that a bid cannot escape a limit by being noisy
MEMORY_KEPT = 0.99  # drivers differ in what they reserve
LONG_ENOUGH_S = 1.0  # to see a whole swing of the rate at the power cap

HEAD = """\
# What every delivered device must do. Edit it freely, and check a delivery with
#     ksweep-analyze accept THIS_FILE.yaml DELIVERY.h5 -o acceptance.html"""
LIMITS = """\
# Each line is a case, and the least rate (or longest time) of a device's median over its repeats.
# After "on" stands the work of one call, which the rate counts. Limits are {:.3g}% off the bid."""


def file_hash(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


class Draft:
    def __init__(self, results: Results, device_count: int, margin: float) -> None:
        rows = gpus_else_cpus(at_equal_work(results.rows).assign(side=0))
        require_one_model(rows, results.labels)
        rows = rows[rows["member_count"] != 1]  # a group of one communicates nothing
        self._results, self._count, self._margin = results, device_count, margin
        self._terms = terms(rows, results.roles)
        fixed = {name: term for name, term in self._terms.items() if name not in ADAPTIVE}
        self._rows = rows.assign(case=case_numbers(rows, fixed, ["problem_id"]))
        self._ok = self._rows[self._rows["status"] == "ok"]
        if self._ok.empty:
            raise InputError(f"{results.paths[0]}: no ok row to make a contract of")
        self.warnings = list(map(str, quick_audit(results, rivals=False)))
        self.limit_count = 0
        self.text = "\n".join(self._lines()) + "\n"

    def _lines(self) -> Iterator[str]:
        path, cases = self._results.paths[0], [own for _, own in self._ok.groupby("case")]
        yield HEAD
        software = " ".join(software_of(self._ok))
        yield from _section(
            "bid", {"file": path.name, "sha256": file_hash(path), "software": software}
        )
        yield from self._devices()
        yield "\n# How far a device's error counters may rise during the test."
        yield "max_errors: {" + ", ".join(f"{name}: 0" for name in COUNTERS) + "}"
        if loaded := dict(plugins(self._results.runs)):
            self.warnings.append(
                f"the contract allows the bid's plugins: {listing(loaded.values())}"
            )
            yield from _section(
                "plugins", loaded, "A delivery may load these, by SHA-256, and no others."
            )
        cases = [self._fastest_variant(own) for own in cases]
        settings = self._settings(cases)
        yield from _section("settings", settings, "Of each case, unless its line says otherwise.")
        yield "\n" + LIMITS.format(100 * self._margin) + "\nlimits:"
        yield from (self._limit(own, settings) for own in cases)
        for _, own in self._rows[~self._rows["case"].isin(self._ok["case"])].groupby("case"):
            yield self._left_out(own, settings, f"{own['status'].iloc[0]} in the bid")

    def _devices(self) -> Iterator[str]:
        devices = devices_of(self._results, self._ok)
        memory, power = devices["memory_bytes"].max(), devices["power_limit_w"].max()
        kept_gib = math.floor(memory * MEMORY_KEPT / 2**30 * 10) / 10
        usual = {
            n: next(iter(devices.loc[devices[n] != "", n].mode()), "")
            for n in ("model", "link", "ecc")
        }
        values = {
            "count": self._count,
            "model": usual["model"],
            "memory": f"{kept_gib:g} GiB" if kept_gib > 0 else "",
            "power_limit": f"{power:g} W" if power > 0 else "",
            "link": usual["link"],
            "ecc": usual["ecc"],
        }
        remark = "Count, memory and link are the least that will do; the rest must be just so."
        return _section("devices", {name: value for name, value in values.items() if value}, remark)

    def _fastest_variant(self, rows: pd.DataFrame) -> pd.DataFrame:
        variant = group_numbers(rows, ["backend", "impl", "threads", "samples", "warmup", "verify"])
        return rows[variant == rows["time_s"].groupby(variant).median().idxmin()]

    def _words(self, rows: pd.DataFrame) -> dict[str, str]:
        """The value of each term in a case."""
        return {
            name: "auto" if values[rows.index[0]] == -1 else value_text(values[rows.index[0]])
            for name, (values, _) in self._terms.items()
        }

    def _usual(self, name: str, settings: dict[str, str]) -> str:
        default = self._terms[name][1]
        return settings.get(name, "auto" if default == -1 else value_text(default))

    def _settings(self, cases: list[pd.DataFrame]) -> dict[str, str]:
        """What most cases have, where that is worth saying."""
        settings, words = {}, [self._words(own) for own in cases]
        for name in self._terms:
            ((value, _),) = Counter(own[name] for own in words).most_common(1)
            shared = not name.startswith(("opt.", "env.")) and name not in ("members", "hosts")
            if shared and (name in ("timer", "cache", "load") or value != self._usual(name, {})):
                settings[name] = value
        sustained = self._ok.loc[self._ok["load"] == "sustained", "max_time_s"].dropna()
        if len(sustained):
            settings["max_time"] = f"{min(sustained.min(), LONG_ENOUGH_S):g}s"
        return settings

    def _case(self, rows: pd.DataFrame, settings: dict[str, str]) -> str:
        first = rows.iloc[0]
        words = parameters_of(first["problem"])
        if self._is_another_world(rows) and "," not in first["members"]:
            words["group"] = "node"
        words |= {n: v for n, v in self._words(rows).items() if v != self._usual(n, settings)}
        typed = first["flop_count"] > 0 or first["dtype"] != "f32"
        parts = [f"{name}={shlex.quote(value)}" for name, value in words.items()]
        return " ".join([first["op"], *[first["dtype"]] * bool(typed), *parts])

    def _is_another_world(self, rows: pd.DataFrame) -> bool:
        """A collective among all of the bid's devices, which are not as many as the delivery's."""
        whole = has_value(rows, EXTRA + "group", "world").all()
        return bool(whole and rows["member_count"].iloc[0] != self._count)

    def _left_out(self, rows: pd.DataFrame, settings: dict[str, str], why: str) -> str:
        case = self._case(rows, settings)
        self.warnings.append(f"no limit for {case}: {why}")
        return printable(f"  # No limit for {case}: {why}")

    def _limit(self, rows: pd.DataFrame, settings: dict[str, str]) -> str:
        if self._is_another_world(rows) and "," in rows["members"].iloc[0]:
            return self._left_out(rows, settings, "the delivery has another number of devices")
        time_s, (margin, scatter) = rows["time_s"].median(), margin_for(rows, self._margin)
        work, unit = work_of(rows[:1]).iloc[0]
        bid = Quantity(work / time_s, f"{unit}/s") if unit else Quantity(time_s, "s")
        limit = Quantity(bid.value * (1 - margin if unit else 1 / (1 - margin)), bid.unit)
        fixed = unit and not sized_by_device(rows).any()
        value = limit.text() + (f" on {Quantity(work, unit).text()}" if fixed else "")
        case, remarks = self._case(rows, settings), [rows["name"].iloc[0], f"bid {bid.text(limit)}"]
        if (error := rows["rel_error"].max()) > 0:
            remarks[-1] += f" with error {error_text(error)}"
        if margin > self._margin:
            remarks.append(f"WIDENED to {margin:.1%}: the bid's own rows vary by {scatter:.1%}")
            self.warnings.append(f"widened the margin to {margin:.1%} for {case}, which is noisy")
        self.limit_count += 1
        return f"  {_scalar(case)}: {value}  # {printable('; '.join(filter(None, remarks)))}"


def margin_for(rows: pd.DataFrame, asked: float) -> tuple[float, float]:
    """Of one case of a bid; with the standard deviation of its rows, over repeats and devices."""
    logs = np.log(rows["time_s"].to_numpy())
    if len(logs) == 1:
        scatter = float(np.sqrt(sampling_variance(rows)[0]))
    elif len(logs) <= 3:
        scatter = float(np.std(logs, ddof=1))
    else:
        scatter = robust_scale(logs - np.median(logs), 0.0025)
    return max(asked, min(SCATTERS * scatter, MAX_MARGIN)), scatter


def _section(name: str, values: dict[str, Any], remark: str = "") -> Iterator[str]:
    yield f"\n# {remark}\n{name}:" if remark else f"\n{name}:"
    yield from (f"  {_scalar(key)}: {_scalar(str(value))}" for key, value in values.items())


def _scalar(text: str) -> str:
    """Quoted only if it would not be read back as it is."""
    style = (
        None if yaml.emitter.Emitter(io.StringIO()).analyze_scalar(text).allow_block_plain else '"'
    )
    return yaml.dump(text, default_style=style, width=math.inf).strip() if style else text
