"""A file says what its columns are, and the analysis believes it."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from pytest import approx

import ksweep_analysis
from ksweep_analysis.results import samples
from pages import charts
from synthetic import Machine, Noise, case, in_turn, matmul, readings, write

CASES = [matmul(1024), matmul(2048)]
ROWS = Machine(launch_s=0, noise=Noise(sample=1e-4)).measure(CASES, 3)
# A setting that no release has: its name is one that the analysis uses for itself, too.
SIDE = {"side": ("regime", "1")}


def slower(rows, factor, **columns):
    return rows.assign(true_s=rows["true_s"] * factor, **columns)


def test_a_later_setting_is_never_pooled_and_an_older_file_has_its_default(as_json, analyze):
    write("old.h5", ROWS, released=True)
    write("new.h5", slower(ROWS, 2, side=1), slower(ROWS, 8, side=4), described=SIDE)
    document = as_json("compare", "old.h5", "new.h5")
    assert [(c["side"], c["ratio"]) for c in document["cases"]] == [(1, approx(0.5, 1e-3))] * 2
    assert [(c["label"], c["side"]) for c in document["lacking"]] == [("old", 4)] * 2
    by = as_json("compare", "new.h5", "--by=side", "--baseline=1")
    assert by["summary"][0]["ratio"] == approx(0.25, 1e-3)
    assert list(ksweep_analysis.load("old.h5", "new.h5")["side"]) == [1] * 12 + [4] * 6
    analyze("report", "new.h5")
    assert [c["note"].endswith("side=4") for c in charts("report.html")["sizes"]] == [False, True]


def test_neighbours_show_what_a_full_node_costs(as_json):
    parts = ROWS.assign(neighbours="idle"), slower(ROWS, 1.25, neighbours="same")
    write("a.h5", *parts, described={"neighbours": ("regime", "any")})
    document = as_json("compare", "a.h5", "--by=neighbours", "--baseline=idle")
    assert (document["summary"][0]["ratio"], document["warnings"]) == (approx(0.8, 1e-3), [])


def test_a_name_that_an_old_plugin_took_means_its_parameter(as_json, analyze):
    blurs = Machine().measure([case("blur", 0, 8, neighbours=n) for n in (4, 8)], 3)
    own = "ksweep.neighbours"
    parts = [blurs.assign(**{own: "any"})]
    parts += [slower(ROWS, f, **{own: how}) for how, f in (("any", 1), ("same", 2))]
    write("a.h5", *parts, described={own: ("regime", "any")})
    table = ksweep_analysis.load("a.h5")
    assert (set(table["neighbours"].dropna()), set(table[own])) == ({4, 8}, {"any", "same"})
    for condition, lines in ("neighbours=8", 3), (f"{own}=same", 6):
        analyze("export", "a.h5", "-o", "out.csv", "--only", condition)
        assert Path("out.csv").read_text().count("\n") == 1 + lines
    for column, baseline, op in ("neighbours", "4", "blur"), (own, "any", "matmul"):
        document = as_json("compare", "a.h5", "--by", column, "--baseline", baseline)
        assert {c["op"] for c in document["cases"]} == {op}


def test_in_a_released_file_a_name_that_ksweep_took_later_is_a_parameter():
    write("a.h5", Machine().measure([case("hash", 0, 8, digest=256)]), released=True)
    table = ksweep_analysis.load("a.h5")
    assert (table["digest"][0], table["time_s"][0]) == (256, table["median_s"][0])
    assert table["ksweep.digest"].isna().all()


def test_sustained_rows_are_compared_by_time_s_and_not_by_their_median(as_json):
    def swing(samples, _):
        samples[:, ::5] *= 2

    rows = ROWS.assign(load="sustained")
    document = as_json("compare", write("a.h5", rows), write("b.h5", rows, spoil=swing))
    assert document["summary"][0]["ratio"] == approx(1 / 1.2, 1e-3)


def test_rows_of_memory_test_are_set_against_each_other_by_rate(as_json):
    for name, size in ("a.h5", 1 << 30), ("b.h5", 1 << 31):
        write(name, Machine(launch_s=0).measure([case("memory_test", 0, size, fraction=1)], 3))
    document = as_json("compare", "a.h5", "b.h5")
    assert (document["summary"][0]["ratio"], document["warnings"]) == (approx(1), [])


@pytest.mark.parametrize("table", ["columns", "attempts", "sensors"])
@pytest.mark.parametrize("part", ["header", "data"])
def test_a_table_that_cannot_be_read_is_damage_and_not_absence(refusal, table, part):
    rows = in_turn(Machine(devices=3).measure(CASES))
    write("a.h5", rows, attempts=rows[:1].assign(status="oom"), sensors=readings(rows, 9))
    with h5py.File("a.h5") as file:
        own = file[table].id
        at = h5py.h5o.get_info(own).addr if part == "header" else own.get_chunk_info(0).byte_offset
    data = bytearray(Path("a.h5").read_bytes())
    data[at + 12] ^= 4
    Path("a.h5").write_bytes(data)
    assert "damaged" in refusal("outliers", "a.h5")


def test_samples_come_in_the_order_of_the_rows_however_they_are_read(monkeypatch):
    write("a.h5", Machine(noise=Noise(sample=0.1)).measure(CASES, 9))
    with h5py.File("a.h5", "r+") as file:
        file["results"][:] = file["results"][:][::-1]
        stored = file["samples"][:].reshape(18, 15)
    monkeypatch.setattr(samples, "SAMPLES_PER_READ", 40)
    assert np.array_equal(
        ksweep_analysis.load("a.h5", samples=True)["sample_s"], stored[::-1].ravel()
    )


def test_a_large_fleets_samples_are_left_to_audit(analyze, monkeypatch):
    write("a.h5", Machine(devices=3).measure(CASES))
    monkeypatch.setattr("ksweep_analysis.claims.audit.review.QUICK_SAMPLES", 50)
    monkeypatch.setattr(samples, "opened", None)
    assert "`ksweep-analyze audit` checks them" in analyze("compare", "a.h5", "a.h5").err
    analyze("outliers", "a.h5")
