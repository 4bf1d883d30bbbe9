"""Lets a few cases speak for many: near shapes are merged, and the long tail is folded."""

import heapq
import re
from collections import defaultdict
from math import exp, log

import numpy as np
from numpy.typing import NDArray

from .problems import (
    ARITHMETIC,
    COMMUNICATION,
    MEMORY,
    NETWORK,
    OTHER,
    Row,
    Work,
    Workload,
    problem,
)
from .replay import bytes_of

FAR = log(2)  # shapes that differ by so much are not near; a folded call counts as so far off
PACE = log(1.5)  # by which the times of near shapes may differ more than their sizes explain
MAX_CANDIDATES = 4000  # the heaviest rows, among which the cases are chosen
SIZE = re.compile(r"(?<![\w.])\d+(?![\w.])")
FRACTION = re.compile(r"-?\d+\.\d*(e[-+]?\d+)?|\d+e[-+]?\d+")


def merge(workload: Workload, max_cases: int) -> None:
    """Chooses, one by one, the case that takes most from the error. The others' time is kept."""
    total_s, rows = workload.compute_s, _joined(workload)
    if len(rows) > max_cases:
        shapes = _Shapes(rows)
        kept, nearest, distances = shapes.choose(max_cases)
        call_s = {i: rows[i].call_s for i in kept}  # before they grow
        for i in sorted(set(range(len(rows))) - set(kept)):
            row, into = rows[i], int(nearest[i])
            if distances[i] >= FAR:
                if (into := shapes.most_alike(i, call_s)) < 0:
                    workload.add(_as_gap(row.work), row.seconds, row.calls, row.overlapped_s)
                    continue
                row.calls *= row.call_s / max(call_s[into], 1e-12)
            row.error_s = row.seconds * (exp(distances[i]) - 1)
            _join(rows[into], row)
        note = f"{len(rows):,} cases were merged into {len(kept)}"
        rows = [rows[i] for i in kept]
        error = sum(row.error_s for row in rows) / (total_s or 1)
        workload.notes.append(
            f"{note}, which allows an error of {error:.1%} at worst; see --max-cases."
        )
    workload.rows |= {row.work: row for row in rows}


def _joined(workload: Workload) -> list[Row]:
    """Takes out the rows that are run: one for each case, under its heaviest name."""
    joined: dict[Work, Row] = {}
    for row in sorted(workload.rows.values(), key=lambda row: -row.seconds - row.overlapped_s):
        if row.work.is_run:
            del workload.rows[row.work]
            first = joined.setdefault(row.work._replace(name="", reason=""), row)
            if first is not row:
                _join(first, row)
    return sorted(joined.values(), key=lambda row: -row.seconds - row.overlapped_s)


def _join(row: Row, other: Row) -> None:
    row.calls += other.calls
    row.seconds += other.seconds
    row.overlapped_s += other.overlapped_s
    row.error_s += other.error_s


def _as_gap(work: Work) -> Work:
    op = COMMUNICATION if work.limited_by == NETWORK else OTHER
    return Work(problem(op, ""), work.name, False, work.limit, "beyond --max-cases")


def _kind_and_sizes(row: Row) -> tuple[Work, list[float]]:
    """The work without its sizes, and those. A transform's speed hangs on its length's factors.
    An operator that only moves data is known by its bytes and its time, whatever their shape."""
    work, found = row.work, row.work.problem
    if found.op == "aten" and work.limit == MEMORY:
        call = str(found.parameters[0][1])
        words = " ".join(re.findall(r"\b[A-Za-z_]\w*", call))
        return Work(found._replace(parameters=()), words), [bytes_of(call), row.call_s * 1e9]
    sized = [(k, v) for k, v in found.parameters if found.op != "fft" or k == "batch"]
    text = FRACTION.sub("", " ".join(str(value) for _, value in sized))
    rest = tuple(each for each in found.parameters if each not in sized)
    kind = work._replace(problem=found._replace(parameters=rest), reason="")
    return kind._replace(name=SIZE.sub("#", text)), [int(size) for size in SIZE.findall(text)]


class _Shapes:
    """Of rows in order of weight. A distance is the logarithm of the largest ratio of two sizes."""

    def __init__(self, rows: list[Row]) -> None:
        self._works = [row.work for row in rows]
        self._limits = [work.limit for work in self._works]
        self._weights = np.array([row.seconds + row.overlapped_s for row in rows])
        self._times = np.log([max(row.call_s, 1e-9) for row in rows])
        self._kinds, sizes = zip(*map(_kind_and_sizes, rows), strict=True)
        self._sizes = [np.log(np.maximum(np.array(own, float), 0.25)) for own in sizes]
        members = defaultdict(list)
        for i, kind in enumerate(self._kinds):
            members[kind].append(i)
        self._alike = {
            kind: (np.array(own), np.array([self._sizes[i] for i in own]))
            for kind, own in members.items()
        }

    def _around(self, i: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """The rows of its kind, and their distances."""
        own, sizes = self._alike[self._kinds[i]]
        apart = np.abs(sizes - self._sizes[i])
        is_explained = np.abs(self._times[own] - self._times[i]) <= apart.sum(axis=1) + PACE
        return own, np.where(is_explained, apart.max(axis=1, initial=0), FAR)

    def choose(self, count: int) -> tuple[list[int], NDArray[np.intp], NDArray[np.float64]]:
        """The rows to keep; and for every row the nearest of them, and its distance up to FAR."""
        distances = np.full(len(self._works), FAR)
        nearest = np.arange(len(self._works))
        kept: list[int] = []
        # A row's gain only falls, so one that still leads after a second look is the best.
        queue = [(-np.inf, i) for i in range(min(len(nearest), max(MAX_CANDIDATES, count)))]
        while len(kept) < count:
            _, i = heapq.heappop(queue)
            own, apart = self._around(i)
            gain = float(self._weights[own] @ np.maximum(distances[own] - apart, 0))
            if queue and (-gain, i) > queue[0]:
                heapq.heappush(queue, (-gain, i))
                continue
            kept.append(i)
            is_nearer = apart < distances[own]
            nearest[own[is_nearer]], distances[own[is_nearer]] = i, apart[is_nearer]
        return kept, nearest, distances

    def most_alike(self, i: int, kept: dict[int, float]) -> int:
        """The kept row with the same limit whose calls are most like its own; -1 for none."""
        works, limit = self._works, self._limits[i]
        suited = (
            j
            for j in kept
            if self._limits[j] == limit
            and (limit != ARITHMETIC or works[j].problem.dtype == works[i].problem.dtype)
            and works[j].traced_ranks == works[i].traced_ranks
            and works[j].crosses_bus == works[i].crosses_bus
        )
        return min(
            suited,
            key=lambda j: abs(self._times[j] - self._times[i]) + (works[j].name != works[i].name),
            default=-1,
        )
