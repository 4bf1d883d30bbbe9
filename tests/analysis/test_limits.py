"""Rates, means, the network and the burn-in, as a contract holds them."""

import re
import shlex
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import cards
import harness
from deliveries import CASES, changed, drafted, fleet
from synthetic import START, case, matmul, write

pytest_plugins = ["deliveries"]


@pytest.mark.parametrize(
    ("slow", "factor", "repeats", "named"),
    [
        ("number < 10", 1.075, 3, range(10)),
        ("number < 10", 1.075, 1, range(10)),
        ("True", 1.062, 3, range(16)),
        ("number == 5 and op == 'fft'", 1.1, 3, [5]),
        ("number == 5 and op == 'wait'", 1.1, 2, [5]),
    ],
)
def test_each_slow_device_is_named_with_case_required_and_measured(
    accept, slow, factor, repeats, named
):
    found = accept(1, fleet(slow=slow, factor=factor, repeats=repeats))
    found = found.query("verdict == 'fail' and kind != 'fleet_mean'")
    assert set(found["uuid"]) == {f"Acme G1-{number}" for number in named}
    assert (found[["host", "case", "required", "measured"]] != "").all(axis=None)


@pytest.mark.parametrize(
    ("query", "columns", "how"),
    [
        ("op == 'fft'", {"cache": "hot"}, "only with cache=hot"),
        ("op == 'fft'", {"options": "sloppy=1"}, "only with opt.sloppy=1"),
        ("op == 'fft'", {"warmup": 0}, "only with warmup=0"),
        ("op == 'fft'", {"max_time_s": 0}, "only with max_time=0"),
        ("op == 'fft' and number == 3", {"load": "burst"}, "no row"),
        ("op == 'fft' and number == 3", {"shared": True}, "only while shared"),
        ("number == 3", {"link": ""}, "not reported"),
    ],
)
def test_what_was_not_measured_as_agreed_is_not_shown(accept, query, columns, how):
    rows = fleet().assign(warmup=-1, shared=False)
    assert list(accept(3, changed(rows, query, **columns))["measured"]) == [how]


def test_devices_that_took_turns_have_shown_nothing_even_in_files_of_their_own(contract, as_json):
    rows = fleet().eval("started = started + 100 * ordinal")
    files = [write(f"{number}.h5", own) for number, own in rows.groupby("ordinal")]
    found = as_json("accept", "contract.yaml", *files, code=3)["findings"]
    assert [one["measured"] for one in found] == ["only while its neighbours rested"] * 16 * 5


def test_every_node_is_held_to_the_bids_collective(analyze, as_json):
    def nodes(hosts, group, slow="False"):
        reduction = case("all_reduce", 0, 1 << 28, bytes=1 << 28, **group)
        rows = fleet(4 * hosts, slow, 1.2, cases=[reduction]).query("ordinal == 0")
        return rows.assign(members=rows["host"] + ":0-3", member_count=4)

    bid = write("bid.h5", fleet(4), nodes(1, {}).assign(group="world"))
    drafted(analyze, bid, 16)
    assert "all_reduce bytes=268435456 group=node members=4:" in Path("contract.yaml").read_text()
    groups = nodes(4, {"group": "node"}, "host == 'n2'").query("host != 'n3'")
    found = as_json("accept", "contract.yaml", write("d.h5", fleet(), groups), code=1)["findings"]
    assert [(f["kind"], f["host"]) for f in found] == [("slow", "n2")] + [("unmeasured", "n3")] * 4


def test_the_command_for_a_case_too_near_to_call_settles_it(analyze, as_json):
    """A Fast device's timer reads 100 µs. Measured once, that is too near 100.5 to call."""
    sweep = ("op=matmul", "size=8,16", "backend=fake", "timer=device", harness.plugin("fleet"))
    job = {"ranks": 2, "env": {"FLEET": "a:Fast,b:Fast"}}
    harness.ksweep("run", *sweep, "samples=40", "--mode", "replicate", "-o", "d.h5", **job)
    analyze("contract", "d.h5", "--count=2")
    text = re.sub("k=8: .*", "k=8: 100.5 us", Path("contract.yaml").read_text())
    Path("contract.yaml").write_text(text)
    (command,) = as_json("accept", "contract.yaml", "d.h5", code=3)["commands"]
    harness.ksweep(*shlex.split(command)[1:], **job)
    assert set(harness.read("again1.h5")["m"]) == {8}
    analyze("accept", "contract.yaml", "d.h5", "again1.h5")


def test_a_later_launch_does_not_undo_a_slow_one_or_one_that_could_not_run(contract, as_json):
    write("again.h5", fleet(repeats=9, seed=2).eval("started = started + 1e4"))
    for first, kinds in [
        (fleet(slow="number == 3", factor=2), {"slow", "device_mean"}),
        (fleet(slow="number == 3", factor=1.047), {"device_mean"}),
        (changed(fleet(), "number == 3 and op == 'fft'", status="oom"), {"unable"}),
    ]:
        files = write("d.h5", first), "again.h5"
        found = as_json("accept", "contract.yaml", *files, code=1)["findings"]
        assert kinds <= {f["kind"] for f in found if f["uuid"] == "Acme G1-3"}


def test_spares_do_not_lift_a_slow_fleet(accept):
    found = accept(1, fleet(32, "number < 16", 1.036)).query("verdict == 'fail'")
    assert list(found["kind"]) == ["fleet_mean"]


