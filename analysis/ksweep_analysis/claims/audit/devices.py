"""Whether a file speaks for every device of its hosts."""

import json
from collections.abc import Iterator

import pandas as pd

from ...results.errors import listing
from ...results.reader import Results
from ...results.schema import group_numbers
from ...results.spelling import assignments, parse_number
from ...results.wording import count
from ..verdict import Claim
from .checklist import refuted


def unused_devices(results: Results) -> Iterator[Claim]:
    """Those that a launch found or expected, and gave no rank. One rank for several sockets is the
    usual way to start, so that only warns."""
    rows = results.rows
    timed = rows.loc[rows["status"] == "ok", ["source", "run", "backend"]].drop_duplicates()
    for label, runs in results.per_file(results.runs.merge(timed)):
        found = {}
        for run in runs.to_dict("records"):
            backend, devices = run["backend"], results.devices
            if unused := assignments(run["unused"]).get(backend):
                casual = backend == "cpu" and run["mode"] == "spread"
                found[f"left {count(int(unused), f'{backend} device')} unused"] = casual
            own = (devices["source"] == run["source"]) & (devices["backend"] == backend)
            used = devices.loc[own, "uuid"].nunique()
            for name, _, wanted in (text.partition("=") for text in json.loads(run["expect"])):
                meant = name == backend or (name == "gpu" and backend != "cpu")
                if meant and used < parse_number(wanted):
                    found[f"was to have {wanted} {name} devices, and had {used}"] = False
        yield from (refuted("devices", label, *one) for one in found.items())


def smaller_hosts(results: Results) -> Iterator[Claim]:
    """Nodes differ in size, but a launch may also have been shown only some of their devices."""
    devices = results.devices[results.devices["backend"] != "cpu"]
    sizes = devices.groupby(["source", "host"])["uuid"].nunique().groupby("source").max()
    for source, size in sizes[sizes < sizes.max()].items():
        what = f"has {count(size, 'accelerator')} a host, where another file has {sizes.max()}"
        yield refuted("devices", results.labels[int(str(source))], what, advisory=True)


def uneven_devices(results: Results) -> Iterator[Claim]:
    """Replicated devices with fewer ok rows than their fellows, as if the worst were taken out."""
    rows = results.rows
    replicated = (rows["mode"] == "replicate") & (rows["member_count"] < 0)
    meant, tried = replicated & (rows["status"] == "ok"), rows.loc[replicated, "uuid"].unique()
    case = ["problem_id", *results.roles.regime, *results.roles.variant]
    timed = results.runs.loc[results.runs["duration_s"] > 0, "source"]
    for (source, model), own in rows.loc[meant, ["source", "model", "uuid", *case]].groupby(
        ["source", "model"]
    ):
        devices = results.devices.merge(pd.DataFrame({"source": [source], "model": [model]}))
        devices = devices[~devices["measured"] | devices["uuid"].isin(tried)]
        counts = own.groupby(["uuid", group_numbers(own, case)]).size().unstack(fill_value=0)
        counts = counts.reindex(devices["uuid"].unique(), fill_value=0)
        # In a given time, faster devices get further.
        short = counts < (1 if source in timed.to_numpy() else counts.max())
        if len(lacking := counts.index[short.any(axis="columns")]):
            what = f"rows that other devices have are missing on {count(len(lacking), 'device')}"
            yield refuted(
                "missing", results.labels[int(str(source))], f"{what}: {listing(lacking, 2)}"
            )
