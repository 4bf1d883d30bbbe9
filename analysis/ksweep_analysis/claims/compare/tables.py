"""The tables of a comparison. docs/analysis.md lists their columns."""

from collections.abc import Mapping
from functools import reduce

import numpy as np
import pandas as pd

from ...results.schema import FAILED, Roles, plain
from ...results.wording import case_texts
from ...stats.estimators import at_equal_work
from ...stats.limits import crosses_the_bus
from ...stats.noise import TIMING_COLUMNS, Timings
from ...stats.ratios import Pair
from ...workload.mixes import Mix
from .gate import Gate

USED = [*TIMING_COLUMNS, "case", "family", "backend", "impl", "message", "energy_j"]
USED += ["flop_count", "rel_error", "host", "device_name", "model", "options"]


class Tables:
    """`rows` have a `side`, which indexes `sides`, and a `case`."""

    def __init__(
        self, rows: pd.DataFrame, sides: pd.DataFrame, by: str | None, drift: float, roles: Roles
    ) -> None:
        self.sides, self.drift, rows = sides, drift, at_equal_work(rows)
        self.rows = [rows.loc[rows["side"] == side, USED] for side in sides.index]
        self.timings = [Timings(side) for side in self.rows]
        energies = [Timings(_as_energy(side)) for side in self.rows]
        self.measured = list(map(_measured, self.rows, self.timings, energies))
        self.pairs, self._energy_pairs = (_pairs(own, drift) for own in (self.timings, energies))
        self.common, self._common_energy = (
            reduce(pd.Index.intersection, [side.cases for side in own]).sort_values()
            for own in (self.timings, energies)
        )
        self.anywhere = reduce(pd.Index.union, [side.cases for side in self.timings])
        # A row of each case, from the first side that has it.
        self._families = rows[["case", "side", "family"]].drop_duplicates()
        first = self._families.sort_values(["case", "side"]).drop_duplicates("case")
        self.examples = rows.loc[first.index].set_index("case")
        self.identity = _identify(self.examples, by, roles)

    def per_watt(
        self, side: int, cases: pd.Index, calls: "pd.Series[float] | None" = None
    ) -> dict[str, float]:
        """Of so many calls of each case; or the mean of those with an energy on every side."""
        energy, known = self._energy_pairs.get(side), cases.intersection(self._common_energy)
        if energy and calls is not None and cases.isin(energy.cases).all():
            return energy.total_time(calls).estimate().columns("per_watt_ratio")
        if energy and calls is None and len(known):
            return energy.geometric_mean(known).estimate().columns("per_watt_ratio")
        return {}

    def cases(self, gate: Gate | None) -> pd.DataFrame:
        tables = []
        for side, pair in self.pairs.items():
            base, other = (self.measured[which].loc[pair.cases] for which in (0, side))
            table = self.identity.loc[pair.cases].assign(
                label=self.sides["label"][side],
                baseline_impl=base["impl"],
                impl=other["impl"],
                baseline_s=base["time_s"],
                time_s=other["time_s"],
                **pair.per_case().columns(),
                baseline_gflops_per_watt=base["gflops_per_watt"],
                gflops_per_watt=other["gflops_per_watt"],
                per_watt_ratio=base["energy_j"] / other["energy_j"],
                verdict=gate.judge_cases(pair) if gate else None,
                baseline_backend=base["backend"],
                backend=other["backend"],
                baseline_rel_error=base["rel_error"],
                rel_error=other["rel_error"],
                baseline_options=base["options"],
                options=other["options"],
            )
            tables.append(table)
        return pd.concat(tables) if tables else pd.DataFrame(columns=["verdict"])

    def lacking(self, gate: Gate | None) -> pd.DataFrame:
        """Per side, the cases that some side measured and this one did not, or not every time.

        A case is lost where the baseline did better: always against sometimes, or sometimes
        against never. It is uncertain where it failed here too, or the baseline never tried it.
        """
        cases, tables, grades = self.anywhere, [], []
        for label, rows, measured in zip(
            self.sides["label"], self.rows, self.measured, strict=True
        ):
            family = self._families.loc[self._families["family"].isin(rows["family"][:1]), "case"]
            elsewhere = cases.isin(family) & ~cases.isin(rows["case"])
            rows = rows[["case", "status", "message"]].assign(failed=rows["status"].isin(FAILED))
            worst = rows.sort_values("failed", kind="stable").drop_duplicates("case", keep="last")
            worst = worst.set_index("case").reindex(cases)
            grades.append(cases.isin(measured.index) * np.where(worst["failed"].isin([True]), 1, 2))
            unsure = worst["status"].isna() if len(grades) == 1 else worst["failed"].isin([True])
            verdict = pd.Series("uncertain", cases).where(unsure)
            verdict = verdict.mask(grades[-1] < grades[0], "lost")
            table = self.identity.loc[cases].assign(
                label=label,
                status=worst["status"].fillna("not run"),
                message=worst["message"].fillna(""),
                verdict=verdict if gate else None,
            )
            tables.append(table[(grades[-1] < 2) & ~elsewhere])
        return pd.concat(tables)

    def mix_lacking(self, mixes: Mapping[str, Mix]) -> pd.DataFrame:
        """Per workload and side, the cases that the side has no time for, with their weight."""
        columns, tables = ["workload", "label", "title", "status", "calls", "share"], []
        for name, mix in mixes.items():
            for label, rows, timings in zip(
                self.sides["label"], self.rows, self.timings, strict=True
            ):
                own, status = mix.without(timings.cases), rows.groupby("case")["status"].first()
                own["title"] = own["case"].map(self.identity["title"]).astype(object)
                own["title"] = own["title"].where(own["title"].notna(), own["text"])
                own["status"] = [status.get(case, "not run") for case in own["case"]]
                tables += [own.assign(workload=name, label=label)[columns]] * bool(len(own))
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)


