"""One fleet at several times: the report opens with what changed, and when."""

from itertools import count

import pandas as pd
import pytest

import ksweep_analysis
from ksweep_analysis.claims.history import History, shares_devices
from ksweep_analysis.results.reader import read_results
from pages import charts, lines
from synthetic import START, Machine, Noise, copy, fft, matmul, write

CASES = [matmul(n, dtype) for n in (2048, 4096) for dtype in ("f32", "f16", "bf16")]
CASES += [fft(1024, 4096), fft(4096, 4096), copy(1 << 30)]
NOISE = Noise(sample=0.01, row=0.007, launch=0.005)
MONTH_S = 30 * 86400


def months(*changes, devices=8, seed=0):
    """A file a month. Each change is (first month, query, factor on the time, new columns)."""
    paths = []
    for month, name in enumerate(["jan", "feb", "mar", "apr"]):
        rows = Machine(devices=devices, noise=NOISE).measure(CASES, 2, 4 * seed + month)
        rows = rows.assign(driver="570.1", firmware="96.1", library="blas 1.0", status="ok")
        for first, query, factor, columns in changes:
            chosen = rows.eval(query) & (month >= first)
            rows.loc[chosen, "true_s"] *= factor
            rows.loc[chosen, list(columns)] = list(columns.values())
        started = START + month * MONTH_S
        paths.append(write(f"{name}.h5", rows, seed=seed, started=started, finished=started + 60))
    return paths


def found(paths):
    history = History(read_results(paths), 0.01)
    return [
        (
            round((step.time - START) / MONTH_S),
            change.what,
            change.who,
            change.ratio and pytest.approx(change.ratio.value, abs=0.025),
            step.setup,
        )
        for step in [*history.steps, *history.trends]
        for change in step.changes
    ]


DRIVER = [(2, "repeat >= 0", 1, {"driver": "580.2"}), (2, "op == 'matmul'", 1 / 0.89, {})]
ONE = "uuid == 'Acme G1-5'"
HALF = "n1 cuda:0, n1 cuda:1, n1 cuda:2 and 1 more"


@pytest.mark.parametrize(
    ("changes", "wanted"),
    [
        (DRIVER, [(2, "matmul", "", 0.89, ["driver 570.1 → 580.2"])]),
        (
            [(1, "op == 'fft'", 0.8, {"library": "blas 2.0"})],
            [(1, "fft", "", 1.25, ["blas 1.0 → blas 2.0"])],
        ),
        (
            [(3, "m == 4096 and dtype == 'bf16'", 1.25, {})],
            [(3, "matmul bf16 m=n=k=4096", "", 0.8, [])],
        ),
        (
            [(3, ONE, 1, {"firmware": "97.0"}), (3, f"{ONE} and op == 'copy'", 1.25, {})],
            [(3, "copy", "", 0.8, ["firmware 96.1 → 97.0"])],
        ),
        ([(1, f"{ONE} and op == 'fft'", 1.25, {})], [(1, "fft", "n1 cuda:1", 0.8, [])]),
        ([(1, "host == 'n1' and op == 'fft'", 1.11, {})], [(1, "fft", HALF, 0.9, [])]),
        ([(n, "op == 'fft'", 1.035, {}) for n in (1, 2, 3)], [(3, "fft", "", 0.9, [])]),
        ([(2, ONE, 1.3, {"uuid": "new"})], []),
    ],
)
def test_a_change_is_told_with_its_time_its_extent_and_what_came_with_it(changes, wanted):
    assert found(months(*changes)[::-1]) == wanted


def test_a_case_that_begins_to_fail_is_a_change():
    ((month, what, who, ratio, _),) = found(
        months((2, f"{ONE} and op == 'copy'", 1, {"status": "wrong"}))
    )
    assert (month, what.split()[0], who, ratio) == (2, "copy", "n1 cuda:1", None)


def test_noise_alone_is_no_change():
    sizes = zip([1, 2, 4, 16], count())
    assert not any(found(months(devices=devices, seed=seed)) for devices, seed in sizes)


def test_bids_share_no_devices_though_their_hosts_have_one_name():
    cpu = Machine("Acme C1", "cpu").measure(CASES)
    bids = [write(f"{model}.h5", Machine(model).measure(CASES), cpu) for model in ("G1", "G2")]
    again = write("again.h5", Machine("G1").measure(CASES, seed=1), cpu)
    assert not shares_devices(read_results(bids)) and not shares_devices(read_results(bids[:1]))
    assert not shares_devices(read_results([*bids, again]))
    assert shares_devices(read_results([bids[0], again]))
    rival = write("rival.h5", Machine("G1").measure(CASES).assign(impl="mine"))
    assert not shares_devices(read_results([bids[0], rival]))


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
    described = charts("report.html")["history"]
    assert [chart["title"] for chart in described[:2]] == ["Each op", "matmul"]
    marks = page.locator("#history figure").first.locator(".annotation").all_text_contents()
    assert marks == ["driver", "firmware"] and page.complaints == []
