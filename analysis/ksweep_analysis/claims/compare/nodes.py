"""What each side is: its device model, how many a node has, and what a node costs."""

from collections.abc import Iterator, Mapping

import pandas as pd

from ...results.errors import InputError, listing
from ...results.reader import Results


def describe_sides(
    results: Results,
    rows: pd.DataFrame,
    labels: list[str],
    prices: Mapping[str, float],
    devices_per_node: Mapping[str, float],
    node_power: Mapping[str, float],
) -> pd.DataFrame:
    on_cpu = rows.loc[rows["backend"] == "cpu", ["source", "run"]].drop_duplicates()
    if prices and len(units := results.runs.merge(on_cpu)["cpu_unit"].unique()) > 1:
        raise InputError(
            f"prices cannot be compared, since the CPUs ran with --cpu-unit {listing(units)}; "
            "measure every side with the same"
        )
    rows = rows[["side", "source", "status", "model", "uuid"]]
    sides = pd.DataFrame(
        [_describe(results, rows[rows["side"] == side]) for side in range(len(labels))]
    )
    sides.insert(0, "label", labels)
    stated = _per_side(sides, devices_per_node, "--devices-per-node")
    sides["devices_per_node"] = stated.fillna(sides["devices_per_node"])
    sides["price"] = _per_side(sides, prices, "--price")
    for column, flag in ("price", "--price"), ("devices_per_node", "--devices-per-node"):
        lacking = sides.loc[sides[column].isna(), "label"]
        if prices and len(lacking):
            raise InputError(f"prices cannot be compared without {flag} for {listing(lacking)}")
    stated = _per_side(sides, node_power, "--node-power")
    if node_power and len(lacking := sides.loc[stated.isna(), "label"]):
        raise InputError(f"costs cannot be compared without --node-power for {listing(lacking)}")
    return sides.assign(node_power_w=stated.fillna(0)).astype({"devices_per_node": "Int64"})


def _describe(results: Results, rows: pd.DataFrame) -> dict[str, object]:
    source = rows["source"].iloc[0]
    ok = rows[rows["status"] == "ok"]
    models = (rows if ok.empty else ok)["model"]
    model = next(iter(models[models != ""].mode()), "")
    devices = results.devices[results.devices["source"] == source]
    devices = devices[devices["model"] == model]
    per_host = devices.groupby("host")["uuid"].nunique()
    return {
        "file": str(results.paths[source]),
        "model": model,
        "devices": rows.loc[rows["model"] == model, "uuid"].nunique() if model else 0,
        # Hosts that differ leave the count to the user.
        "devices_per_node": float(per_host.iloc[0]) if per_host.nunique() == 1 else float("nan"),
        "memory_bytes": devices["memory_bytes"].min(),
        "power_limit_w": devices["power_limit_w"].min(),
    }


def _per_side(sides: pd.DataFrame, given: Mapping[str, float], flag: str) -> "pd.Series[float]":
    values = pd.Series(float("nan"), index=sides.index)
    for name, value in given.items():
        named = sides["label"] == name
        named = named if named.any() else sides["file"] == name
        if named.sum() != 1:
            raise InputError(f'{flag}: no side is "{name}"; they are {listing(sides["label"])}')
        values[named] = value
    return values


def price_caveats(sides: pd.DataFrame) -> Iterator[str]:
    if sides["price"].isna().any():
        return
    if sides["devices_per_node"].nunique() > 1:
        counts = listing(sides["devices_per_node"].astype(str) + " in " + sides["label"])
        yield (
            f"the priced nodes hold different numbers of devices ({counts}); "
            "if a price is for another number, give --devices-per-node"
        )
    larger = sides[sides["devices_per_node"] > sides["devices"]]
    for (priced, measured), own in larger.groupby(["devices_per_node", "devices"]):
        yield (
            f"{listing(own['label'])}: priced with {priced} devices a node, but measured "
            f"{measured}; a full node may not power and cool them as well"
        )
