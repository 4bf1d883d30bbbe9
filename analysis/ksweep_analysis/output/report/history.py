"""The first screen of a report on one fleet at several times."""

import math
import re
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...claims.history import LEAST_CHANGE, Change, History, Step
from ...results.errors import listing
from ...results.reader import Results
from ...results.wording import count
from .charts import MAX_SERIES, Axis, Chart, Crowd, Series, numbers

MAX_CHANGES = 8  # of one step
MAX_NAMED = 6
STANDING_OUT = 4  # percent from the median device
LEAST_SPAN = (94, 106)  # percent, so that noise does not look like a change


class Timeline:
    def __init__(self, results: Results, drift: float) -> None:
        self._history, self._labels = History(results, drift), results.labels
        times = self._history.cells["time"].unique()
        days = {time.strftime("%F", time.gmtime(one)) for one in times}
        self._format = "%Y-%m-%d" if len(days) == len(times) else "%Y-%m-%d %H:%M"
        self.span = f"from {self._date(times.min())} to {self._date(times.max())}"
        files = self._history.cells.groupby("model")["source"].nunique()
        self.is_of_one_fleet = bool((files == len(results.paths)).any())
        self.unmatched, self.steps = self._history.unmatched, self._history.steps

    def _date(self, seconds: float) -> str:
        return time.strftime(self._format, time.gmtime(seconds))

    @property
    def headline(self) -> str:
        """The gravest change: a failure, or else the greatest loss, or else the greatest gain."""
        steps = [*self.steps, *self._history.trends]
        found = [(step, change) for step in steps for change in step.changes]
        if not found:
            return f"No change of speed is shown {self.span}"
        step, change = min(found, key=lambda one: _gravity(*one))
        who = change.who or _devices(step) + f" ({step.model})"
        text = f"{change.what} {_verb(change)} on {who} between {self._date(step.since)} and "
        text += self._date(step.time)
        return text + f", with {listing(step.setup, 2)}" * bool(step.setup)

    def lines(self) -> Iterator[dict[str, Any]]:
        """For each step in which anything changed, and then each trend."""
        steps = [(step, self._labels[step.source]) for step in self.steps]
        for step, label in [*steps, *((step, "little by little") for step in self._history.trends)]:
            if step.setup or step.changes:
                changes = sorted(step.changes, key=lambda change: _gravity(step, change))
                yield {
                    "when": self._date(step.time),
                    "since": f"{label}, against {self._date(step.since)}",
                    "devices": _devices(step),
                    "model": step.model,
                    "setup": step.setup,
                    "changes": [_told(change) for change in changes[:MAX_CHANGES]],
                    "more": len(changes[MAX_CHANGES:]),
                }

    def charts(self) -> Iterator[Chart]:
        cells = self._history.cells.dropna(subset="log_s")
        first = cells.groupby(["case", "time"])["log_s"].median().groupby("case").first()
        cells = cells.assign(gain=cells["case"].map(first) - cells["log_s"])
        # A case that came later would stand at 100%, and hide what the others have lost.
        began = cells.groupby("case")["time"].transform("min")
        cells = cells[began == cells.groupby(["model", "op"])["time"].transform("min")]
        for model, own in cells.groupby("model", sort=False):
            speeds = 100 * math.e ** own.groupby(["op", "name", "time"])["gain"].mean().unstack()
            usual = speeds.groupby("op").median()
            marks = self._marks(str(model))
            yield _chart("Each op", f"{model} · the median device", usual, 100, MAX_SERIES, marks)
            for op in (usual - 100).abs().max(axis="columns").sort_values(ascending=False).index:
                note = f"{model} · {count(len(speeds.loc[op]), 'device')}"
                yield _chart(op, note, speeds.loc[op], usual.loc[op], MAX_NAMED, marks)

    def _marks(self, model: str) -> list[tuple[float, str]]:
        words: dict[float, list[str]] = {}
        for step in self.steps:
            if step.model == model and step.setup:
                names = (re.split(r" \S*\d| \S+ →", one)[0] for one in step.setup)
                words.setdefault(1e3 * step.time, []).extend(names)
        return [(at, listing(dict.fromkeys(own), 2)) for at, own in words.items()]


def _chart(
    title: str, note: str, grid: Any, usual: Any, most: int, marks: list[tuple[float, str]]
) -> Chart:
    """Of more than `most` lines, those farthest from the `usual` are named."""
    gaps = (grid - usual).abs().max(axis="columns")
    named = grid.index if len(grid) <= most else gaps[gaps > STANDING_OUT].nlargest(most).index
    x, rest = numbers(1e3 * grid.columns, 13), pd.DataFrame(grid.drop(named))
    series = [Series(name, x, numbers(grid.loc[name], 4), joined=True) for name in named]
    crowd = Crowd(list(rest.index), x, [numbers(line, 4) for line in rest.to_numpy()])
    low, high = np.nanmin(grid.to_numpy()), np.nanmax(grid.to_numpy())
    span = numbers([min(low - 2, LEAST_SPAN[0]), max(high + 2, LEAST_SPAN[1])])
    y = Axis("% of the first speed", log=False, span=span)
    return Chart(title, note, Axis("", log=False), y, series, crowd=crowd, marks=marks)


def _devices(step: Step) -> str:
    return listing(step.devices) if len(step.devices) <= 2 else count(len(step.devices), "device")


def _gravity(step: Step, change: Change) -> tuple[int, float]:
    """Least first. A loss of one device weighs less than the same loss of many."""
    if change.ratio is None:
        return 0, 0
    size = abs(np.log(change.ratio.value)) * (1 if change.who else len(step.devices)) ** 0.5
    return 1 + (change.ratio.value > 1), -size


def _verb(change: Change) -> str:
    if change.ratio is None:
        return "began to fail"
    gain = change.ratio.value - 1
    if abs(gain) < LEAST_CHANGE / 2:
        return "kept its speed"
    return f"got {abs(gain):.0%} {'faster' if gain > 0 else 'slower'}"


def _told(change: Change) -> dict[str, Any]:
    ratio = change.ratio
    detail = f"on {change.who}" if change.who else ""
    if ratio and not change.who:
        detail = f"{ratio.low - 1:+.1%} to {ratio.high - 1:+.1%}".replace("-", "\N{MINUS SIGN}")
    is_bad = not ratio or ratio.value < 1
    return {"what": change.what, "verb": _verb(change), "detail": detail, "bad": is_bad}
