"""Contracts are drafted from a bid, and read back as people edit them."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from deliveries import changed, drafted, fleet
from harness import ROOT
from ksweep_analysis.claims.contract.reader import read_contract
from ksweep_analysis.claims.contract.units import parse_quantity
from ksweep_analysis.results.errors import InputError
from synthetic import Machine, copy, fft, in_turn, matmul, readings, wait, write

pytest_plugins = ["deliveries"]


def test_a_contract_reads_like_a_data_sheet(contract):
    text = Path("contract.yaml").read_text()
    for line in "count: 16", "memory: 79.2 GiB", "power_limit: 700 W", "link: PCIe 5.0 x16":
        assert f"\n  {line}\n" in text
    assert re.search(
        r"m=8192 n=8192 k=8192: 47\.\d+ TFLOP/s on 1\.1 TFLOP \(bid (49|50).*# big", text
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


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("power_limit: 700 W", "Power limit: 0.7kW"),
        ("memory: .*", "memory: 80 GB"),
        ("link: .*", "link: pcie gen5 x16"),
        ("ecc: on", "ECC: yes"),
        ("  ecc: on", "\xa0\xa0ecc:\xa0on"),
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
            'contract.yaml:14: devices has no key "memroy"; did you mean "memory"',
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
        ("  count", "\tcount", "indent with spaces"),
    ],
)
def test_a_slip_in_a_contract_is_refused_by_name(contract, refusal, old, new, words):
    contract(old, new)
    assert words in refusal("accept", "contract.yaml", "bid.h5")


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


@pytest.mark.parametrize(
    "notes",
    ["notes:", "notes: |", "notes: >\n  Agreed by phone.", "Notes:\n  order: 17", "plugins:"],
)
def test_a_section_of_free_text_swallows_no_term_wherever_it_is_put(contract, notes):
    contract("network: none\n", "network:\n  send_recv bytes=8: 5 us\n  broadcast: 9 Gb/s")
    lines = Path("contract.yaml").read_text().splitlines()
    terms = [n for n in range(lines.index("devices:"), len(lines)) if lines[n].startswith("  ")]
    assert len(terms) > 15
    for number in terms:
        Path("edited.yaml").write_text("\n".join([*lines[:number], notes, *lines[number:]]))
        with pytest.raises(InputError, match=r"edited\.yaml:\d+: "):
            read_contract(Path("edited.yaml"))


def test_notes_may_hold_any_prose(contract, accept):
    contract(r"\Z", "notes: |\n  Link: see the annex.\n  Price: 31,000 each\n  Delivery: 8 weeks\n")
    accept(0, fleet())


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1.425 TB/s", 1.425e12),
        ("1 400 GB/s", 1.4e12),
        ("1'400.5 GB/s", 1.4005e12),
        ("1,400.5GB/s", 1.4005e12),
        ("1.400,5 GB/s", 1.4005e12),
        ("0.400 TB/s", 4e11),
        ("1.4e3 GB / s", 1.4e12),
        ("400 Gb/s", 5e10),
        ("400 Gbit/s", 5e10),
        ("0,4 Tbps", 5e10),
    ],
)
def test_a_number_that_can_be_read_in_one_way_is_read_so(text, value):
    assert parse_quantity(text, ["B/s"], "", bits=True).value == pytest.approx(value)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("k=8192: .*", "k=8192: 1.400 TFLOP/s", "write 1400 or 1.4"),
        ("700 W", "1.000 W", "read in two ways"),
        ("d2d: .*", "d2d: 1.875 GB/s", "times over"),
        ("k=8192: .*", "k=8192: 47 GFLOP/s", "times over"),
        (r"k=8192: \S+ T", "k=8192: 47 G", "the bid's"),
        ("k=8192: 47.", "k=8192: 47", "the bid's"),
        ("wait us=0: .*", "wait us=0: 5.3 ms", "times over"),
        ("memory: .*", "memory: 80 MiB", "times over"),
        ("k=8192: .*", "k=8192: 47 TFLOP/s (as agreed)", "after a #"),
        ("device: 96%", "device: 4%", "share of the bid's speed"),
        ("network: none\n", "network: 400", "with a unit"),
        ("network: none\n", "network: 400 gb/s", "read in two ways"),
        ("# burn_in: 8 h", "burn_in: 8", "with a unit"),
    ],
)
def test_a_slip_in_a_figure_is_refused_with_its_line(contract, refusal, old, new, words):
    contract(old, new)
    said = refusal("accept", "contract.yaml", "bid.h5")
    assert words in said and re.search(r"contract\.yaml:\d+: ", said)


def test_a_limit_that_is_beaten_tenfold_gets_a_warning(contract, analyze):
    contract("k=8192: .*", "k=8192: 4.7 TFLOP/s")
    assert "look for a slip" in analyze("accept", "contract.yaml", write("d.h5", fleet())).err


def test_a_contract_that_a_release_wrote_is_read_whole():
    path = ROOT / "tests/fixtures/contract1.yaml"
    contract = read_contract(path)
    (part,) = contract.parts
    lines = path.read_text().partition("\nlimits:\n")[2].splitlines()
    stated = [re.match(r"  (.*): (.*?)(?: on (.*))?  #", line).groups() for line in lines]
    read = [(c.text, c.limit.text(), c.work and c.work.text()) for c in part.clauses]
    assert read == stated and any(re.match(r"\d\.\d{3} ", limit) for _, limit, _ in read)
    assert (part.count, list(part.setup)) == (4, ["memory", "power_limit", "link", "ecc"])
    assert (len(contract.max_errors), len(contract.settings), contract.plugins) == (5, 4, ["12ab"])
    assert (part.means, contract.network) == ([], None)


def test_a_released_contract_holds_a_delivery_to_its_limits(accept):
    shutil.copy(ROOT / "tests/fixtures/contract1.yaml", "contract.yaml")
    rows = fleet(4, "number == 1 and op == 'copy'", 1.1)
    found = accept(1, rows, sensors=readings(rows, 10)).query("verdict == 'fail'")
    assert list(zip(found["kind"], found["uuid"], strict=True)) == [("slow", "Acme G1-1")]


def with_cpus(gpus, slow="repeat < 0"):
    machine = Machine("Xeon (16 cores)", "cpu", 1e12, 2e11, devices=gpus // 2, per_host=2)
    cpus = in_turn(machine.measure([matmul(2048), fft(64, 64), copy(1 << 30), wait(0)], 3))
    cpus = cpus.assign(timer="device", cache="cold", load="sustained", max_time_s=2)
    return fleet(gpus), changed(cpus, slow, true_s=cpus["true_s"] * 1.2)


def test_one_contract_holds_gpus_and_cpus_but_no_empty_wait_on_a_cpu(analyze, accept):
    done = drafted(analyze, write("bid.h5", *with_cpus(4)), 16)
    assert "5 limits for each of 16 devices, and 3 limits for each of 8 CPUs" in done.out
    accept(0, *with_cpus(16, "op == 'wait'"))
    found = accept(1, *with_cpus(16, "op == 'fft' and host == 'n2' and ordinal == 1"))
    assert set(found["uuid"]) - {""} == {"Xeon (16 cores)-5"}
    assert list(accept(1, fleet())["kind"]) == ["count"]


def test_a_case_with_a_long_text_is_read_back(analyze):
    rows = fleet(2).assign(env="NOTE=" + "x" * 2000)
    analyze("contract", write("d.h5", rows), "--count=2")
    analyze("accept", "contract.yaml", "d.h5")
