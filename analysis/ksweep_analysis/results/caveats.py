"""What a reader must know before trusting a figure. The `side` of `rows` indexes `labels`."""

import re
from collections.abc import Iterable, Iterator

import pandas as pd

from .errors import listing
from .reader import Results
from .schema import FAILED, group_numbers
from .wording import count

# A row's interval is often a little wider than `precision`. Up to this much is no cause for doubt.
VAGUE = 0.05
MAX_REMARKS = 3


def abnormal(reasons: "pd.Series[str]") -> "pd.Series[str]":
    """`throttle` words, less the power cap, at which every device under load runs."""
    kept = {
        text: " ".join(w for w in text.split() if w != "power_cap") for text in reasons.unique()
    }
    return reasons.map(kept).astype(str)


def quality_flags(rows: pd.DataFrame) -> "dict[str, pd.Series[bool]]":
    """Which ok rows were measured under each condition that puts their time in doubt."""
    ok, sustained = rows["status"] == "ok", rows["load"] == "sustained"
    unexplained = (rows["throttled"] == 1) & (rows["throttle"] == "") & ~sustained
    close = rows["ci_high_s"] < rows["ci_low_s"] * (1 + 2 * VAGUE)
    return {
        "throttled": ok & ((abnormal(rows["throttle"]) != "") | unexplained),
        "unconverged": ok & ~rows["converged"] & (rows["samples"] < 0) & ~close,
        "shared": ok & rows["shared"],
    }


def conditions(results: Results, rows: pd.DataFrame, labels: list[str]) -> Iterator[str]:
    found = quality_flags(rows)
    for side, label in enumerate(labels):
        own = (rows["side"] == side) & (rows["status"] == "ok")
        reasons = abnormal(rows.loc[own & found["throttled"], "throttle"]).unique()
        why = listing(sorted({word for text in reasons for word in text.split()}))
        for flag, what in (
            ("throttled", f"throttled ({why})" if why else "throttled"),
            ("shared", "measured on a device that other ranks or programs were using"),
            ("unconverged", f"did not converge to within {VAGUE:.0%}"),
        ):
            if affected := (own & found[flag]).sum():
                yield f"{label}: {affected:,} of {count(own.sum(), 'row')} {what}"
    yield from remarks(results, rows, labels)


def remarks(results: Results, rows: pd.DataFrame, labels: list[str]) -> Iterator[str]:
    """What ksweep itself said of ok rows, and of the launches."""
    remarked = rows[(rows["status"] == "ok") & (rows["message"] != "")]
    said = set((remarked["impl"] + ": " + remarked["message"]).unique())
    for side, label in enumerate(labels):
        messages = remarked.loc[remarked["side"] == side, "message"].value_counts()
        for message, number in messages[:MAX_REMARKS].items():
            yield f"{label}: {count(number, 'row')}: {message}"
        if len(messages) > MAX_REMARKS:
            yield f"{label}: {count(len(messages) - MAX_REMARKS, 'more remark')}; see `ksweep show`"
    for label, runs in results.per_file(results.runs):
        for line in dict.fromkeys("\n".join(runs["warnings"]).splitlines()):
            if line and line not in said:  # a launch warns of its rows' remarks too
                yield f"{label}: when it ran: {line}"


def method_differences(results: Results, **others: int) -> Iterator[str]:
    """Among the files' launches, and `others`, such as a contract's bid."""
    methods = {label: set(runs["method"]) for label, runs in results.per_file(results.runs)}
    methods |= {label: {method} for label, method in others.items()}
    if len(set().union(*methods.values())) > 1:
        each = listing(
            f"{label} by method {listing(sorted(own))}" for label, own in methods.items()
        )
        yield f"methods differ, so times and powers may not mean the same: {each}"


def failures(rows: pd.DataFrame) -> Iterator[str]:
    if failed := int(rows["status"].isin(FAILED).sum()):
        yield f"{count(failed, 'row')} failed; `ksweep show` gives the reasons"


