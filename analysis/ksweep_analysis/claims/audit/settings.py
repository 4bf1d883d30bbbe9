"""Whether the files ran the same cases on the same settings: as each other, and as a plan."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...results.errors import listing
from ...results.reader import Results
from ...results.schema import LATER, Roles, group_numbers, plain
from ...results.wording import error_text, value_text
from ...stats.estimators import sized_by_device
from ..compare.software import PORTABLE
from ..verdict import Claim
from .checklist import refuted, some_cases
from .launches import OPTIONS
from .plan import NAMING, PLAN

LESS_ACCURATE = 10


class Settings:
    """A case here is a problem in one regime, on a CPU or on an accelerator of any make."""

    def __init__(self, results: Results, plan: pd.DataFrame | None) -> None:
        self._results, self._roles = results, results.roles
        self._settings = [*self._roles.variant, *self._roles.having("effort"), "max_time_s", "mode"]
        kept = [*NAMING, *self._roles.regime, *self._settings]
        kept += ["source", "backend", "repeat", "status"]
        rows = results.with_setup(results.rows[[*kept, "device"]].drop_duplicates(), ["cores"])
        rows = pd.concat([rows] + ([] if plan is None else [plan[kept]]), ignore_index=True)
        rows["on_cpu"] = rows["backend"] == "cpu"
        rows["case"] = group_numbers(rows, ["on_cpu", "problem_id", *self._roles.regime])
        self._rows, self._ok = rows, rows[rows["status"] == "ok"]
        self._cases = rows.drop_duplicates("case").set_index("case")
        self._reference = 0 if plan is None else PLAN
        self._labels = dict(enumerate(results.labels)) | {PLAN: "the plan"}

    def missing(self) -> Iterator[Claim]:
        """Each file needs each case on some backend; and on the portable one, if it was asked for.

        Without a plan, it was asked for where a file ran the case on another backend too.
        """
        planned, ok = self._reference == PLAN, self._ok
        asking = ok["source"] == PLAN if planned else ok["source"] >= 0
        several = ok.groupby(["case", "source"])["backend"].transform("nunique") > 1
        on_portable = ok[asking & (planned | several) & (ok["backend"] == PORTABLE)]
        for source, label in enumerate(self._results.labels):
            rows = self._rows[self._rows["source"] == source]
            lacking = _lacking(rows, ok[asking])
            portable = _lacking(rows[rows["backend"] == PORTABLE], on_portable)
            causes = lacking.combine_first(portable + f" on backend={PORTABLE}")
            for why, cases in self._cases.loc[causes.index].groupby(causes):
                what = f"lacks what {'the plan' if planned else 'another file'} has ({why})"
                yield refuted("missing", label, f"{what} in {some_cases(cases, self._roles)}")

    def differences(self) -> Iterator[Claim]:
        for source, label in enumerate(self._results.labels):
            for name in (*self._settings, "flop_count", "byte_count"):
                reference = 0 if name == "mode" else self._reference
                for (ours, theirs), cases in self._different(name, source, reference):
                    what = f"{plain(name)} is {ours} ({theirs} in {self._labels[reference]})"
                    yield refuted("settings", label, f"{what} in {some_cases(cases, self._roles)}")
        yield from self._options()

    def _different(
        self, name: str, source: int, reference: int
    ) -> Iterator[tuple[tuple[str, str], pd.DataFrame]]:
        if source == reference or self._ok[name].nunique(dropna=False) == 1:
            return
        rows = self._ok[self._ok["source"].isin([source, reference])]
        if name.endswith("_count"):  # the work of some ops depends on their group or device
            rows = rows[rows["case"].isin(self._of_fixed_work())]
        elif name == "impl":  # another make of device has other libraries
            rows = rows[rows.groupby(["case", "backend"])["source"].transform("nunique") > 1]

        def per_side(values: pd.Series) -> pd.DataFrame:
            table = (
                rows[["case", "source"]].assign(text=values.map(_setting_text)).drop_duplicates()
            )
            texts = table.sort_values("text").groupby(["case", "source"])["text"].agg(", ".join)
            return texts.unstack().reindex(columns=[source, reference]).dropna()

        def unequal(table: pd.DataFrame) -> "pd.Series[bool]":
            return table[source] != table[reference]

        if rows.empty:
            return
        values = per_side(rows[name])
        differs = unequal(values)
        if name == "threads":  # each with all the cores that it has
            differs &= unequal(per_side(rows[name].mask(rows[name] == rows["cores"], -1)))
        for (ours, theirs), own in values[differs].groupby([source, reference]):
            yield (str(ours), str(theirs)), self._cases.loc[own.index]

    def _of_fixed_work(self) -> pd.Series:
        rows = self._results.rows
        varying = rows.loc[
            (rows["member_count"] > 0) | sized_by_device(rows), "problem_id"
        ].unique()
        return self._rows.loc[~self._rows["problem_id"].isin(varying), "case"]

    def _options(self) -> Iterator[Claim]:
        """A plan states none, so it stands for the defaults unless several files agree."""
        results = self._results
        timed = results.rows.loc[results.rows["status"] == "ok", ["source", "run", "backend"]]
        runs = results.runs.merge(timed.drop_duplicates())
        for name, flag in OPTIONS.items():
            own = runs[runs["backend"] == "cpu"] if name == "cpu_unit" else runs
            texts = [
                (label, listing(sorted(map(value_text, each[name].unique()))))
                for label, each in results.per_file(own)
            ]
            if self._reference == PLAN and len(texts) == 1:
                texts.insert(0, ("the plan", value_text(LATER["runs"][name])))
            for label, text in texts[1:]:
                if text != texts[0][1]:
                    yield refuted(
                        "settings", label, f"{flag} is {text} ({texts[0][1]} in {texts[0][0]})"
                    )


def _lacking(rows: pd.DataFrame, asked: pd.DataFrame) -> "pd.Series[str]":
    """Why one file's `rows` have fewer ok repeats of a case than some file has in `asked`."""
    wanted = asked.groupby(["case", "source"])["repeat"].nunique().groupby("case").max()
    had = rows[rows["status"] == "ok"].groupby("case")["repeat"].nunique()
    had = had.reindex(wanted.index, fill_value=0)
    elsewhere = asked.loc[~asked["source"].isin(rows["source"].unique()), "case"]
    unasked = rows.loc[~rows["case"].isin(elsewhere), "problem_id"]
    moved = asked.groupby("case")["problem_id"].first().isin(unasked)
    causes = np.select([had > 0, moved], ["fewer repeats", "timed in another regime"], "not run")
    statuses = rows[rows["status"] != "ok"].groupby("case")["status"].first().reindex(wanted.index)
    return statuses.fillna(pd.Series(causes, wanted.index)).astype(str)[had < wanted]


def _setting_text(value: object) -> str:
    return {"-1": "auto", "": "unset"}.get(text := value_text(value), text)


def less_accurate(rows: pd.DataFrame, labels: list[str], roles: Roles) -> Iterator[str]:
    """Within tolerance, yet far behind another file: its speed may have been bought so."""
    ok = rows.loc[rows["status"] == "ok", ["problem_id", "side", "rel_error", "backend"]]
    task = [ok["problem_id"], ok["backend"] == "cpu"]
    worst = ok["rel_error"].groupby([*task, ok["side"]]).transform("max")
    best = worst.where(worst > 0).groupby(task).transform("min")
    behind = ok[worst > LESS_ACCURATE * best].drop_duplicates(["side", "problem_id"])
    for side, own in rows.loc[behind.index].groupby("side"):
        errors = " against ".join(error_text(each[own.index[0]]) for each in (worst, best))
        yield (
            f"{labels[int(str(side))]}: rel_error is over {LESS_ACCURATE} times another file's in "
            f"{some_cases(own, roles)} ({errors})"
        )
