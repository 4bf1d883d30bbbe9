"""Burn-ins with planted faults: each sick device is named, and nothing else is."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from deliveries import drafted
from fleets import ADVISORIES, FAULTS, QUIRKS, SETUP, contract, launch, uuid
from ksweep_analysis.results.counters import LINK_COUNTERS, STATES
from pages import charts
from synthetic import Machine, case


def named(document, table="findings"):
    return {(one["kind"], one["uuid"] or one["device"] or one["host"]) for one in document[table]}


def each(kind, devices):
    return {(kind, uuid(device)) for device in devices}


@pytest.fixture
def accept(as_json):
    """Holds files to the contract of a sound bid, with lines added or replaced."""

    def run(count, *words, code=0, edit=("", "")):
        assert edit[0] in contract(count)
        Path("contract.yaml").write_text(contract(count).replace(*edit))
        return as_json("accept", "contract.yaml", *words, code=code)

    return run


def test_each_fault_is_named_among_all_the_others_and_no_quirk_is(as_json, accept):
    own = launch(80, 20)
    places = iter(own.random.permutation(80))
    planted = {}
    for (kinds, plant), device in zip(FAULTS.values(), places, strict=False):
        plant(own, device)
        planted[uuid(device)] = kinds
    for plant, device in zip([*QUIRKS.values(), *ADVISORIES.values()], places, strict=False):
        plant(own, device)
    found = as_json("outliers", own.write("a.h5"), code=1)
    assert {device for _, device in named(found)} == set(planted) and not found["uncertain"]
    assert all(kind in planted[device] for kind, device in named(found))
    assert {one["uuid"] for one in accept(80, "a.h5", code=1)["findings"]} - {""} == set(planted)


def test_what_sound_devices_do_passes_even_a_strict_verdict(as_json, accept):
    own = launch(16, 40)
    for device, plant in enumerate(QUIRKS.values()):
        plant(own, device)
    assert as_json("outliers", own.write("a.h5"), "--strict")["warnings"] == []
    accept(16, "a.h5", "--strict")


def test_an_advisory_claim_warns_and_counts_only_if_strict(as_json, accept):
    own = launch()
    for device, plant in enumerate(ADVISORIES.values()):
        plant(own, device)
    warnings = as_json("outliers", own.write("a.h5"))["warnings"]
    assert len(warnings) == len(ADVISORIES) and accept(12, "a.h5")["warnings"] == warnings
    strict = as_json("outliers", "a.h5", "--strict", code=1)
    assert {device for _, device in named(strict)} == set(map(uuid, range(len(ADVISORIES))))


@pytest.mark.parametrize(
    ("fault", "size", "sick"),
    [
        ("a quarter slower", 16, 9),
        ("a quarter slower", 4, 3),
        ("8% slower", 16, 12),
        ("slow in one case", 8, 6),
        ("half speed at times", 4, 4),
        ("its own bits", 4, 2),
        ("crashes", 4, 4),
        ("no ECC", 4, 2),
    ],
)
def test_a_majority_is_no_proof(as_json, fault, size, sick):
    own = launch(size, 20)
    for device in range(sick):
        FAULTS[fault][1](own, device)
    found = named(as_json("outliers", own.write("a.h5"), code=1))
    assert {device for _, device in found} == set(map(uuid, range(sick)))


def test_a_case_that_no_device_had_memory_or_time_for_is_not_shown_until_it_runs(as_json):
    own = launch(4)
    lacking = own.rows.query("op != 'matmul'").assign(status="oom", reason="memory")
    lacking.loc[lacking["op"] == "fft", ["status", "reason", "timeout_s"]] = (
        "timeout",
        "time_limit",
        5,
    )
    short = replace(own, rows=pd.concat([own.rows.query("op == 'matmul'"), lacking]))
    found = as_json("outliers", short.write("a.h5"), code=3)
    assert named(found, "uncertain") == each("incomplete", range(4))
    assert "2 of 4 cases (oom, timeout)" in found["uncertain"][0]["what"]
    as_json("outliers", replace(own, attempts=lacking).write("a.h5"))


def test_what_a_model_cannot_run_or_does_not_count_is_not_covered(analyze):
    own = launch(4)
    own.rows.loc[own.rows["dtype"] == "bf16", ["status", "reason"]] = "unsupported", "no_type"
    own.sensors[["link_replays", "xid"]] = -1
    printed = analyze("outliers", own.write("a.h5"), "--only=op!=fft").out
    ending = " ".join(printed.split("\n\n")[-1].split())
    assert ending.startswith("Not covered: what these machines cannot run, 1 case: matmul bf16")
    assert "link_replays, xid of Acme G1" in ending and "outside --only op!=fft" in ending


@pytest.mark.parametrize("digests", [lambda rows: rows.index.astype(str), lambda rows: ""])
def test_a_kernel_whose_output_varies_by_itself_names_no_device(as_json, digests):
    own = launch(4)
    own.rows["digest"] = digests(own.rows)
    uncovered = as_json("outliers", own.write("a.h5"))["not_covered"]
    assert any("varies by itself, in 4 cases" in what for what in uncovered)


def test_like_nodes_vote_on_a_collective_and_the_outvoted_case_can_be_run_again(as_json, analyze):
    own = launch(16, 3)
    nodes = own.rows.query("ordinal == 0 and op == 'copy'")
    members = nodes["host"].map(lambda host: ",".join(f"{host}:{n}" for n in range(4)))
    own.links = nodes.assign(members=members, member_count=4, group="node", op="all_reduce")
    own.links = own.links.assign(problem_id="sum", case_id="sum" + nodes["repeat"].astype(str))
    as_json("outliers", own.write("a.h5"))
    own.links.loc[own.links.eval("host == 'n2' and repeat == 1"), "digest"] = "odd"
    found = as_json("outliers", own.write("a.h5"), code=1)
    assert named(found) == {("digest", "n2:0,n2:1,n2:2,n2:3")}
    (command,) = found["reproducers"]
    assert "repeats=2 --only=case_id=" in command and command.endswith("# on n2")
    assert f"    {command}\n" in analyze("outliers", "a.h5", code=1).out


def test_repeats_with_inputs_of_their_own_vote_apart(as_json):
    own = launch(4)
    own.rows["digest"] += own.rows["repeat"].astype(str)
    as_json("outliers", own.write("new.h5", method=3), launch(4, day=1).write("old.h5"))
    own.set(2, "repeat == 7", digest="odd")
    assert named(as_json("outliers", own.write("new.h5", method=3), code=1)) == each("digest", [2])


def test_errors_between_two_launches_count(as_json):
    first, second = launch(4), launch(4, day=1)
    second.read(1, 0, remapped_rows=1)
    second.read(2, 0, ecc_uncorrected=2)
    second.read(3, 0, ecc_corrected=60, pcie_replays=900)
    found = as_json("outliers", second.write("b.h5"), first.write("a.h5"), code=1)
    assert named(found) == each("errors", [1, 2])


def test_a_contracts_limit_on_a_counter_needs_readings_and_takes_the_place_of_the_rate(accept):
    own = launch(4)
    own.read(1, pcie_replays=3)
    own.write("a.h5")
    (found,) = accept(4, "a.h5", code=1, edit=("remapped_rows: 0", "pcie_replays: 2"))["findings"]
    assert found["measured"] == "pcie_replays rose by 3"
    accept(4, "a.h5", edit=("remapped_rows: 0", "pcie_replays: 3"))
    replace(own, sensors=own.sensors[:0]).write("a.h5")
    assert named(accept(4, "a.h5", code=3)) == each("errors", range(4))


@pytest.mark.parametrize(
    ("state", "codes"),
    [
        ({"links_down": 12, "links_up": 0}, (0, 1)),  # without a bridge, unlike the bid
        ({"links_down": -1, "links_up": -1}, (0, 3)),
        ({"links_down": 1, "links_up": 17}, (3, 1)),  # as with a dead switch
        ({"pcie_generation": 4}, (1, 1)),
        ({"pcie_lanes": 8}, (1, 1)),
    ],
)
def test_a_state_that_all_devices_share(as_json, accept, state, codes):
    own = launch(4)
    own.sensors[list(state)] = list(state.values())
    as_json("outliers", own.write("a.h5"), code=codes[0])
    accept(4, "a.h5", code=codes[1])


def test_a_contract_holds_the_bus_under_load_and_may_allow_unused_links(accept):
    own = launch(4)
    own.sensors[["links_down", "links_up"]] = 6, 12
    own.read(2, 0, pcie_generation=3)
    found = accept(4, own.write("a.h5"), code=1, edit=("links_down: 0", "links_down: 6"))
    assert named(found) == each("link", [2]) | each("bus", [2])


def test_unused_links_pass_once_stated_and_one_more_does_not(analyze, as_json):
    own = launch(8, 3)
    own.sensors[["links_down", "links_up"]] = 6, 12
    found = as_json("outliers", own.write("a.h5"), code=3)
    assert "--links-down 6" in found["uncertain"][0]["what"]
    as_json("outliers", own.of_hosts("n0").write("one.h5"), "--links-down=6", "--strict")
    drafted(analyze, "one.h5", 8)
    own.read(5, links_down=7, links_up=11)
    for words in ["outliers"], ["accept", "contract.yaml"]:
        assert named(as_json(*words, own.write("a.h5"), code=1)) == each("link_down", [5])


def test_a_file_with_only_the_sum_of_link_errors_is_held_to_their_rate(as_json):
    own = launch(4)
    own.sensors = own.sensors.drop(columns=[*LINK_COUNTERS, *STATES])
    own.read(1, nvlink_errors=lambda n: 2000 * n)
    assert named(as_json("outliers", own.write("a.h5"), code=1)) == each("errors", [1])


def replaced(own, device):
    """With a new card in that one's place."""
    for table in own.rows, own.sensors, *[own.links] * (own.links is not None):
        table["uuid"] = table["uuid"].replace(uuid(device), "new")
    return own


