"""The first screen of a report on one fleet at several times."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...claims.history import LEAST_CHANGE, UPDATES, Change, History, Step, transitions
from ...results.errors import listing
from ...results.reader import Results
from ...results.wording import cases_text, count
from .charts import MAX_SERIES, Axis, Chart, Crowd, Series, numbers

MAX_CHANGES = 8  # of one step
MAX_NAMED = 6
STANDING_OUT = 4  # percent from the median device
LEAST_SPAN = (94, 106)  # percent, so that noise does not look like a change


class Timeline:
    def __init__(self, results: Results, drift: float) -> None:
        self._history = history = History(results, drift)
        times = history.cells["time"].unique()
        days = {time.strftime("%F", time.gmtime(one)) for one in times}
        self._format = "%Y-%m-%d" if len(days) == len(times) else "%Y-%m-%d %H:%M"
        self.span = f"from {self._date(times.min())} to {self._date(times.max())}"
        files = results.rows.groupby("model")["source"].nunique().drop("", errors="ignore")
        self.is_of_one_fleet = bool((files == len(results.paths)).any())
        absent = [f"{listing(names, 3)} on {self._date(at)}" for at, names in history.absences()]
        once = f"{count(history.unmatched, 'case')} that no device ran twice"
        self.not_covered = [listing(absent, 4)] * bool(absent) + [once] * bool(history.unmatched)

    def _date(self, seconds: float) -> str:
        return time.strftime(self._format, time.gmtime(seconds))

    def _dates(self, step: Step) -> tuple[str, str]:
        return self._date(step.cells["old_time"].iloc[0]), self._date(step.cells["time"].iloc[0])

    @property
    def headline(self) -> str:
        """The gravest change: a failure, or else the greatest loss, or else the greatest gain."""
        steps = [*self._history.steps, *self._history.trends]
        found = [(step, change) for step in steps for change in step.changes]
        if not found:
            return f"No change of speed is shown {self.span}"
        step, change = min(found, key=lambda one: _gravity(one[1]))
        who = f"{_devices(change.cells)} ({change.cells['model'].iloc[0]})"
        text = (
            f"{_cases(change)} {_verb(change)} on {who} between {' and '.join(self._dates(step))}"
        )
        updates = _updates(change.cells)
        return text + f", with {listing(updates, 2)}" * bool(updates)

    def lines(self) -> Iterator[dict[str, Any]]:
        """For each step in which anything changed, and then each trend."""
        steps = [(step, listing(step.cells["label"].unique(), 2)) for step in self._history.steps]
        for step, label in [*steps, *((step, "little by little") for step in self._history.trends)]:
            if (updates := _updates(step.cells)) or step.changes:
                changes, (since, when) = sorted(step.changes, key=_gravity), self._dates(step)
                yield {
                    "when": when,
                    "since": f"{label}, against {since}",
                    "devices": _devices(step.cells),
                    "model": step.cells["model"].iloc[0],
                    "setup": list(updates),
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
            speeds = 100 * np.e ** own.groupby(["op", "name", "time"])["gain"].mean().unstack()
            usual = speeds.groupby("op").median()
            marks = self._marks(str(model))
            yield _chart("Each op", f"{model} · the median device", usual, 100, MAX_SERIES, marks)
            for op in (usual - 100).abs().max(axis="columns").sort_values(ascending=False).index:
                note = f"{model} · {count(len(speeds.loc[op]), 'device')}"
                yield _chart(op, note, speeds.loc[op], usual.loc[op], MAX_NAMED, marks)

    def _marks(self, model: str) -> list[tuple[float, str]]:
        """A device that missed a period does not mark again what the others had in it."""
        words: dict[float, list[str]] = {}
        marked: dict[str, float] = {}
        for step in self._history.steps:
            since, at, own = step.cells[["old_time", "time", "model"]].iloc[0]
            for text, word in _updates(step.cells).items() if own == model else []:
                if not since < marked.get(text, since) < at:
                    marked[text] = at
                    words.setdefault(1e3 * at, []).append(word)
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


def _updates(cells: pd.DataFrame) -> dict[str, str]:
    """What changed under these cells, and the word that marks it on a chart."""
    moves = ((name, transitions(cells, column).unique()) for column, name in UPDATES.items())
    found = {f"{name} {text}": name for name, texts in moves for text in texts}
    return found | {text: text.split()[0] for text in transitions(cells, "library").unique()}


def _devices(cells: pd.DataFrame) -> str:
    names, hosts = cells.drop_duplicates("slot")["name"], cells["host"].unique()
    if len(names) <= 2:
        return listing(names)
    if cells["in_group"].any():
        return count(len(names), "group")
    return count(len(names), "device") + f" of {listing(hosts)}" * (len(hosts) <= 2)


def _cases(change: Change) -> str:
    if change.of_all_cases:
        return str(change.cells["op"].iloc[0])
    return cases_text(change.cells["title"], 2).removeprefix("1 case: ")


def _gravity(change: Change) -> tuple[int, float]:
    """Least first. A loss of one device weighs less than the same loss of many."""
    if change.ratio is None:
        return 0, 0
    size = abs(np.log(change.ratio.value)) * change.cells["slot"].nunique() ** 0.5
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
    detail = f"on {_devices(change.cells)}"
    if ratio and change.of_all_devices:
        detail = f"{ratio.low - 1:+.1%} to {ratio.high - 1:+.1%}".replace("-", "\N{MINUS SIGN}")
    is_bad = not ratio or ratio.value < 1
    return {"what": _cases(change), "verb": _verb(change), "detail": detail, "bad": is_bad}