@pytest.fixture
def two_cards(analyze):
    """The contract is the better card's. This gives the rows of the other."""
    one = cards.Fleet(1, "between", repeats=1)
    drafted(analyze, write("bid.h5", one.measure(1, 0, place=0)), 1)
    return one.measure(1, 1, place=1)


def test_a_chip_that_draws_more_power_passes_and_its_lag_is_explained(two_cards, analyze):
    said = analyze("accept", "contract.yaml", write("d.h5", two_cards)).err
    assert "a lower clock at the same power" in " ".join(said.split())


@pytest.mark.parametrize(("power_w", "explained"), [(694, True), (600, False)])
def test_only_a_clock_at_the_same_power_explains_a_lag(two_cards, as_json, power_w, explained):
    slower = {"true_s": two_cards["true_s"] * 1.15, "clock_mhz": two_cards["clock_mhz"] / 1.15}
    write("d.h5", changed(two_cards, "power_w == 694", power_w=power_w, **slower))
    found = as_json("accept", "contract.yaml", "d.h5", code=1)["findings"]
    assert {"slow", "device_mean"} <= {one["kind"] for one in found}
    assert {"lower clock" in one["measured"] for one in found} == {explained}


def test_fleets_that_vary_as_two_real_cards_pass_and_slower_ones_fail():
    for seed, setting in enumerate([cards.Fleet(256, "between"), cards.Fleet(8, "normal")]):
        assert cards.outcomes(setting, seed) == [True, False, True, True]


@pytest.mark.full
def test_that_is_so_99_times_in_100():
    outcomes = [cards.outcomes(cards.Fleet(32, "between"), seed) for seed in range(100)]
    assert (np.sum(outcomes, axis=0)[[0, 2, 3]] >= 99).all()


def pairs(gbytes_s, hosts=4):
    """Of like-numbered devices on neighbouring hosts, in ksweep's default settings."""
    ends = [(a, b, n) for a, b in pairwise(range(hosts)) for n in range(4)]
    reduction = case("all_reduce", 0, 1 << 28, bytes=1 << 28, group="pairs")
    rows = fleet(4 * hosts, cases=[reduction]).query(f"host != 'n{hosts - 1}'")
    return rows.assign(
        members=[f"n{a}:{n},n{b}:{n}" for a, b, n in ends] * 3,
        **{"member_count": 2, "timer": "sync", "load": "burst", "cache": "hot"},
        true_s=(1 << 28) / 1e9 / gbytes_s,
    )


def test_several_hosts_are_inconclusive_without_a_word_on_the_network(analyze, accept):
    assert "`network: none`" in analyze("contract", "bid.h5", "--count=16").err
    assert list(accept(3, fleet(), pairs(45))["kind"]) == ["network"]
    assert analyze("contract", "bid.h5", "--count=2").err == ""
    accept(0, fleet(2))


@pytest.mark.parametrize("line", ["320 Gb/s", "\n  all_reduce bytes=256Mi group=pairs: 40 GB/s"])
def test_every_device_must_show_the_bandwidth_between_hosts(contract, accept, line):
    contract("network: none\n", f"network: {line}\n")
    accept(0, fleet(), pairs(45))
    assert (accept(1, fleet(), pairs(15))["kind"] == "slow").sum() == 12
    assert set(accept(3, fleet(), pairs(45, hosts=3))["host"]) == {"n3"}
    assert list(accept(3, fleet())["kind"]) == ["unmeasured"]


def test_a_bid_of_several_hosts_gives_the_network_its_limits(analyze, accept):
    done = analyze("contract", write("bid.h5", fleet(8), pairs(45, hosts=2)), "--count=16")
    assert "network" not in done.err
    text = Path("contract.yaml").read_text()
    assert "\nnetwork:\n  all_reduce bytes=268435456 group=pairs: 42." in text
    accept(0, fleet(), pairs(45))
    accept(1, fleet(), pairs(40))


def test_each_device_must_have_had_the_burn_in_itself(contract, refusal, as_json):
    contract("# burn_in: 8 h", "burn_in: 2 hours")
    heat = fleet(repeats=12, cases=[matmul(512, verify="every")])
    heat = heat.assign(started=START + 1e4 + 630 * heat["repeat"], wall_s=400)

    def short(*parts, code=3):
        files = [write(f"{n}.h5", rows) for n, rows in enumerate([fleet(), *parts])]
        found = as_json("accept", "contract.yaml", *files, code=code)["findings"]
        return [(f["uuid"], f["measured"]) for f in found if f["kind"] == "burn_in"]

    assert short(heat, code=0) == []
    assert short(heat.query("number != 2 or repeat == 10")) == [("Acme G1-2", "10.5 min")]
    assert len(short()) == len(short(heat.assign(verify="sample"))) == 16
    assert len(short(heat.assign(wall_s=1))) == 16


def test_a_part_of_the_cases_is_held_to_their_limits_but_nothing_is_no_pass(contract, accept):
    contract("# burn_in: 8 h", "burn_in: 8 h")
    part = {"flags": ["--partial"]}
    accept(0, fleet(4, cases=CASES[:2]), **part)
    found = accept(1, fleet(4, "number == 1 and m == 4096", 1.1, cases=CASES[:2]), **part)
    assert "slow" in set(found["kind"]) and set(found["uuid"]) == {"Acme G1-1"}
    accept(3, fleet(4, cases=CASES[:2]).query("number != 1 or m == 4096"), **part)
    assert len(accept(3, fleet(4, cases=[matmul(64)]), **part)) == 4
    assert len(accept(3, fleet(4).assign(max_time_s=0), **part)) == 4