def test_a_replacement_needs_the_burn_in_and_the_links_that_its_fleet_had(accept):
    first = launch(8, 20, links=True)
    FAULTS["crashes"][1](first, 1)
    words = first.write("a.h5"), "b.h5", f"--without={uuid(1)}"
    replaced(launch(4, 1, day=1), 1).write("b.h5")
    found = named(accept(8, *words, code=3))
    assert ("few_passes", "new") in found and ("incomplete", "n0:1,n1:3") in found
    replaced(launch(8, 19, day=1, links=True), 1).write("b.h5")
    assert accept(8, *words)["left_out"] == [f"Left out as replaced: {uuid(1)}."]


def test_a_burn_in_that_was_stopped_or_killed_is_not_shown(as_json, analyze):
    own, command = launch(4), "ksweep run burn_in --duration "
    as_json("outliers", own.write("a.h5", command=command + "12min"))
    found = as_json("outliers", own.write("a.h5", command=command + "8h"), code=3)
    assert found["uncertain"][0]["what"] == "had 12 min of a burn-in of 8 h"
    found = as_json("outliers", own.write("a.h5", finished=float("nan")), code=3)
    assert [one["kind"] for one in found["uncertain"]] == ["unfinished"]
    assert "a was stopped before its end" in analyze("contract", "a.h5", "--count=4").err


