"""From a bid to a contract, and from that to a verdict on what was delivered."""

import hashlib
import shutil
from itertools import combinations
from pathlib import Path

import pytest

import harness
from deliveries import changed, drafted, fleet
from pages import lines
from synthetic import (
    case,
    doctor,
    write,
)

pytest_plugins = ["deliveries"]

HOSTILE = "</td><script>alert(1)</script> #: '"


def test_a_sound_delivery_passes_on_any_backend_and_with_spares_or_a_better_link(accept):
    assert accept(0, fleet(20).assign(backend="torch", impl="torch", link="PCIe 6.0 x16")).empty


@pytest.mark.parametrize(
    ("columns", "kinds"),
    [
        ({"memory_bytes": 40 << 30, "power_limit_w": 500}, ["memory", "power_limit"]),
        ({"power_limit_w": 800}, ["power_limit"]),
        ({"link": "PCIe 5.0 x8"}, ["link"]),
        ({"link": "PCIe 4.0 x16"}, ["link"]),
        ({"ecc": "off"}, ["ecc", "firmware"]),
        ({"model": "Acme G0"}, ["count", "model"]),
        ({"status": "unsupported"}, ["failed", "unable"]),
    ],
)
def test_a_device_that_is_not_as_ordered_fails(accept, columns, kinds):
    found = accept(1, changed(fleet(), "number == 3", **columns))
    assert (sorted(set(found["kind"])), set(found["uuid"]) - {""}) == (kinds, {"Acme G1-3"})


def test_too_few_devices_fail_however_often_their_file_is_given(contract, as_json):
    shutil.copy(write("a.h5", fleet(12)), "b.h5")
    (found,) = as_json("accept", "contract.yaml", "a.h5", "b.h5", code=1)["findings"]
    assert (found["kind"], found["required"], found["measured"]) == ("count", "16", "12")


def test_doctored_results_and_unagreed_plugins_fail(contract, accept, as_json):
    def inflate(records):
        for name in "flop_count", "gflops":
            records[name] *= 2

    assert list(accept(1, fleet(), hashes="12ab  fast.so")["kind"]) == ["plugin"]
    doctor(write("d.h5", fleet(slow="op == 'fft'", factor=2)), inflate)
    assert {f["kind"] for f in as_json("accept", "contract.yaml", "d.h5", code=1)["findings"]} == {
        "work"
    }
    doctor(write("d.h5", fleet()), lambda samples: samples.__imul__(1.1), "samples")
    assert {f["kind"] for f in as_json("accept", "contract.yaml", "d.h5", code=1)["findings"]} == {
        "numbers"
    }


def test_a_wrong_result_fails_though_it_was_measured_again_and_a_stall_does_not(accept):
    rows = fleet(slow="number == 2 and repeat == 1 and op == 'fft'", factor=50)
    accept(0, rows)
    found = accept(1, rows, attempts=rows[:1].assign(status="wrong"))
    assert list(found["uuid"]) == ["Acme G1-0"]


def test_a_replaced_device_can_be_left_out_but_the_count_still_holds(accept):
    rows = fleet(17, "number == 4", 1.2)
    accept(0, rows, flags=["--without=Acme G1-4"])
    assert list(accept(1, rows.query("number < 16"), flags=["--without=Acme G1-4"])["kind"]) == [
        "count"
    ]


def test_a_dead_device_is_named_once_and_not_again_in_each_of_its_pairs(analyze, as_json):
    pairs = list(map(",".join, combinations([f"n0:{number}" for number in range(4)], 2)))
    sent = case("send_recv", 0, 1 << 28, bytes=1 << 28, group="all_pairs")
    links = fleet(1, repeats=1, cases=[sent] * 6).assign(members=pairs, member_count=2)
    analyze("contract", write("bid.h5", fleet(4), links), "--count=4")
    untried = {"status": "error", "reason": "device_retired"}
    rows = changed(
        changed(fleet(4), "number == 3", **untried),
        "number == 3 and m > 0",
        status="crashed",
        reason="crash",
    )
    write("d.h5", rows, changed(links, "members.str.endswith(':3')", **untried))
    found = as_json("accept", "contract.yaml", "d.h5", code=1)["findings"]
    assert [(f["kind"], f["uuid"]) for f in found if f["verdict"] == "fail"] == [
        (kind, "Acme G1-3") for kind in ("failed", "common_member", *["unable"] * 5)
    ]


def test_findings_of_one_kind_are_grouped_and_fit_a_terminal(contract, analyze):
    rows = changed(fleet(128, "number < 100", 1.1), "number > 27", link="PCIe 5.0 x8")
    rows["uuid"] = "GPU-9ae794b9-7066-9de9-6a09-348250fe7" + rows["number"].astype(str)
    text = analyze("accept", "contract.yaml", write("d.h5", rows), code=1).out
    assert "Too slow: 100 devices on 25 hosts, 5 cases." in text
    assert "A slower link: 100 devices on 25 hosts." in text
    assert len(text.splitlines()) < 70 and max(map(len, text.splitlines())) <= 120


def test_the_record_has_the_hashes_every_device_and_room_to_sign(analyze, open_report):
    rows = fleet(slow="number == 1", factor=1.1).assign(model=HOSTILE, name=HOSTILE, host=HOSTILE)
    drafted(analyze, write("d.h5", rows), 16)
    analyze("accept", "contract.yaml", "d.h5", "-o", "record.html", code=1)
    page = open_report("record.html", javascript=False)
    hashes = [
        hashlib.sha256(Path(name).read_bytes()).hexdigest() for name in ("contract.yaml", "d.h5")
    ]
    assert [line[2] for line in lines(page, "hashes")][:2] == hashes
    assert page.inner_text("#verdict").startswith("FAIL") and HOSTILE in page.inner_text("h1")
    assert [line[-1] for line in lines(page, "limits")] == ["15 of 16"] * 5
    assert (page.locator("#roster li").count(), page.locator("script").count()) == (16, 0)
    assert "power limit 700 W, link PCIe 5.0 x16, ECC on, speed in 5" in page.inner_text("#terms")
    assert "error counters" in page.inner_text("#not-covered")
    assert "Signature" in page.inner_text("#signatures")


def test_the_acceptance_sweep_has_the_cases_of_procurement_and_keeps_its_own():
    acceptance, procurement = (
        {(case["case_id"], case["max_time_s"]) for case in harness.as_json("plan", name)}
        for name in ("acceptance", "procurement")
    )
    assert procurement < acceptance
    assert ("515c7ba24f94b0ec", 20) in acceptance
