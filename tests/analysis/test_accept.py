"""From a bid to a contract, and from that to a verdict on what was delivered."""

import hashlib
import re
import shlex
import shutil
from itertools import combinations
from pathlib import Path

import pandas as pd
import pytest

import harness
import trials
from pages import lines
from synthetic import (
    Machine,
    Noise,
    case,
    copy,
    doctor,
    fft,
    in_turn,
    matmul,
    readings,
    wait,
    write,
)

CASES = [matmul(8192, "bf16", name="big"), matmul(4096), fft(1024, 4096), copy(1 << 30), wait(0)]
SETUP = {"memory_bytes": 80 << 30, "power_limit_w": 700, "link": "PCIe 5.0 x16", "ecc": "on"}
SETUP |= {
    "timer": "device",
    "cache": "cold",
    "load": "sustained",
    "max_time_s": 2,
    "backend": "gpu",
}
HOSTILE = "</td><script>alert(1)</script> #: '"


def fleet(devices=16, slow="False", factor=1.0, seed=1, repeats=3, cases=CASES):
    machine = Machine(devices=devices, noise=Noise(sample=0.005, row=0.003))
    rows = in_turn(machine.measure(cases, repeats, seed)).assign(**SETUP)
    rows["number"] = pd.factorize(rows["uuid"])[0]
    rows["true_s"] *= 1 + (factor - 1) * rows.eval(slow)
    return rows


def changed(rows, query, **columns):
    return rows.assign(
        **{
            n: rows.get(n, pd.Series(index=rows.index, dtype=object)).mask(rows.eval(query), v)
            for n, v in columns.items()
        }
    )


@pytest.fixture
def contract(analyze):
    analyze("contract", write("bid.h5", fleet(2, seed=0)), "--count=16")

    def edit(old, new):
        text, made = re.subn(old, new, Path("contract.yaml").read_text(), count=1)
        assert made
        Path("contract.yaml").write_text(text)

    return edit


@pytest.fixture
def accept(contract, as_json):
    def run(code, *parts, flags=(), **more):
        document = as_json(
            "accept", "contract.yaml", write("d.h5", *parts, **more), *flags, code=code
        )
        return pd.DataFrame(document["findings"])

    return run


def test_a_contract_reads_like_a_data_sheet(contract):
    text = Path("contract.yaml").read_text()
    for line in "count: 16", "memory: 79.2 GiB", "power_limit: 700 W", "link: PCIe 5.0 x16":
        assert f"\n  {line}\n" in text
    assert re.search(
        r"m=8192 n=8192 k=8192: 47\.\d+ TFLOP/s on 1\.1 TFLOP  # big; bid (49|50)", text
    )
    assert re.search(r"direction=d2d: 1\.[89]\d* TB/s", text)
    assert re.search(r"wait us=0: 5\.2\d* µs", text)


def test_a_noisy_case_gets_a_wider_margin_in_plain_sight_but_not_any_width(analyze):
    rows = fleet(1, "op == 'fft' and repeat == 0", 1.05)
    rows.loc[(rows["op"] == "copy") & (rows["repeat"] == 0), "true_s"] *= 9
    done = analyze("contract", write("bid.h5", rows), "--count=1", "--only=op=fft,copy,wait")
    widths = re.findall(r"WIDENED to ([\d.]+)%", Path("contract.yaml").read_text())
    assert ("3 limits" in done.out, done.err.count("widened")) == (True, 2)
    assert [float(width) for width in widths] == [pytest.approx(11, abs=2), 25]


def test_a_sound_delivery_passes_on_any_backend_and_with_spares_or_a_better_link(accept):
    assert accept(0, fleet(20).assign(backend="torch", impl="torch", link="PCIe 6.0 x16")).empty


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
    found = accept(1, fleet(slow=slow, factor=factor, repeats=repeats)).query("verdict == 'fail'")
    assert set(found["uuid"]) == {f"Acme G1-{number}" for number in named}
    assert (found[["host", "case", "required", "measured"]] != "").all(axis=None)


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


def test_error_counters_may_rise_only_as_far_as_the_contract_says(contract, accept):
    rows = fleet()
    sensors = changed(
        readings(rows, 40), "uuid == 'Acme G1-7' and time > 1.8e9 + 20", pcie_replays=3
    )
    assert list(accept(1, rows, sensors=sensors)["measured"]) == ["pcie_replays rose by 3"]
    contract("pcie_replays: 0", "pcie_replays: 3")
    accept(0, rows, sensors=sensors)


def test_devices_whose_error_counters_were_never_read_are_counted(contract, analyze):
    def said(sensors):
        done = analyze("accept", "contract.yaml", write("d.h5", rows, sensors=sensors))
        return re.findall(r"error counters were not checked on (\d+)", done.out + done.err)

    rows = fleet()
    sound = readings(rows, 10)
    mute = changed(sound, "uuid == 'Acme G1-7'", ecc_corrected=-1, pcie_replays=-1)
    assert (said(sound), said(mute), said(None)) == ([], ["1"], ["16"])


def test_a_replaced_device_can_be_left_out_but_the_count_still_holds(accept):
    rows = fleet(17, "number == 4", 1.2)
    accept(0, rows, flags=["--without=Acme G1-4"])
    assert list(accept(1, rows.query("number < 16"), flags=["--without=Acme G1-4"])["kind"]) == [
        "count"
    ]