@pytest.mark.parametrize(("fault", "name"), [("half speed", uuid(1)), ("no ECC", "n0")])
def test_after_a_repair_only_what_followed_the_last_failure_counts(accept, fault, name):
    launches = [launch(8, day=day).of_hosts(*["n0", "n1"][: 2 - bool(day)]) for day in range(3)]
    for own in launches[:2]:
        FAULTS[fault][1](own, 1)
        own.read(1, ecc_uncorrected=int(name == "n0"))
    files, flag = [own.write(f"{n}.h5") for n, own in enumerate(launches)], f"--repaired={name}"
    accept(8, *files[:2], flag, code=1)
    (said,) = accept(8, *files[::-1], flag, "-o", "record.html")["left_out"]
    assert "first 2 launches" in said and said in Path("record.html").read_text()


def test_a_repair_excuses_no_other_device_and_no_shorter_burn_in(accept, refusal):
    first = launch(8)
    FAULTS["crashes"][1](first, 1)
    files = first.write("a.h5"), launch(4, 3, day=1).write("b.h5")
    assert named(accept(8, *files, f"--repaired={uuid(1)}", code=3)) == each("few_passes", [1])
    assert ("failed", uuid(1)) in named(accept(8, *files, "--repaired=n1", code=1))
    assert "UUID or host n9" in refusal("accept", "contract.yaml", *files, "--repaired=n9")


@pytest.mark.parametrize("hosts", [3, 4])
def test_the_slow_links_between_two_hosts_fail_both_commands(as_json, accept, hosts):
    own = launch(4 * hosts, 1, links=True)
    own.slow_links(lambda a, b: (a[:2], b[:2]) == ("n0", "n1"))
    slow = {("slow_pair", f"n0:{a},n1:{b}") for a in range(4) for b in range(4)}
    assert named(as_json("outliers", own.write("a.h5"), code=1)) == slow
    assert named(accept(4 * hosts, "a.h5", code=1)) == slow


