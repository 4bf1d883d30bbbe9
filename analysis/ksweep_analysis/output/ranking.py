"""The decision in words and tables, for `compare` and for the report."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ..claims.compare.comparison import Comparison
from ..results.errors import listing
from ..results.wording import ratio_text
from .text import filled

UNDECIDED = "too close to call"


def headline(comparison: Comparison) -> str:
    """A winner is named only where the whole range of its lead is above 1."""
    answers = _answers(comparison)
    if comparison.unlike:
        equal = _answers(comparison.equal) if comparison.equal else {}
        for work, answer in answers.items():
            if equal.get(work, "not measured") != answer:
                answers[work] += f" (on equal software: {equal.get(work, 'not measured')})"
    text = "; ".join(
        answer + (f" for {listing(w for w in answers if answers[w] == answer)}" * any(answers))
        for answer in dict.fromkeys(answers.values())
    )
    common, run = len(comparison.tables.common), len(comparison.tables.anywhere)
    if not comparison.workloads and 0 < common < run:
        text += f", in the {common} of {run} cases that every side has"
    fastest = "Fastest" if comparison.by else "Fastest device"
    return f"{'Most work for the money' if comparison.priced else fastest}: {text}"


def _decisive(comparison: Comparison) -> dict[str, pd.DataFrame]:
    """The ranking of the award, or else of each workload by its name, or else of all cases."""
    ranking = comparison.ranking
    if comparison.request.shares or not comparison.workloads:
        return {"": ranking[ranking["scope"] != "mix"]}
    return {name: ranking[ranking["workload"] == name] for name in comparison.workloads}


def _answers(comparison: Comparison) -> dict[str, str]:
    answers = {}
    for work, own in _decisive(comparison).items():
        unscored = [label for label in comparison.sides["label"] if label not in set(own["label"])]
        answer = next(iter(own.loc[own["wins"].astype(bool), "label"]), UNDECIDED)
        answer += f" (no score for {listing(unscored)})" * bool(unscored)
        answers[work] = answer if len(own) else "not shown"
    return answers


def with_range(table: pd.DataFrame, name: str) -> pd.Series:
    ratio, low, high = (table[name + end].map(ratio_text) for end in ("", "_low", "_high"))
    text = ratio.astype(str) + (" (" + low + " to " + high + ")").where(low != high, "")
    return text.where(table[name].notna())


def ranking_table(comparison: Comparison, wide: bool) -> pd.DataFrame:
    """A `wide` one has the speed at each workload of an award too."""
    decisive = _decisive(comparison)
    table = pd.concat(decisive.values(), ignore_index=True)
    if table.empty:
        return pd.DataFrame()
    columns = {"workload": table["workload"]} if len(decisive) > 1 else {}
    columns |= {"rank": table["rank"], "side": table["label"]}
    columns["work for the money"] = with_range(table, "per_price_ratio")
    columns["speed of a device"] = with_range(table, "ratio")
    lines = table[["scope", "workload", "label"]].merge(comparison.summary, how="left")
    for name in "per_watt_ratio", *(f"equal_software_ratio{end}" for end in ("", "_low", "_high")):
        is_baseline = table["label"] == comparison.sides["label"][0]  # which has no line there
        lines[name] = lines[name].mask(is_baseline & lines[name].notna().any(), 1)
    columns["work per watt"] = lines["per_watt_ratio"].map(ratio_text, na_action="ignore")
    columns["on equal software"] = with_range(lines, "equal_software_ratio")
    for name, share in comparison.request.shares.items() if wide else ():
        own = comparison.ranking[comparison.ranking["workload"] == name].set_index("label")
        columns[f"{name} ({share:.0%})"] = table["label"].map(own["ratio"].map(ratio_text))
    if comparison.priced:
        even = table["even_price"].map(_money, na_action="ignore")
        columns["draws level at a price of"] = even.astype(object).fillna("no price")
    return filled(columns)


def cost_table(comparison: Comparison) -> pd.DataFrame:
    """The sum for each side; empty where the cost is the price."""
    life, decisive = comparison.request.life, _decisive(comparison)
    table = pd.concat(decisive.values()).merge(comparison.sides, on="label")
    if not life or table.empty:
        return pd.DataFrame()
    devices = table["devices_per_node"].astype(str) + " × " + table["power_w"].map(_watts)
    columns = {"workload": table["workload"]} if len(decisive) > 1 else {}
    terms = f"{life.years:g} years at {life.energy_price:g} a kWh, PUE {life.pue:g}"
    return filled(
        columns
        | {"side": table["label"], "devices": devices.where(table["power_w"].notna())}
        | {"+ rest of the node": table["node_power_w"].map(_watts)}
        | {f"energy: {terms}": table["energy_cost"].map(_money)}
        | {"+ price": table["price"].map(_money), "= cost": table["cost"].map(_money)}
    )


def steps_table(summary: pd.DataFrame) -> pd.DataFrame:
    """Of the steps that were not measured in full, and as they are."""
    mixes = summary[(summary["covered_share"] < 1) | (summary["stand_in_share"] > 0)]
    kinds = {"covered": "covered", "by stand-ins": "stand_in", "gaps": "gap", "idle": "idle"}
    shares = {h: mixes[f"{n}_share"] for h, n in (kinds | {"network": "communication"}).items()}
    ratios = {"ratio there": "ratio", "memory": "memory_ratio", "all kernels": "kernel_ratio"}
    return filled(
        {"side": mixes["label"], "mix": mixes["workload"]}
        | {h: own.map("{:.1%}".format) for h, own in shares.items() if own.any()}
        | {h: mixes[name].map(ratio_text, na_action="ignore") for h, name in ratios.items()}
    )


def sentences(comparison: Comparison) -> Iterator[str]:
    """For each ranking: whether its lead is shown, and what would overturn it."""
    prices = dict(zip(comparison.sides["label"], comparison.sides["price"], strict=True))
    for work, own in _decisive(comparison).items():
        if own.empty:
            continue
        leader, *rivals = own.to_dict("records")
        text = (
            f"{f'On {work}, ' * bool(work)}{leader['label']} leads {rivals[0]['label']} by "
            f"{_percent(leader['lead'])} ({_percent(leader['lead_low'])} to "
            f"{_percent(leader['lead_high'])}). "
        )
        close = [rival["label"] for rival in rivals if rival["lead_low"] <= 1]
        text += f"The lead is {f'not shown: {listing(close)} may be ahead' if close else 'shown'}."
        ways = [*_by_price(leader, rivals[0], prices), *_by_share(rivals, comparison)]
        yield text + f" The leader changes if {', or if '.join(ways)}." * bool(ways)


def _by_price(leader: dict[Any, Any], second: dict[Any, Any], prices: Any) -> Iterator[str]:
    for side, words in (leader, "rises above"), (second, "falls below"):
        if side["even_price"] > 0:
            change = _percent(side["even_price"] / prices[side["label"]])
            yield f"the price of {side['label']} {words} {_money(side['even_price'])} ({change})"


def _by_share(rivals: list[dict[Any, Any]], comparison: Comparison) -> Iterator[str]:
    for rival in (own for own in rivals if own["even_share"] >= 0):
        name, new = rival["even_workload"], rival["even_share"]
        old = comparison.request.shares[name]
        change = f"{'rises' if new > old else 'falls'} from {old:.0%} to {new:.0%}"
        yield f"the share of {name} {change}, which puts {rival['label']} first"


def _percent(ratio: float) -> str:
    return f"{ratio - 1:+,.1%}"


def _money(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 1000 else f"{amount:.4g}"


def _watts(power_w: float) -> str:
    return f"{power_w:,.0f} W"