def op_groups(cases: pd.DataFrame) -> "pd.Series[str]":
    """What each case is averaged with: its op, but copies over the bus never with the memory's."""
    on_bus = crosses_the_bus(cases)
    both = ((cases["op"] == "copy") & ~on_bus).any()
    return cases["op"].mask(on_bus, "copy over the bus") if both else cases["op"]


def _pairs(sides: list[Timings], drift: float) -> dict[int, Pair]:
    shared = [len(sides[0].cases.intersection(other.cases)) for other in sides]
    return {i: Pair(sides[0], sides[i], drift) for i in range(1, len(sides)) if shared[i]}


def _as_energy(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that have an energy, with joules in the place of seconds."""
    rows = rows[rows["energy_j"] > 0]
    power_w = rows["energy_j"] / rows["time_s"]
    return rows.assign(**{name: rows[name] * power_w for name in ("time_s", "ci_low_s", "min_s")})


def _identify(cases: pd.DataFrame, by: str | None, roles: Roles) -> pd.DataFrame:
    apart = [by, "options"] if by == "impl" else [by]
    details = [name for name in (*roles.task[1:], *roles.variant) if name not in apart]
    table = cases[["op", "dtype", "problem", "name", *roles.task]].rename(columns=plain)
    return table.assign(
        member_count=cases["member_count"].astype("Int64").where(cases["member_count"] > 0),
        case=case_texts(cases, details, roles),
        title=case_texts(cases, details, roles, brief=True),
    )


def _measured(rows: pd.DataFrame, timings: Timings, energies: Timings) -> pd.DataFrame:
    kept = ["case", "backend", "impl", "options", "flop_count", "rel_error"]
    ok = rows.loc[rows["status"] == "ok", kept]
    table = ok.groupby("case").first().assign(time_s=np.exp(timings.log_s))
    table["rel_error"] = ok.groupby("case")["rel_error"].max()
    table["energy_j"] = pd.Series(np.exp(energies.log_s), energies.cases, dtype=float)
    flop_count = table["flop_count"].where(table["flop_count"] > 0)
    return table.assign(gflops_per_watt=flop_count / table["energy_j"] / 1e9)