def test_most_links_may_be_slow_by_design_but_not_by_chance(as_json):
    bridged, sick = launch(8, 1, links=True), launch(16, 1, links=True)
    bridged.slow_links(lambda a, b: a[:2] == b[:2] and int(a[-1]) // 2 != int(b[-1]) // 2)
    found = as_json("outliers", bridged.write("a.h5"))
    assert any("slower tier of cuda pairs within a host" in what for what in found["not_covered"])
    sick.slow_links(lambda a, b: a[:2] != b[:2] and sick.random.random() < 0.7)
    as_json("outliers", sick.write("a.h5"), code=1)


def test_a_delivery_of_links_alone_counts_every_device(analyze):
    own = launch(4, 1, links=True)
    last = own.rows.query("ordinal == 3")[:1].assign(status="oom", problem_id="other")
    replace(own, rows=own.links, links=None, attempts=last).write("a.h5")
    analyze("contract", "a.h5", "--count=4")
    assert "each of 4 devices" in analyze("accept", "contract.yaml", "a.h5").out


def test_a_short_check_of_some_hosts_names_those_to_drain(accept, analyze):
    own = launch(12, 1)
    own.rows = own.rows.query("op == 'matmul'")
    found = accept(256, own.write("a.h5"), "--partial")
    assert found["partial"] and "2 limits on Acme G1" in found["not_covered"]
    words = "accept", "contract.yaml", "a.h5", "--partial", "--format=hosts"
    assert analyze(*words).out == ""
    own.slow(1, 1.3)
    own.read(10, 0, ecc_uncorrected=1)
    own.write("a.h5")
    done = analyze(*words, code=1)
    assert done.out == "n0,n2\n" and "n2: Error counters (cuda:2)\n" in done.err


def test_the_member_that_stalls_a_collective_is_drained_and_not_its_group(accept, analyze):
    own = launch(8, 1, links=True)
    own.set(6, uuid="GPU-6")
    own.sensors["uuid"] = own.sensors["uuid"].replace(uuid(6), "GPU-6")
    world = own.links[:1].assign(members="n0:0-3,n1:0-3", member_count=8, group="world")
    failure = {"status": "timeout", "reason": "time_limit", "at_fault": "GPU-6"}
    untried = world.assign(problem_id="next", status="error", reason="device_retired")
    replace(own, links=pd.concat([world.assign(**failure), untried])).write("a.h5")
    assert ("failed", "GPU-6") in named(accept(8, "a.h5", code=1))
    assert analyze("accept", "contract.yaml", "a.h5", "--format=hosts", code=1).out == "n1\n"


def test_the_burn_in_of_a_single_device_is_checked_too(analyze):
    own = launch(1, 40)
    assert "PASS" in analyze("outliers", own.write("a.h5")).out
    own.slow(0, 2, "repeat % 5 < 2")
    assert "slow in 64 of 160 rows" in analyze("outliers", own.write("a.h5"), code=1).out


def test_the_report_draws_every_device_over_time_and_every_link(analyze, open_report):
    own = launch(16, 24)
    FAULTS["sag"][1](own, 9)
    own.read(9, 0.6, temperature_c=91)
    sent = case("send_recv", 0, 10**9, bytes=10**9, group="all_pairs")
    links = Machine().measure([sent] * 3).assign(members=["n2:0-1", "n10:0,n2:0", "n10:0,n2:1"])
    links = links.assign(member_count=2, true_s=[0.01, 0.1, 0.5], **SETUP)
    analyze("report", replace(own, links=links).write("a.h5"))
    found = charts("report.html")
    assert {c["title"]: [s["name"] for s in c["series"]] for c in found["timelines"]} == {
        "Rate": ["n2 cuda:1"],
        "Power": [],
        "Temperature": ["n2 cuda:1"],
    }
    assert [len(chart["crowd"]["lines"]) for chart in found["timelines"]] == [15, 16, 15]
    (matrix,) = found["links"]
    assert matrix["x"]["labels"] == ["n2:0", "n2:1", "n10:0"]
    assert matrix["cells"] == [[None, 100, 10], [100, None, 2], [10, 2, None]]
    page = open_report("report.html")
    assert page.locator("#timelines .js-line").count() == 3 * 16
    assert (page.locator("#links .hm image").count(), page.complaints) == (1, [])
