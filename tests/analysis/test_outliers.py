from itertools import combinations

import pandas as pd
import pytest
from pytest import approx

from synthetic import Machine, Noise, case, mixed, write

NOISE = Noise(sample=0.01, row=0.005, device=0.005)


def fleet(devices=16, repeats=2, slow=None, factor=1.0, **machine):
    rows = Machine(devices=devices, noise=NOISE, **machine).measure(mixed(12), repeats)
    if slow:
        rows.loc[rows.eval(slow), "true_s"] *= factor
    return rows


def collectives(groups, is_slow, group="pairs", noise=0.005):
    parts = []
    for seed, members in enumerate(groups):
        cases = [case("all_reduce", 0, 1 << 28, bytes=1 << 28, group=group)]
        rows = Machine(noise=Noise(row=noise)).measure(cases, 3, seed)
        rows["true_s"] *= 1.3 if is_slow(members) else 1
        parts.append(rows.assign(members=",".join(members), member_count=2))
    return write("collectives.h5", *parts)


def rings(hosts, per_host):
    """As ksweep pairs them: each device with the one of its number on the next host."""
    links = [sorted([host, (host + 1) % hosts]) for host in range(hosts)]
    return [(f"n{a}:{number}", f"n{b}:{number}") for a, b in links for number in range(per_host)]


def test_a_slow_device_among_64_is_named_with_its_host(as_json, analyze):
    path = write("a.h5", fleet(64, slow="uuid == 'Acme G1-42'", factor=1.08))
    (found,) = as_json("outliers", path, code=1)["findings"]
    assert (found["host"], found["device"], found["uuid"]) == ("n10", "cuda:2", "Acme G1-42")
    assert found["slowdown"] == approx(0.08, abs=0.015)
    assert len(found["cases"]) == 12
    assert "PASS" in analyze("outliers", path, "--threshold=12%").out


@pytest.mark.parametrize(("slow", "count"), [("op == 'fft'", 4), ("m == 64", 1)])
def test_a_device_that_lags_in_some_cases_is_named_with_them(as_json, slow, count):
    path = write("a.h5", fleet(slow=f"uuid == 'Acme G1-3' and {slow}", factor=1.2))
    (found,) = as_json("outliers", path, code=1)["findings"]
    assert (found["uuid"], len(found["cases"])) == ("Acme G1-3", count)


def test_a_device_that_was_slow_in_two_launches_of_five_is_named_once(as_json):
    rows = fleet(4, 5, "ordinal == 1 and repeat < 2", 1.3)
    path = write("a.h5", rows.assign(run=rows["repeat"]))
    assert named(as_json("outliers", path, code=1)) == [("slow", "Acme G1-1")]


def test_a_whole_slow_host_does_not_hide_itself(as_json):
    path = write("a.h5", fleet(slow="host == 'n1'", factor=1.1))
    assert [f["host"] for f in as_json("outliers", path, code=1)["findings"]] == ["n1"] * 4


@pytest.mark.parametrize(("repeats", "code"), [(2, 3), (3, 0)])
def test_one_disturbed_repeat_is_no_finding_and_another_settles_it(analyze, repeats, code):
    rows = fleet(16, repeats, "ordinal == 0 and repeat == 0 and m == 64", 1.6)
    analyze("outliers", write("a.h5", rows), code=code)


@pytest.mark.parametrize(("factor", "code"), [(0.97, 0), (0.9, 3)])
def test_one_fast_device_refutes_no_other(analyze, factor, code):
    analyze("outliers", write("a.h5", fleet(slow="uuid == 'Acme G1-3'", factor=factor)), code=code)


def test_each_model_is_held_to_its_own_fleet(as_json):
    old = fleet(4, model="Old", flops=1e12).assign(host="old")
    assert len(as_json("outliers", write("a.h5", fleet(), old))["checked"]) == 2


def test_a_pass_without_peers_says_nothing_of_speed(analyze):
    said = analyze("outliers", write("a.h5", fleet(1, repeats=6))).out
    assert "PASS: nothing is unwell" in said and "lags" not in said


def test_a_device_that_fails_where_the_rest_do_not_is_named(as_json):
    rows = fleet()
    status = pd.Series("wrong", rows.index[rows.eval("uuid == 'Acme G1-5' and m == 64")])
    rows["status"] = status.reindex(rows.index).mask(rows["m"] == 128, "unsupported")
    (found,) = as_json("outliers", write("a.h5", rows), code=1)["findings"]
    assert (found["kind"], found["uuid"]) == ("failed", "Acme G1-5")


