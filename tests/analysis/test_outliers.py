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


def pairs(members, is_slow):
    """Every pair of `members`. Those between hosts take three times as long."""
    parts = []
    for seed, pair in enumerate(combinations(members, 2)):
        hosts = {member.split(":")[0] for member in pair}
        cases = [case("all_reduce", 0, 1 << p, bytes=1 << p, group="pairs") for p in (24, 28)]
        rows = Machine(noise=Noise(row=0.005)).measure(cases, seed=seed)
        rows["true_s"] *= (3 if len(hosts) > 1 else 1) * (1.3 if is_slow(pair) else 1)
        parts.append(rows.assign(members=",".join(pair), member_count=2))
    return write("pairs.h5", *parts)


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


def test_a_whole_slow_host_does_not_hide_itself(as_json):
    path = write("a.h5", fleet(slow="host == 'n1'", factor=1.1))
    assert [f["host"] for f in as_json("outliers", path, code=1)["findings"]] == ["n1"] * 4


@pytest.mark.parametrize(
    ("slow", "factor"), [("ordinal == 0 and repeat == 0 and m == 64", 1.5), ("host == 'n1'", 0.8)]
)
def test_one_disturbed_repeat_or_a_fast_device_is_no_finding(analyze, slow, factor):
    analyze("outliers", write("a.h5", fleet(slow=slow, factor=factor)))


def test_each_model_is_held_to_its_own_fleet(as_json):
    old = fleet(4, model="Old", flops=1e12).assign(host="old")
    assert len(as_json("outliers", write("a.h5", fleet(), old))["checked"]) == 2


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


@pytest.mark.parametrize(("hosts", "per_host"), [(4, 1), (1, 4), (3, 1), (3, 4)])
def test_the_member_that_slow_pairs_share_is_named(as_json, hosts, per_host):
    members = [f"n{host}:{ordinal}" for host in range(hosts) for ordinal in range(per_host)]
    path = pairs(members, lambda pair: members[1] in pair)
    findings = as_json("outliers", path, code=1)["findings"]
    assert {(f["kind"], f["device"]) for f in findings} == {("common_member", members[1])}


def test_a_host_whose_every_link_is_slow_is_named_whole(as_json):
    members = [f"n{host}:{ordinal}" for host in range(4) for ordinal in range(2)]
    path = pairs(members, lambda pair: sum(member.startswith("n2") for member in pair) == 1)
    (found,) = as_json("outliers", path, code=1)["findings"]
    assert (found["kind"], found["host"], found["device"]) == ("common_member", "n2", "")


def test_one_slow_pair_blames_neither_member(as_json, analyze):
    members = [f"n{host}:0" for host in range(6)]
    analyze("outliers", pairs(members, lambda pair: False))
    path = pairs(members, lambda pair: pair == ("n1:0", "n4:0"))
    (found,) = as_json("outliers", path, code=1)["findings"]
    assert (found["kind"], found["device"]) == ("slow_pair", "n1:0,n4:0")