def unmeasured(results: Results) -> Iterator[str]:
    """What no verdict on these rows can cover."""
    rows, ok = results.rows, results.rows["status"] == "ok"
    yield from unseen(results)
    ways = rows.loc[~ok, ["problem_id", "status"]]
    if len(ways := ways[~ways["problem_id"].isin(rows.loc[ok, "problem_id"].unique())]):
        problems = count(ways["problem_id"].nunique(), "problem")
        yield f"{problems} with no ok row ({listing(ways['status'].unique())})"


def unseen(results: Results) -> Iterator[str]:
    """What ran, and was not looked at."""
    rows = results.rows
    if results.conditions:
        yield f"the rows outside --only {' '.join(results.conditions)}"
    if partly := int(((rows["status"] == "ok") & (rows["checked_share"] < 1)).sum()):
        yield f"the unchecked part of the output of {count(partly, 'row')}"


def software_of(rows: pd.DataFrame) -> list[str]:
    ran = rows.loc[rows["status"] == "ok", ["backend", "impl"]].drop_duplicates()
    return sorted(ran["backend"] + "/" + ran["impl"])


def software_differences(results: Results, rows: pd.DataFrame, labels: list[str]) -> Iterator[str]:
    """Of sides that are meant to differ in their hardware alone."""
    if len(results.paths) > 1:
        yield from _implementation_differences(rows, labels)
    yield from _version_differences(results, rows, labels)
    yield from method_differences(results)


def _implementation_differences(rows: pd.DataFrame, labels: list[str]) -> Iterator[str]:
    """Of the problems that a side and the first both solved, on the same kind of device."""
    ran = rows.loc[
        rows["status"] == "ok", ["side", "problem_id", "backend", "impl"]
    ].drop_duplicates()
    task = group_numbers(ran.assign(on_cpu=ran["backend"] == "cpu"), ["problem_id", "on_cpu"])
    ways = (ran["backend"] + "/" + ran["impl"]).groupby([task, ran["side"]]).agg(frozenset)
    table = ways.unstack().reindex(columns=range(len(labels)))
    for side, label in enumerate(labels[1:], 1):
        both = table[[0, side]].dropna()
        if len(apart := both[both[0] != both[side]]):
            theirs, ours = (listing(sorted(frozenset().union(*apart[s])), 4) for s in (side, 0))
            yield (
                f"{label} used other software than {labels[0]} in {count(len(apart), 'problem')}: "
                f"{theirs} against {ours}"
            )


def _version_differences(results: Results, rows: pd.DataFrame, labels: list[str]) -> Iterator[str]:
    rows = rows[["side", "source", "run", "uuid", "library"]].drop_duplicates()
    sides = [rows[rows["side"] == side] for side in range(len(labels))]
    base, *others = (_software(results, side) if len(side) else {} for side in sides)
    for label, other in zip(labels[1:], others, strict=True):
        for name, version in other.items():
            if base.get(name, version) != version:
                yield f"{name} versions differ: {base[name]} in {labels[0]}, {version} in {label}"


def _software(results: Results, rows: pd.DataFrame) -> dict[str, str]:
    source = rows["source"].iloc[0]
    runs = results.runs[results.runs["source"] == source]
    runs = runs[runs["run"].isin(rows["run"])]
    devices = results.devices[results.devices["source"] == source]
    used = devices[devices["uuid"].isin(rows["uuid"].unique()) & (devices["driver"] != "")]
    drivers = used.groupby("backend")["driver"].unique()
    libraries = [*rows["library"].unique(), *"\n".join(runs["libraries"]).splitlines()]
    return {
        **_versions([*libraries, *("ksweep " + runs["version"])]),
        **{f"{backend} driver": listing(sorted(found)) for backend, found in drivers.items()},
    }


def _versions(libraries: Iterable[str]) -> dict[str, str]:
    """From "FFTW 3.3.10" and the like: a name ends where a word first holds a version."""
    versions: dict[str, set[str]] = {}
    for library in ", ".join(libraries).split(", "):
        if match := re.fullmatch(r"(.+?)[ -](\S*\d.*)", library.strip()):
            versions.setdefault(match[1], set()).add(match[2])
    return {name: listing(sorted(found)) for name, found in versions.items()}
