"""A whole comparison, from what was asked to its tables."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from ...results.caveats import conditions, software_differences, unmeasured
from ...results.errors import InputError, listing
from ...results.reader import Results
from ...results.rerun import more_repeats
from ...results.schema import FAILED, UNTRIED, find_column
from ...results.wording import count, ratio_text
from ...stats.choice import on_best_software
from ...stats.matching import match
from ...stats.noise import STALL
from ...stats.ratios import DEFAULT_DRIFT
from ...stats.sides import by_column, by_file, communicating
from ...workload.weights import read_weights
from ..audit.review import quick_audit, same_method
from ..verdict import Claim, State, Subject, Verdict
from .costs import Life, power_caveats
from .devices import DeviceGate
from .gate import STATES, Gate
from .nodes import describe_sides, price_caveats
from .software import PORTABLE, differ_in_backend, on_best_backend, on_equal_software
from .summary import Summary
from .tables import Tables


@dataclass(frozen=True)
class Request:
    by: str | None = None
    baseline: str = ""
    fail_below: float | None = None
    strict: bool = False
    drift: float = DEFAULT_DRIFT
    prices: Mapping[str, float] = field(default_factory=dict)
    devices_per_node: Mapping[str, float] = field(default_factory=dict)
    weights: Mapping[str, Path] = field(default_factory=dict)  # by the workload's name
    shares: Mapping[str, float] = field(default_factory=dict)  # of each workload in the award
    life: Life | None = None


class Comparison:
    """`warnings` are about the files, and `notes` about what the intervals rest on.

    Sides whose backends are `unlike` stand each on its best. `equal` then compares them on the
    same software, if they ran any. With `fastest`, a side also stands at its best implementation.
    """

    def __init__(self, results: Results, request: Request, fastest: bool = False) -> None:
        by = request.by and find_column(results.rows, request.by)
        rivals = not request.fail_below  # a gate on an option is no gate on other kernels
        rows, labels = (
            by_column(results.rows, by, request.baseline, rivals) if by else by_file(results)
        )
        self._results, self._chosen, roles = results, rows, results.roles
        self.request, self.by, self.fail_below = request, by, request.fail_below
        self.unlike = not by and not self.fail_below and differ_in_backend(rows)
        if fastest:
            rows = rows[on_best_software(rows, roles)]
        elif self.unlike:
            rows = on_best_backend(rows, roles)
        if request.fail_below and not by:
            rows = _with_replaced_failures(rows, results)
        self._rows, self._labels = rows, labels = match(communicating(rows), labels, by, roles)
        node_power = request.life.node_power if request.life else {}
        self.sides = describe_sides(
            results, rows, labels, request.prices, request.devices_per_node, node_power
        )
        self.priced, self.workloads = bool(request.prices), list(request.weights)
        read = {name: read_weights(path, rows, results) for name, path in request.weights.items()}
        mixes = {name: mix for name, (mix, _) in read.items()}
        self._remarks = [warning for _, warnings in read.values() for warning in warnings]
        self.tables = tables = Tables(rows, self.sides, by, request.drift, roles)
        gate = Gate(self.fail_below, len(labels) - 1) if self.fail_below else None
        self._summary = Summary(tables, mixes, request.shares, request.life, gate)
        self.steps = self._summary.steps
        self.ranking = self._summary.ranking
        if request.life:
            self._remarks += power_caveats(self.ranking, request.life)
        self.cases, self.lacking = tables.cases(gate), tables.lacking(gate)
        self.mix_lacking = tables.mix_lacking(mixes)
        self.verdict: Verdict | None = None
        if gate:
            self.verdict = Verdict([*self._claims(gate)], [*self._not_covered()], request.strict)
        if not tables.pairs and not (self.verdict and self.verdict.having(State.REFUTED)):
            raise InputError(f"no case is ok both in {labels[0]} and in {listing(labels[1:])}")

    @cached_property
    def equal(self) -> "Comparison | None":
        if not self.unlike:
            return None
        rows = on_equal_software(self._chosen, self._results.roles)
        with suppress(InputError):  # they have no case, or none of a workload's, on equal software
            return Comparison(replace(self._results, rows=rows), self.request, fastest=True)
        return None

    @cached_property
    def _audited(self) -> list[Claim]:
        return list(quick_audit(replace(self._results, rows=self._chosen), self.by is None))

    def is_doctored(self) -> bool:
        return any(c.kind == "numbers" and c.state is State.REFUTED for c in self._audited)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """With the ratio on equal software beside each line; for a mix, its step's."""
        keys, ends = ["scope", "label", "op", "workload"], ("", "_low", "_high")
        table = self._summary.table
        equal = self.equal.summary if self.equal else table[:0]
        found = {
            f"equal_software_ratio{end}": equal[f"step_ratio{end}"].fillna(equal[f"ratio{end}"])
            for end in ends
        }
        beside = equal[keys].astype(object).assign(**found, equal_software_cases=equal["cases"])
        return table.astype(dict.fromkeys(keys, object)).merge(beside, how="left")

    def _claims(self, gate: Gate) -> Iterator[Claim]:
        """Of each case that any side has, each mean, each mix, each device and each file."""
        limit, tables = f"is not below {self.fail_below:g}", self.tables
        for kind, table, name, statement in (
            ("mean", self.summary, "scope", limit),
            ("case", self.cases, "title", limit),
            ("lacking", self.lacking, "title", "was measured on both sides"),
            ("mix", self.mix_lacking.assign(verdict="uncertain"), "title", "was measured"),
        ):
            for line in table.dropna(subset="verdict").to_dict("records"):
                what = f"{line[name]}: {line.get('status') or ratio_text(line['ratio'])}"
                yield Claim(
                    kind, Subject(label=line["label"]), statement, STATES[line["verdict"]], what
                )
        for side in tables.pairs:
            sides = tables.rows[0], tables.rows[side]
            devices = DeviceGate(*sides, self._labels[side], tables.identity["title"])
            yield from devices.claims(gate, self.request.drift)
        rows = self._rows
        failed = rows[rows["status"].isin(FAILED) & (rows["side"] > 0)]
        for number, cases in failed[~failed["case"].isin(tables.anywhere)].groupby("side")["case"]:
            what = f"failed {count(cases.nunique(), 'case')} that no side has a time for"
            yield Claim(
                "failed",
                Subject(label=self._labels[int(str(number))]),
                "fails no case",
                State.NOT_SHOWN,
                what,
            )
        # Under --by, a failure that was measured again cannot be given to a side.
        voiding = ["numbers", *["replaced"] * bool(self.request.by)]
        for claim in self._audited:
            if claim.kind in voiding and claim.state is State.REFUTED:
                yield replace(claim, state=State.NOT_SHOWN)
        yield from same_method(self._results)

    def _not_covered(self) -> Iterator[str]:
        results, rows, summary = self._results, self._rows, self.summary
        yield "problems and settings that were not run"
        yield from unmeasured(results)
        if backends := sorted(
            set(results.rows["backend"].unique()) - set(rows["backend"].unique())
        ):
            yield f"the rows of {listing(backends)} (--only backend={backends[0]})"
        if untimed := len(self.tables.anywhere.difference(self.tables.timings[0].cases)):
            yield f"{count(untimed, 'case')} that {self._labels[0]} has no time for"
        for line in (
            summary[summary["covered_share"] < 1].drop_duplicates("workload").to_dict("records")
        ):
            yield f"{1 - line['covered_share']:.0%} of the time of {line['workload']}"

    def warnings(self) -> Iterator[str]:
        results, rows = self._results, self._rows
        yield from map(str, self._audited)
        yield from software_differences(results, rows, self._labels)
        yield from conditions(results, rows, self._labels)
        yield from self.caveats()

    def caveats(self) -> Iterator[str]:
        """The warnings that only a comparison has."""
        labels, tables = self._labels, self.tables
        on_cpu = (self._rows["backend"] == "cpu").groupby(self._rows["side"]).all()
        for side, label in enumerate(labels):
            if on_cpu[side] != on_cpu[0]:
                yield f"{label} against {labels[0]} compares a CPU with a GPU"
            if stalls := tables.timings[side].stall_count:
                yield f"{label}: {count(stalls, 'stalled repeat')} counted as {STALL - 1:.0%} slow"
        yield from price_caveats(self.sides)
        yield from self._remarks
        if tables.common.empty:
            yield "no case is ok on every side, so there are no means"
        for side, pair in tables.pairs.items():
            if pair.unrepeated_count:
                yield (
                    f"{labels[side]} against {labels[0]}: {count(pair.unrepeated_count, 'case')} "
                    f"without repeats, so run-to-run noise is taken as "
                    f"{pair.unrepeated_noise.value**0.5:.1%}; repeats=3 or more would measure it"
                )
        yield from self._summary.warnings(self.mix_lacking)
        if self.unlike and not self.equal:
            yield (
                "the sides ran on different backends and have no software in common, so the ratios "
                f"are of the software too; have every side run backend={PORTABLE} as well"
            )
        elif self.equal and (alike := len(self.equal.tables.common)) < len(tables.common):
            yield f"only {alike} of {count(len(tables.common), 'case')} ran on equal software"

    def notes(self) -> Iterator[str]:
        tables = self.tables
        yield from self._summary.notes()
        matters = len(tables.common) and (self.fail_below or not self.workloads)
        if matters and any(
            2 * pair.drift_variance > pair.geometric_mean(tables.common).variance.value
            for pair in tables.pairs.values()
        ):
            yield (
                "The overall interval is mostly the assumed drift: that a whole launch runs "
                f"{self.request.drift * 100:.3g}% fast or slow (--drift)."
            )
        single = self.sides.loc[self.sides["devices"] == 1, "label"]
        if len(single) and self._rows["uuid"].nunique() > 1:
            yield (
                f"A single device was measured for {listing(single)}. "
                "Another of its model may differ by more than the intervals say."
            )

    def remedies(self) -> list[str]:
        """Per file, the command that adds repeats of what is uncertain."""
        unsure = self.verdict.having(State.NOT_SHOWN) if self.verdict else []
        noisy = any(claim.kind in ("mean", "case") or claim.ratio > 0 for claim in unsure)
        if not noisy or (self.verdict and self.verdict.having(State.REFUTED)):
            return []
        uncertain = self.cases.index[self.cases["verdict"] == "uncertain"]
        rows = self._rows[["source", "problem_id", "repeat", "case"]]
        return more_repeats(self._results, rows[rows["case"].isin(uncertain) | uncertain.empty])


def _with_replaced_failures(rows: pd.DataFrame, results: Results) -> pd.DataFrame:
    """A case that failed is lost, however it did when it was measured again."""
    failed = results.attempts[results.attempts["status"].isin(FAILED)]
    failed = failed[~failed["reason"].isin(UNTRIED)]
    if failed.empty:
        return rows
    same = ["source", "backend", *results.roles.task, *results.roles.variant]
    failed = failed.merge(rows[[*same, "side"]].drop_duplicates())
    return pd.concat([rows, failed], ignore_index=True)
