"""One fleet at several times: the report opens with what changed, and when."""

import re
from itertools import count

import pandas as pd
import pytest

import ksweep_analysis
from ksweep_analysis.claims.history import shares_devices
from ksweep_analysis.output.report.history import Timeline
from ksweep_analysis.results.reader import read_results
from pages import charts, lines
from synthetic import START, Machine, Noise, copy, fft, matmul, write

CASES = [matmul(n, dtype) for n in (2048, 4096) for dtype in ("f32", "f16", "bf16")]
CASES += [fft(1024, 4096), fft(4096, 4096), copy(1 << 30)]
NOISE = Noise(sample=0.01, row=0.007, launch=0.005)
MONTH_S = 30 * 86400


def month(number, changes, devices=8, seed=0):
    """Each change is (first month, query, factor on the time, new columns)."""
    rows = Machine(devices=devices, noise=NOISE).measure(CASES, 2, 4 * seed + number)
    rows = rows.assign(driver="570.1", firmware="96.1", library="blas 1.0", status="ok")
    for first, query, factor, columns in changes:
        chosen = rows.eval(query) & (number >= first)
        rows.loc[chosen, "true_s"] *= factor
        rows.loc[chosen, list(columns)] = list(columns.values())
    return rows


def months(*changes, absent="", **fleet):
    """A file a month. February lacks the device `absent`."""
    paths = []
    for number, name in enumerate(["jan", "feb", "mar", "apr"]):
        rows, started = month(number, changes, **fleet), START + number * MONTH_S
        rows = rows[(rows["uuid"] != absent) | (name != "feb")]
        paths.append(write(f"{name}.h5", rows, started=started, finished=started + 60))
    return paths


def timeline(paths):
    results = read_results(paths)
    assert shares_devices(results)
    return Timeline(results, 0.01)


def found(history):
    """Each change as its month, its cases, its devices, its percentage and what came with it."""
    return [
        (
            int(line["when"][5:7]) - 1,
            change["what"],
            change["detail"][3:] if change["detail"].startswith("on ") else line["devices"],
            percentage(change["verb"]),
            line["setup"],
        )
        for line in history.lines()
        for change in line["changes"]
    ]


def percentage(verb):
    if match := re.fullmatch(r"got (\d+)% (slower|faster)", verb):
        return pytest.approx(int(match[1]) * (-1 if match[2] == "slower" else 1), abs=3)
    return verb


DRIVER = [(2, "repeat >= 0", 1, {"driver": "580.2"}), (2, "op == 'matmul'", 1 / 0.89, {})]
ONE = "uuid == 'Acme G1-5'"
ALL, NEW_DRIVER = "8 devices of n0, n1", ["driver 570.1 → 580.2"]
CREEP = [(n, "op == 'fft'", 1.035, {}) for n in (1, 2, 3)]


@pytest.mark.parametrize(
    ("changes", "wanted"),
    [
        (DRIVER, [(2, "matmul", ALL, -11, NEW_DRIVER)]),
        (
            [(1, "op == 'fft'", 0.8, {"library": "blas 2.0"})],
            [(1, "fft", ALL, 25, ["blas 1.0 → blas 2.0"])],
        ),
        (
            [(3, "m == 4096 and dtype == 'bf16'", 1.25, {})],
            [(3, "matmul bf16 m=n=k=4096", ALL, -20, [])],
        ),
        (
            [(3, ONE, 1, {"firmware": "97.0"}), (3, f"{ONE} and op == 'copy'", 1.25, {})],
            [(3, "copy", "n1 cuda:1", -20, ["firmware 96.1 → 97.0"])],
        ),
        ([(1, f"{ONE} and op == 'fft'", 1.25, {})], [(1, "fft", "n1 cuda:1", -20, [])]),
        ([(1, "host == 'n1' and op == 'fft'", 1.11, {})], [(1, "fft", "4 devices of n1", -10, [])]),
        (CREEP, [(3, "fft", ALL, -10, [])]),
        (
            [(1, "op == 'fft'", 1.2, {}), *CREEP],
            [(1, "fft", ALL, -19, []), (3, "fft", ALL, -25, [])],
        ),
        (
            [(2, f"{ONE} and op == 'fft'", 1.25, {}), (2, ONE, 1, {"uuid": "new"})],
            [(2, "fft", "n1 cuda:1", -20, ["device Acme G1-5 → new"])],
        ),
        *(
            (
                [(2, f"{ONE} and op == 'copy'", 1, {"status": status})],
                [(2, "copy 1 GiB direction=d2d", "n1 cuda:1", "began to fail", [])],
            )
            for status in ("wrong", "oom")
        ),
    ],
)
def test_a_change_is_told_with_its_time_its_extent_and_what_came_with_it(changes, wanted):
    assert found(timeline(months(*changes)[::-1])) == wanted


