"""The tables of a comparison. docs/analysis.md lists their columns."""

from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from ..schema import FAILED, TASK, VARIANT
from ..wording import case_texts
from .noise import Timings
from .ratios import Pair
from .verdicts import Gate, Mean, means

SUMMARY_COLUMNS = [
    *("scope", "label", "op", "cases", "ratio", "ratio_low", "ratio_high", "baseline_s", "time_s"),
    *("per_watt_ratio", "per_node_ratio", "per_price_ratio", "extrapolated", "verdict"),
]


class Tables:
    """`rows` have a `side`, which indexes `sides`, and a `case`."""

    def __init__(
        self, rows: pd.DataFrame, sides: pd.DataFrame, by: str | None, drift: float
    ) -> None:
        self._sides = sides
        self._rows = [rows[rows["side"] == side] for side in sides.index]
        timings = [Timings(side) for side in self._rows]
        self._measured = list(map(_measured, self._rows, timings))
        pairs = [Pair(timings[0], other, drift) for other in timings[1:]]
        self.identity = _identify(rows, by)
        self.pairs = {side: pair for side, pair in enumerate(pairs, 1) if len(pair.cases)}
        self.common = reduce(pd.Index.intersection, [pair.cases for pair in pairs])

    def summary(self, calls: "pd.Series[float] | None", gate: Gate | None) -> pd.DataFrame:
        lines = [
            {"scope": mean.scope, "label": self._sides["label"][side], "op": mean.op}
            | {"cases": len(mean.cases), "verdict": gate and gate.judge_mean(mean)}
            | {name: float(value) for name, value in mean.ratio.columns().items()}
            | self._per_price(side, mean)
            | self._totals(side, mean, calls)
            for side, pair in self.pairs.items()
            for mean in means(pair, self.identity.loc[self.common, "op"], calls)
        ]
        return pd.DataFrame(lines, columns=SUMMARY_COLUMNS)

    def _per_price(self, side: int, mean: Mean) -> dict[str, Any]:
        if self._sides["price"].isna().any():
            return {}
        base, other = self._sides.iloc[0], self._sides.iloc[side]
        # A collective already uses all of its devices.
        scaled = self.identity.loc[mean.cases, "member_count"].isna().mean()
        devices = other["devices_per_node"] / base["devices_per_node"]
        per_node = np.exp(mean.ratio.log) * devices**scaled
        per_price = per_node * base["price"] / other["price"]
        return {"per_node_ratio": per_node, "per_price_ratio": per_price, "extrapolated": True}

    def _totals(self, side: int, mean: Mean, calls: "pd.Series[float] | None") -> dict[str, Any]:
        """Energy over the cases that have it on every side; of a mix, time and energy in all."""
        measured = [self._measured[i].loc[mean.cases, ["time_s", "energy_j"]] for i in (0, side)]
        if mean.scope == "mix" and calls is not None:
            (base_s, base_j), (time_s, energy_j) = (calls.dot(table) for table in measured)
            return {"baseline_s": base_s, "time_s": time_s, "per_watt_ratio": base_j / energy_j}
        known = np.all([t.loc[mean.cases, "energy_j"].notna() for t in self._measured], axis=0)
        per_watt = (measured[0]["energy_j"] / measured[1]["energy_j"])[known]
        return {"per_watt_ratio": np.exp(np.log(per_watt).mean())}

    def cases(self, gate: Gate | None) -> pd.DataFrame:
        tables = []
        for side, pair in self.pairs.items():
            base, other = (self._measured[which].loc[pair.cases] for which in (0, side))
            table = self.identity.loc[pair.cases].assign(
                label=self._sides["label"][side],
                baseline_impl=base["impl"],
                impl=other["impl"],
                baseline_s=base["time_s"],
                time_s=other["time_s"],
                **pair.per_case().columns(),
                baseline_gflops_per_watt=base["gflops_per_watt"],
                gflops_per_watt=other["gflops_per_watt"],
                per_watt_ratio=base["energy_j"] / other["energy_j"],
                verdict=gate.judge_cases(pair) if gate else None,
            )
            tables.append(table)
        return pd.concat(tables) if tables else pd.DataFrame(columns=["verdict"])

    def lacking(self, gate: Gate | None) -> pd.DataFrame:
        """Per side, the cases that some side measured and this one did not, or not every time.

        A case is lost where the baseline did better: always against sometimes, or sometimes
        against never.
        """
        cases = reduce(pd.Index.union, [table.index for table in self._measured])
        tables, grades = [], []
        for label, rows, measured in zip(
            self._sides["label"], self._rows, self._measured, strict=True
        ):
            rows = rows.assign(failed=rows["status"].isin(FAILED))
            worst = rows.sort_values("failed", kind="stable").drop_duplicates("case", keep="last")
            worst = worst.set_index("case").reindex(cases)
            grades.append(cases.isin(measured.index) * np.where(worst["failed"].isin([True]), 1, 2))
            table = self.identity.loc[cases].assign(
                label=label,
                status=worst["status"].fillna("not run"),
                message=worst["message"].fillna(""),
                verdict=pd.Series("lost", cases[(grades[-1] < grades[0]) & bool(gate)]),
            )
            tables.append(table[grades[-1] < 2])
        return pd.concat(tables)


def _identify(rows: pd.DataFrame, by: str | None) -> pd.DataFrame:
    """What each case is, in the words of the first side that has it."""
    cases = rows.sort_values(["case", "side"]).drop_duplicates("case").set_index("case")
    return cases[["op", "dtype", "problem", "name", *TASK]].assign(
        member_count=cases["member_count"].astype("Int64").where(cases["member_count"] > 0),
        case=case_texts(cases, [name for name in (*TASK[1:], *VARIANT) if name != by]),
    )


def _measured(rows: pd.DataFrame, timings: Timings) -> pd.DataFrame:
    ok = rows[rows["status"] == "ok"]
    amounts = ok[["energy_j", "flop_count"]]
    table = amounts.where(amounts > 0).groupby(ok["case"]).mean()
    return table.assign(
        impl=ok.groupby("case")["impl"].first(),
        time_s=np.exp(timings.log_s),
        gflops_per_watt=table["flop_count"] / table["energy_j"] / 1e9,
    )