def test_every_node_is_held_to_the_bids_collective(analyze, as_json):
    def nodes(hosts, group, slow="False"):
        reduction = case("all_reduce", 0, 1 << 28, bytes=1 << 28, **group)
        rows = fleet(4 * hosts, slow, 1.2, cases=[reduction]).query("ordinal == 0")
        return rows.assign(members=rows["host"] + ":0-3", member_count=4)

    bid = write("bid.h5", fleet(4), nodes(1, {}).assign(group="world"))
    analyze("contract", bid, "--count=16")
    assert "all_reduce bytes=268435456 group=node members=4:" in Path("contract.yaml").read_text()
    groups = nodes(4, {"group": "node"}, "host == 'n2'").query("host != 'n3'")
    found = as_json("accept", "contract.yaml", write("d.h5", fleet(), groups), code=1)["findings"]
    assert [(f["kind"], f["host"]) for f in found] == [("slow", "n2")] + [("unmeasured", "n3")] * 4


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("power_limit: 700 W", "Power limit: 0.7kW"),
        ("memory: .*", "memory: 80 GB"),
        ("link: .*", "link: pcie gen5 x16"),
        ("ecc: on", "ECC: yes"),
        ("model: .*", "model: 'ACME  g1'"),
        (
            "matmul bf16 m=8192 n=8192 k=8192: .*",
            "MatMul BFloat16 k=8Ki, n = 8192, m=8192: 47,5 tflops",
        ),
        ("wait us=0: .*", "wait us=0 cache=COLD: 0.0053 ms"),
        ("^", "\ufeffnotes: Order 17, as agreed by phone\r\n"),
    ],
)
def test_a_contract_is_read_as_people_write_it(contract, accept, old, new):
    contract(old, new)
    accept(0, fleet())


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("limits:", "limit:", 'did you mean "limits"'),
        (
            "memory:",
            "memroy:",
            'contract.yaml:13: devices has no key "memroy"; did you mean "memory"',
        ),
        ("  count: 16\n", "", "devices needs count"),
        ("count: 16", "count: 1.024", "not a whole number"),
        ("memory: .*", "memory: 80", "with a unit"),
        ("memory: .*", "memory:", "one value is needed"),
        ("link: .*", "link: PCIe 5", "such as PCIe 5.0 x16"),
        ("cache: cold", "cach: cold", 'did you mean "cache"'),
        ("cache: cold", "cache: colt", 'did you mean "cold"'),
        ("matmul bf16", "matmull bf16", 'did you mean "matmul"'),
        ("matmul bf16", "matmul bf61", 'no type "bf61"'),
        ("batch=4096", "bacth=4096", 'fft has no parameter "bacth"; did you mean "batch"'),
        ("batch=4096", "batch=4o96", "not a number"),
        ("batch=4096", "batch 4096", "must be KEY=VALUE"),
        ("(  wait.*\n)", r"\1\1", "is given twice"),
        ("wait us=0: .*", "wait us=0: 5 GB/s", "wait has no rate in B/s"),
        ("d2d: .*", "d2d: 1,900 GB/s", "read in two ways"),
        ("d2d: .*", "d2d: 1900 Gb/s", "counts bits"),
        ("d2d: .*", "d2d: 0 GB/s", "above 0"),
        ("(?s)limits:.*", "limits:", "one line in limits"),
        ("  count", "\tcount", "not YAML"),
    ],
)
def test_a_slip_in_a_contract_is_refused_by_name(contract, refusal, old, new, words):
    contract(old, new)
    assert words in refusal("accept", "contract.yaml", "bid.h5")


def test_a_dead_device_is_named_once_and_not_again_in_each_of_its_pairs(analyze, as_json):
    pairs = list(map(",".join, combinations([f"n0:{number}" for number in range(4)], 2)))
    sent = case("send_recv", 0, 1 << 28, bytes=1 << 28, group="all_pairs")
    links = fleet(1, repeats=1, cases=[sent] * 6).assign(members=pairs, member_count=2)
    analyze("contract", write("bid.h5", fleet(4), links), "--count=4")
    untried = {"status": "error", "message": "not measured: retired"}
    rows = changed(
        changed(fleet(4), "number == 3", **untried),
        "number == 3 and m > 0",
        status="crashed",
        message="",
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
    analyze("contract", write("d.h5", rows), "--count=16")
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
    assert "Signature" in page.inner_text("#signatures")


def test_a_contract_with_an_apostrophe_in_a_variable_is_read_back(analyze):
    rows = fleet(2).assign(env=shlex.quote("NOTE=it's"))
    analyze("contract", write("d.h5", rows), "--count=2")
    assert "PASS" in analyze("accept", "contract.yaml", "d.h5").out


@pytest.mark.parametrize(
    ("end", "said"), [(" x='", "quotation mark is not closed"), ("\\", "backslash")]
)
def test_a_slip_in_quoting_is_blamed_on_the_contract(contract, refusal, end, said):
    contract("k=4096", lambda match: match[0] + end)
    assert said in refusal("accept", "contract.yaml", "bid.h5")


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


def test_sound_fleets_of_256_pass_and_one_device_8_percent_slow_fails():
    for seed, setting in enumerate(trials.DELIVERIES.values()):
        assert trials.accept_verdicts(setting, seed) == ("pass", {seed})


@pytest.mark.full
def test_both_are_so_99_times_in_100():
    outcomes = [trials.accept_verdicts(trials.DELIVERIES["0.5% noise"], s) for s in range(200)]
    assert sum(verdict == "pass" for verdict, _ in outcomes) >= 198
    assert sum(named == {seed} for seed, (_, named) in enumerate(outcomes)) >= 198


def test_the_acceptance_sweep_has_the_cases_of_procurement_and_keeps_its_own():
    acceptance, procurement = (
        {(case["case_id"], case["max_time_s"]) for case in harness.as_json("plan", name)}
        for name in ("acceptance", "procurement")
    )
    assert procurement < acceptance
    assert ("515c7ba24f94b0ec", 20) in acceptance
