"""What a reader must know before trusting a comparison."""

import re
from collections.abc import Iterable, Iterator

import pandas as pd

from ..errors import listing
from ..reader import Results
from ..wording import count


def caveats(results: Results, rows: pd.DataFrame, labels: list[str]) -> Iterator[str]:
    yield from version_differences(results, rows, labels)
    on_cpu = (rows["backend"] == "cpu").groupby(rows["side"]).all()
    for side, label in enumerate(labels):
        if on_cpu[side] != on_cpu[0]:
            yield f"{label} against {labels[0]} compares a CPU with a GPU"
        yield from _conditions(label, rows[(rows["side"] == side) & (rows["status"] == "ok")])


def version_differences(results: Results, rows: pd.DataFrame, labels: list[str]) -> Iterator[str]:
    columns = ["source", "run", "uuid", "library"]
    sides = [rows.loc[rows["side"] == side, columns] for side in range(len(labels))]
    base, *others = (_software(results, side) if len(side) else {} for side in sides)
    for label, other in zip(labels[1:], others, strict=True):
        for name, version in other.items():
            if base.get(name, version) != version:
                yield f"{name} versions differ: {base[name]} in {labels[0]}, {version} in {label}"


def _conditions(label: str, rows: pd.DataFrame) -> Iterator[str]:
    for what, affected in (
        ("throttled", rows["throttled"] == 1),
        ("measured on a device that other ranks were using", rows["shared"]),
        ("did not converge", ~rows["converged"] & (rows["samples"] < 0)),
    ):
        if affected.any():
            yield f"{label}: {affected.sum():,} of {count(len(rows), 'row')} {what}"


def _software(results: Results, rows: pd.DataFrame) -> dict[str, str]:
    source = rows["source"].iloc[0]
    runs = results.runs[results.runs["source"] == source]
    runs = runs[runs.reset_index().index.isin(rows["run"])]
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
    for library in libraries:
        if match := re.fullmatch(r"(.+?)[ -](\S*\d.*)", library.strip()):
            versions.setdefault(match[1], set()).add(match[2])
    return {name: listing(sorted(found)) for name, found in versions.items()}
