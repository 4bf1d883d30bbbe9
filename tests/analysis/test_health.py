"""A burn-in with one planted fault: that device is named, and nothing else is."""

import numpy as np
import pytest

from pages import charts
from synthetic import START, Machine, Noise, case, in_turn, matmul, readings, write

SICK = "Acme G1-9"


def burn_in(devices=16, repeats=24, seed=0):
    machine = Machine(devices=devices, noise=Noise(sample=0.01, row=0.01, device=0.005))
    rows = in_turn(machine.measure([matmul(4096), matmul(8192, "bf16")], repeats, seed))
    return rows.assign(
        **{"verify": "every", "mismatches": 0, "digest": rows["dtype"] + "a", "firmware": "96.1"},
        **{"throttle": "power_cap", "status": "ok", "algorithm": "tile=4"},
    )


def plant(table, query, **columns):
    table.loc[table.eval(f"uuid == '{SICK}' and ({query})"), list(columns)] = list(columns.values())


def sag(rows, _):
    rows["true_s"] *= np.where(rows["uuid"] == SICK, 1 + 0.12 * (rows["repeat"] / 24) ** 4, 1)


FAULTS = {
    "mismatch": lambda r, _: plant(r, "repeat == 7 and m == 4096", status="wrong", mismatches=1),
    "digest": lambda r, _: plant(r, "m == 4096", digest="other"),
    "digest once": lambda r, _: plant(r, "repeat == 3", digest="other"),
    "digest absent": lambda r, _: plant(r, "m > 0", digest=""),
    "errors": lambda _, s: plant(s, f"time > {START + 50}", ecc_corrected=64),
    "throttled": lambda _, s: plant(s, f"time == {START + 50}", throttle="power_cap thermal"),
    "throttled row": lambda r, _: plant(r, "repeat == 2", throttle="power_brake"),
    "firmware": lambda r, _: plant(r, "m > 0", firmware="92.0"),
    "sag": sag,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_outliers_and_accept_name_the_sick_device_alone(analyze, as_json, fault):
    rows = burn_in()
    sensors = readings(rows, 144)
    FAULTS[fault](rows, sensors)
    analyze("contract", write("a.h5", rows, sensors=sensors), "--count=16", "--margin=10%")
    for command in ["outliers"], ["accept", "contract.yaml"]:
        found = as_json(*command, "a.h5", code=1)["findings"]
        assert {one["uuid"] for one in found} == {SICK}
        assert fault.split()[0] in [one["kind"] for one in found]


@pytest.mark.parametrize(
    "innocent",
    [
        lambda rows, _: None,
        lambda rows, _: plant(rows, "m > 0", digest="other", algorithm="tile=8"),
        lambda rows, _: rows.update({"digest": rows.index.astype(str)}),
        lambda rows, _: rows.update({"digest": [""] * len(rows)}),
        lambda _, sensors: plant(sensors, f"time > {START + 50}", ecc_corrected=0),
        lambda _, sensors: plant(sensors, f"time < {START + 50}", ecc_corrected=-1),
    ],
    ids=["sound", "another algorithm", "sums vary", "known to vary", "counter reset", "unread"],
)
def test_what_is_no_fault_is_not_named(as_json, innocent):
    rows = burn_in()
    sensors = readings(rows, 144)
    innocent(rows, sensors)
    assert as_json("outliers", write("a.h5", rows, sensors=sensors))["verdict"] == "pass"


def test_the_burn_in_of_a_single_device_is_checked_too(analyze):
    assert "PASS" in analyze("outliers", write("a.h5", burn_in(1))).out


def test_the_report_draws_every_device_over_time_and_every_link(analyze, open_report):
    rows = burn_in(64)
    sensors = readings(rows, 144)
    sag(rows, sensors)
    plant(sensors, f"time > {START + 90}", temperature_c=91)
    sent = case("send_recv", 0, 10**9, bytes=10**9, group="all_pairs")
    links = Machine().measure([sent] * 3).assign(members=["n2:0-1", "n10:0,n2:0", "n10:0,n2:1"])
    links = links.assign(member_count=2, true_s=[0.01, 0.1, 0.5], firmware="96.1")
    analyze("report", write("a.h5", rows, links, sensors=sensors))
    found = charts("report.html")
    assert {c["title"]: [s["name"] for s in c["series"]] for c in found["timelines"]} == {
        "Rate": ["n2 cuda:1"],
        "Power": [],
        "Temperature": ["n2 cuda:1"],
    }
    assert [len(chart["crowd"]["lines"]) for chart in found["timelines"]] == [63, 64, 63]
    (matrix,) = found["links"]
    assert matrix["x"]["labels"] == ["n2:0", "n2:1", "n10:0"]
    assert matrix["cells"] == [[None, 100, 10], [100, None, 2], [10, 2, None]]
    page = open_report("report.html")
    assert page.locator("#timelines .js-line").count() == 3 * 64
    assert (page.locator("#links .hm image").count(), page.complaints) == (1, [])
