"""What a workload's cases say about the whole of it."""

from dataclasses import dataclass

import pandas as pd

NOT_RUN, GAP = -1, -2  # in the place of a case: no side has a row of it; ksweep has no op for it


@dataclass(frozen=True)
class Mix:
    """`parts` has each row's `case`, `text`, `calls`, and `share` of the whole step's time.

    Either of the last two may be NaN throughout.
    """

    parts: pd.DataFrame

    @property
    def counts_calls(self) -> bool:
        return bool(self.parts["calls"].notna().all())

    def calls(self, measured: pd.Index, baseline_s: "pd.Series[float]") -> "pd.Series[float]":
        """Of those of its cases that are `measured`. A share is of the baseline's time."""
        own = self.parts[self.parts["case"].isin(measured)].groupby("case")
        if self.counts_calls:
            return own["calls"].sum()
        shares = own["share"].sum()
        return shares / baseline_s.reindex(shares.index)

    def covered(self, cases: pd.Index) -> float:
        """The share of the step's time that these cases take; NaN if the file does not say."""
        shares = self.parts.loc[self.parts["case"].isin(cases), "share"]
        return round(float(shares.sum(min_count=1)), 9)

    def without(self, cases: pd.Index) -> pd.DataFrame:
        """Its other cases, the weightiest first."""
        rest = self.parts[~self.parts["case"].isin(cases)]
        by_case = rest.groupby([rest["case"], rest["text"].where(rest["case"] == NOT_RUN, "")])
        weights = by_case[["calls", "share"]].sum(min_count=1).reset_index()
        return weights.sort_values(["share", "calls"], ascending=False)


def weighed(cases: pd.DataFrame) -> list[str]:
    """The `title` of each, with its weight."""
    weights = cases["share"].map("{:.1%} of the time".format, na_action="ignore")
    weights = weights.astype(object).fillna(cases["calls"].map("{:,.12g} calls".format))
    return list(cases["title"] + " (" + weights + ")")


def whole_step(covered: float, ratio: float, rest: float) -> float:
    """The speed of a step whose covered share and whose rest each have a speed of their own."""
    return 1 / (covered / ratio + (1 - covered) / rest)