def test_a_device_that_missed_a_month_is_held_to_the_one_before():
    library = (1, "op == 'fft'", 0.8, {"library": "blas 2.0"})
    history = timeline(months(*DRIVER, library, absent="Acme G1-5"))
    assert [line[:3] for line in found(history)] == [
        (1, "fft", "7 devices of n0, n1"),
        (2, "matmul", "7 devices of n0, n1"),
        (2, "matmul", "n1 cuda:1"),
        (2, "fft", "n1 cuda:1"),
    ]
    assert history.headline.endswith(f"2027-02-14 and 2027-03-16, with {NEW_DRIVER[0]}")
    assert [word for _, word in next(history.charts()).marks] == ["blas", "driver"]
    assert history.not_covered == ["n1 cuda:1 on 2027-02-14"]


def test_launches_tell_the_same_story_in_one_file_or_in_a_file_for_each_host():
    starts = [START + number * MONTH_S for number in range(4)]
    launches = [month(number, DRIVER).assign(run=number) for number in range(4)]
    by_host = [
        write(f"{host}_{run}.h5", own.assign(run=0), started=starts[run] + 600 * int(host[1]))
        for (run, host), own in pd.concat(launches).groupby(["run", "host"])
    ]
    for paths in [write("all.h5", *launches, started=starts)], by_host:
        assert found(timeline(paths)) == [(2, "matmul", ALL, -11, NEW_DRIVER)]


@pytest.mark.parametrize("driver", ["570.1", "580.2"])
def test_a_run_resumed_within_the_hour_has_a_history_only_if_its_setup_changed(driver):
    parts = month(0, []), month(1, []).assign(run=1, driver=driver)
    results = read_results([write("a.h5", *parts, started=[START, START + 3600])])
    assert shares_devices(results) == (driver != "570.1")


def test_noise_alone_is_no_change():
    sizes = zip([1, 2, 4, 16], count())
    assert not any(found(timeline(months(devices=n, seed=seed))) for n, seed in sizes)


def test_bids_share_no_devices_though_their_hosts_have_one_name():
    cpu = Machine("Acme C1", "cpu").measure(CASES)
    bids = [write(f"{model}.h5", Machine(model).measure(CASES), cpu) for model in ("G1", "G2")]
    again = write("again.h5", Machine("G1").measure(CASES, seed=1), cpu)
    assert not shares_devices(read_results(bids)) and not shares_devices(read_results(bids[:1]))
    assert not shares_devices(read_results([*bids, again]))
    other_sweep = write("other.h5", Machine("G1").measure([matmul(2048, load="sustained")]))
    assert shares_devices(read_results([bids[0], again, other_sweep]))
    rival = write("rival.h5", Machine("G1").measure(CASES).assign(impl="mine"))
    assert not shares_devices(read_results([bids[0], again, rival]))


def test_load_and_export_give_each_row_its_devices_driver_and_firmware(analyze):
    paths = months(*DRIVER, (3, ONE, 1, {"firmware": "97.0"}))
    analyze("export", *paths, "-o", "all.csv")
    for table in ksweep_analysis.load(*paths), pd.read_csv("all.csv", dtype=str):
        assert (
            list(table.groupby("label", sort=False)["driver"].max())
            == ["570.1"] * 2 + ["580.2"] * 2
        )
        newer = table[table["firmware"] == "97.0"]
        assert set(zip(newer["label"], newer["uuid"], strict=True)) == {("apr", "Acme G1-5")}


def test_the_page_opens_with_the_change(analyze, open_report):
    hostile = "<img src=x onerror=alert(1)>"
    analyze("report", *months(*DRIVER, (3, ONE, 1.15, {"firmware": hostile})))
    page = open_report("report.html")
    assert page.locator("main > section").first.get_attribute("id") == "history"
    headline = page.inner_text("#history .verdict")
    assert headline.startswith("matmul got 1") and headline.endswith("with driver 570.1 → 580.2")
    assert not page.locator("#decision").count() and "too close" not in page.inner_text("body")
    march, april = lines(page, "changes")
    assert "8 devices" in march[1] and "n1 cuda:1" in april[1] and hostile in april[3]
    assert "measured from 2027-01-15 to 2027-04-15" in page.inner_text("header")
    described = charts("report.html")["history"]
    assert [chart["title"] for chart in described[:2]] == ["Each op", "matmul"]
    marks = page.locator("#history figure").first.locator(".annotation").all_text_contents()
    assert marks == ["driver", "firmware"] and page.complaints == []