def test_the_files_of_several_nodes_make_one_fleet(as_json):
    rows = fleet(4, per_host=1, slow="host == 'n2'", factor=1.1).assign(mode="spread")
    files = [write(f"{host}.h5", own) for host, own in rows.groupby("host")]
    assert [f["host"] for f in as_json("outliers", *files, code=1)["findings"]] == ["n2"]


@pytest.mark.parametrize("devices", [1, 2])
def test_too_small_a_fleet_is_refused_rather_than_passed(refusal, devices):
    assert "--mode replicate" in refusal("outliers", write("a.h5", fleet(devices)))


@pytest.mark.parametrize(("hosts", "per_host"), [(3, 1), (4, 1), (3, 4), (16, 4)])
def test_the_member_that_slow_pairs_share_is_named(as_json, hosts, per_host):
    path = collectives(rings(hosts, per_host), lambda pair: "n1:0" in pair)
    (found,) = as_json("outliers", path, code=1)["findings"]
    assert (found["kind"], found["host"], found["device"]) == ("common_member", "n1", "n1:0")
    assert found["slowdown"] == approx(0.3, abs=0.02)


@pytest.mark.parametrize("hosts", [3, 4, 8])
def test_a_host_whose_every_link_is_slow_is_named_whole(as_json, hosts):
    path = collectives(rings(hosts, 4), lambda pair: any(m.startswith("n2:") for m in pair))
    (found,) = as_json("outliers", path, code=1)["findings"]
    assert (found["kind"], found["host"], found["device"]) == ("common_member", "n2", "")


def test_one_slow_pair_blames_neither_member(as_json):
    path = collectives(rings(6, 1), lambda pair: pair == ("n1:0", "n2:0"))
    (found,) = as_json("outliers", path, code=1)["findings"]
    assert (found["kind"], found["device"]) == ("slow_pair", "n1:0,n2:0")


@pytest.mark.parametrize(("hosts", "per_host"), [(3, 1), (3, 4), (8, 2)])
def test_a_noisy_network_alone_is_no_finding(analyze, hosts, per_host):
    analyze("outliers", collectives(rings(hosts, per_host), lambda pair: False, noise=0.05))


def test_a_node_whose_own_collective_lags_is_named(as_json):
    nodes = [(f"n{host}:0-1",) for host in range(4)]
    path = collectives(nodes, lambda members: members == nodes[2], group="node")
    assert [found["host"] for found in as_json("outliers", path, code=1)["findings"]] == ["n2"]


def named(document, table="findings"):
    return [(found["kind"], found["uuid"] or found["device"]) for found in document[table]]


def test_a_device_of_another_model_or_without_its_cases_is_named(as_json):
    rows = fleet(4, slow="ordinal == 3", factor=2)
    odd = write("a.h5", rows.assign(model=rows["model"].mask(rows["ordinal"] == 3, "Acme G0")))
    assert named(as_json("outliers", odd, code=1)) == [("odd_model", "Acme G1-3")]
    sparse = write("b.h5", fleet(4).query("ordinal != 2 or m == 64"))
    assert named(as_json("outliers", sparse, code=3), "uncertain") == [("incomplete", "Acme G1-2")]


@pytest.mark.parametrize(("factor", "code", "word"), [(2, 1, "FAIL"), (1, 3, "INCONCLUSIVE")])
def test_a_stalled_sample_gives_no_pass(analyze, factor, code, word):
    def stall(samples, _):
        samples[0, 0] *= 1e4

    rows = fleet(4, 1, "ordinal == 0", factor).query("m == 64")
    path = write("a.h5", rows, sample_count=2, spoil=stall)
    assert word in analyze("outliers", path, code=code).out


@pytest.mark.parametrize(
    ("is_slow", "expected"),
    [
        (lambda pair: False, []),
        (lambda pair: pair == ("n0:1", "n2:0"), [("slow_pair", "n0:1,n2:0")]),
        (lambda pair: "n1:2" in pair, [("common_member", "n1:2")]),
        (lambda pair: "n1:2" in pair and pair[0][:2] != pair[1][:2], [("common_member", "n1:2")]),
    ],
)
def test_among_all_pairs_a_slow_link_is_told_from_a_slow_member(as_json, is_slow, expected):
    pairs = list(combinations([f"n{host}:{n}" for host in range(3) for n in range(4)], 2))
    sent = case("send_recv", 0, 1 << 28, bytes=1 << 28, group="all_pairs")
    rows = Machine(noise=NOISE).measure([sent] * len(pairs))
    rows["true_s"] *= [(1 if a[:2] == b[:2] else 9) * (1 + is_slow((a, b))) for a, b in pairs]
    write("a.h5", rows.assign(members=list(map(",".join, pairs)), member_count=2))
    assert named(as_json("outliers", "a.h5", code=int(bool(expected)))) == expected
