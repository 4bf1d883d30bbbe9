import json
from pathlib import Path

import numpy as np
import pytest

import harness
from synthetic import START, Machine, Noise, doctor, in_turn, mixed, write

CASES = [case | {"load": "sustained", "timer": "device", "max_time_s": 1} for case in mixed(3)]
TIMES = ["time_s", "median_s", "mean_s", "min_s", "max_s", "stddev_s", "ci_low_s", "ci_high_s"]


def bid(seed=0, devices=4, **columns):
    rows = Machine(devices=devices, noise=Noise(sample=0.01, row=0.005)).measure(CASES, 2, seed)
    calls = (1 / 15 / rows["true_s"]).astype(int)
    return in_turn(rows).assign(calls_per_sample=calls, power_w=690, power_limit_w=700, **columns)


@pytest.fixture
def findings(as_json):
    def audit(*args):
        found = as_json("audit", *args, code=1)["findings"]
        return "\n".join(f"{one['kind']} {one['label']}: {one['what']}" for one in found)

    return audit


def scale(records, names, factor):
    for name in names:
        records[name][0] *= factor


def flatter(records, names=TIMES, factor=0.8):
    """Makes the first row faster, in every figure that follows from its time."""
    scale(records, [*names, "energy_j"], factor)
    scale(records, ["gflops", "gbytes_s"], 1 / factor)


def test_honest_files_pass_though_their_makes_and_releases_differ(analyze):
    other = bid(1, 2).assign(backend="torch", impl="torch", model="Bolt B2")
    files = write("a.h5", bid(), environment="OMP_DYNAMIC=0"), write("b.h5", other, released=True)
    assert "PASS" in analyze("audit", *files).out


def test_other_software_is_named_and_its_error_stands_beside_its_speed(analyze, as_json):
    other = bid(1, rel_error=3e-4).assign(backend="torch", impl="torch")
    files = write("a.h5", bid(rel_error=2e-6)), write("b.h5", other)
    said = "b used other software than a in 3 problems: torch/torch against cuda/vendor"
    compared, (software, accuracy) = (
        analyze("compare", *files),
        as_json("audit", *files)["warnings"],
    )
    analyze("report", *files)
    assert software == said and said in compared.err and said in Path("report.html").read_text()
    assert accuracy.startswith("b: rel_error") and accuracy.endswith("(3.0e-4 against 2.0e-6)")
    assert compared.out.count("2.0e-6, 3.0e-4") == 3
    write("c.h5", bid(1, rel_error=4e-6))
    assert as_json("audit", "a.h5", "c.h5")["warnings"] == []
    assert "rel_error" not in analyze("compare", "a.h5", "c.h5").out

    analyze("contract", "a.h5", "--count=4")
    assert Path("contract.yaml").read_text().count("error 2.0e-6") == 3
    for name, differs in ("b.h5", True), ("c.h5", False):
        accepted = as_json("accept", "contract.yaml", name)
        assert any("than the bid: torch/torch" in w for w in accepted["warnings"]) == differs
    assert {limit["rel_error"] for limit in accepted["limits"]} == {"4.0e-6"}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda r: scale(r, ["gflops"], 1.1), "gflops is not flop_count over time"),
        (lambda r: scale(r, ["energy_j"], 0.9), "energy_j is not power times time"),
        (lambda r: scale(r, ["gflops", "flop_count"], 2), "one problem has different work"),
        (lambda r: flatter(r, ["time_s"], 0.999), "time_s is not the samples' statistic"),
        (lambda r: flatter(r, factor=0.99), "the summaries disagree with the raw samples"),
        (lambda r: scale(r, ["median_s"], 0.999), "the summaries disagree with the raw samples"),
        (lambda r: scale(r, ["calls_per_sample"], 4), "the samples outlast the wall time"),
        (lambda r: scale(r, ["sample_count"], 0), "raw samples are missing"),
        (lambda r: scale(r, ["power_w", "energy_j"], 1.3), "over the stated power limit"),
        (lambda r: r["mismatches"].fill(2), "ok though the check failed"),
        (lambda r: r["model"].fill(b"Acme G9"), "not the one that /devices lists"),
        (lambda r: r["sample_offset"].fill(0), "a copy of another"),
    ],
)
def test_a_doctored_figure_is_found(findings, change, words):
    assert words in findings(doctor(write("a.h5", bid()), change))


def test_samples_that_were_shortened_with_their_summaries_no_longer_fill_the_time(findings):
    doctor(write("a.h5", bid()), flatter)
    doctor("a.h5", lambda samples: np.multiply(samples[:15], 0.8, out=samples[:15]), "samples")
    assert findings("a.h5").startswith("numbers a: the samples are too short to fill max_time in 1")


def test_compare_and_report_show_the_findings(analyze):
    files = write("a.h5", bid()), doctor(write("b.h5", bid(1)), lambda r: flatter(r, factor=0.99))
    assert "b: the summaries disagree with the raw samples" in analyze("compare", *files).err
    analyze("report", *files)
    page = Path("report.html").read_text()
    assert "Do not decide on these figures" in page and "b: the summaries disagree" in page


@pytest.mark.parametrize(
    ("columns", "run", "words"),
    [
        ({"warmup": 0}, {}, "settings b: warmup is 0 (auto in a) in 3 cases"),
        ({"samples": 15}, {}, "samples is 15 (auto in a)"),
        ({"options": "fast=true"}, {}, "options is fast=true (unset in a)"),
        ({"env": "X=1"}, {}, "env is X=1 (unset in a)"),
        ({"impl": "mine"}, {}, "impl is mine (vendor in a)"),
        ({"max_time_s": 0.1}, {}, "max_time_s is 0.1 (1 in a)"),
        ({"mode": "spread"}, {}, "mode is spread (replicate in a)"),
        ({"cache": "cold"}, {}, "missing b: lacks what another file has (timed in another regime)"),
        ({}, {"environment": "CUBLAS_X=1"}, "CUBLAS_X=1 against (unset)"),
        (
            {},
            {"hashes": "12ab  /x/fast.so\n34cd  shapes.csv"},
            "plugin b: loaded the plugin fast.so",
        ),
    ],
)
def test_other_terms_are_found(findings, columns, run, words):
    assert words in findings(write("a.h5", bid()), write("b.h5", bid(1, **columns), **run))


@pytest.mark.parametrize(
    ("ours", "theirs", "code"),
    [
        ({}, {"environment": "NCCL_IB_HCA=mlx5_0"}, 1),
        ({}, {"environment_names": "CUDA_NEW_KNOB"}, 1),
        ({}, {"environment_names": "CUDA_HOME CUDA_VISIBLE_DEVICES NCCL_NET_PASSWD"}, 0),
        ({"environment_names": "CUDA_NEW_KNOB"}, {"environment_names": "CUDA_NEW_KNOB"}, 0),
    ],
)
def test_a_variable_counts_by_its_value_or_else_by_its_name(as_json, ours, theirs, code):
    files = write("a.h5", bid(), method=3, **ours), write("b.h5", bid(1), method=3, **theirs)
    uncovered = as_json("audit", *files, code=code)["not_covered"]
    assert ("the values of CUDA_NEW_KNOB" in uncovered) == ("CUDA_NEW_KNOB" in str(theirs))


def test_a_vendor_who_ran_one_gpu_of_four_or_one_core_as_a_device_is_found(analyze, findings):
    sweep = ["op=matmul", "size=8", *harness.QUICK, "--mode=replicate"]
    fakes = [*sweep, "backend=fake", harness.plugin("fleet")]
    harness.ksweep("run", *fakes, "-o", "one.h5", env={"FLEET": "a:Fast,b:Fast,c:Fast,d:Fast"})
    assert "left 3 fake devices unused" in findings("one.h5", "one.h5")
    for unit in "node", "core":
        harness.ksweep("run", *sweep, "backend=cpu", f"--cpu-unit={unit}", "-o", f"{unit}.h5")
    analyze("audit", "node.h5", "node.h5")
    assert "--cpu-unit is core (node in node)" in findings("node.h5", "core.h5")
    Path("plan.json").write_text(json.dumps(harness.as_json("plan", *sweep[:-1], "backend=cpu")))
    assert "--cpu-unit is core (socket in the plan)" in findings("core.h5", "--plan=plan.json")


def test_each_cpu_may_use_all_its_cores_but_no_other_number(analyze, findings):
    for name, cores, threads in ("a.h5", 16, 16), ("b.h5", 96, 96), ("c.h5", 96, 64):
        write(name, bid(backend="cpu", cores=cores, threads=threads))
    analyze("audit", "a.h5", "b.h5")
    assert "threads is 64 (16 in a)" in findings("a.h5", "c.h5")


@pytest.mark.parametrize(
    ("dropped", "words"),
    [
        ("op == 'fft'", "lacks what another file has (not run) in 1 case: fft"),
        ("op == 'fft' and repeat == 1", "(fewer repeats)"),
        ("op == 'fft' and repeat == 1 and ordinal == 2", "missing on 1 device: Acme G1-2"),
    ],
)
def test_rows_that_were_left_out_are_found(findings, dropped, words):
    assert words in findings(write("a.h5", bid()), write("b.h5", bid(1).query(f"not ({dropped})")))


def test_a_bid_needs_the_portable_backend_where_another_ran_it_beside_its_own(analyze, findings):
    def on_torch(seed):
        return bid(seed).assign(backend="torch", impl="torch")

    write("a.h5", bid(), on_torch(1))
    analyze("audit", "a.h5", write("other_make.h5", on_torch(2)))
    assert "(not run on backend=torch) in 3 cases" in findings("a.h5", write("b.h5", bid(2)))
    write("b.h5", bid(2).assign(impl="mine"), on_torch(3).query("repeat == 0"))
    assert "(fewer repeats on backend=torch)" in (said := findings("b.h5", "a.h5"))
    assert "impl is torch, vendor (mine, torch in b)" in said
    assert "impl is mine (vendor in a)" in findings("a.h5", write("b.h5", bid(2, impl="mine")))


def test_a_plan_says_whether_the_portable_backend_was_asked_for(findings):
    sweep = ["op=matmul", "size=64", "backend=cuda,torch"]
    Path("plan.json").write_text(json.dumps(plan := harness.as_json("plan", *sweep)))
    case = {name: value for name, value in plan[0].items() if name not in ("backend", "repeat")}
    write(
        "a.h5",
        Machine().measure([case]).assign(case_id=""),
        described={"neighbours": ("regime", "any")},
    )
    (said,) = findings("a.h5", "--plan=plan.json").splitlines()
    assert "lacks what the plan has (not run on backend=torch) in 1 case" in said


def test_a_failure_that_was_measured_again_is_found(findings):
    write("a.h5", bid(), attempts=bid()[:1].assign(status="wrong"))
    assert findings("a.h5").startswith("replaced a: measured again what was wrong, in 1 row")


@pytest.mark.parametrize(
    ("second", "run", "words"),
    [
        ({"driver": "590"}, {}, "drivers on Acme G1 (580, 590)"),
        ({"power_limit_w": 900}, {}, "power limits on Acme G1 (700, 900)"),
        ({}, {"hashes": ["12  p.so", "34  p.so"]}, "builds of p.so"),
        ({}, {"environment": ["", "OMP_NUM_THREADS=1"]}, "environments (OMP_NUM_THREADS)"),
    ],
)
def test_launches_that_differ_within_one_file_are_warned_of(analyze, second, run, words):
    rows = bid(driver="580")
    write(
        "a.h5", rows.query("repeat == 0"), rows.query("repeat == 1").assign(run=1, **second), **run
    )
    assert f"mixes launches with different {words}" in analyze("compare", "a.h5", "a.h5").err


@pytest.mark.parametrize(
    "start",
    [
        "started + 100 * ordinal",
        "started + 100 * (ordinal // 2)",
        "4 * (started - @START) + 3 * ordinal",
    ],
    ids=["one by one", "half by half", "case by case"],
)
def test_devices_that_took_turns_are_found(findings, start):
    rows = bid().eval(f"started = {start}", local_dict={"START": START})
    assert findings(write("a.h5", rows)).startswith("apart a: the devices of 1 host were not")


def test_a_slow_device_that_ends_alone_did_not_take_turns(analyze):
    rows = bid().assign(stretch=lambda rows: 1 + 3 * (rows["ordinal"] == 1))
    rows = rows.eval("started = (started - 1.8e9) * stretch").eval("wall_s = 3 * stretch")
    analyze("audit", write("a.h5", rows.drop(columns="stretch")))


def test_devices_that_were_asked_to_take_turns_for_most_of_a_run_are_no_finding(analyze):
    idle = bid(neighbours="idle").eval("started = started + 300 * (1 + ordinal)")
    parts = bid(neighbours="same"), idle.assign(wall_s=3.5)
    analyze("audit", write("a.h5", *parts, described={"neighbours": ("regime", "any")}))


@pytest.mark.parametrize("content", ["", "{}", "[]", "[1]", '[{"op": "fft"}]', "op: fft"])
def test_what_is_no_plan_is_refused(refusal, content):
    Path("plan.json").write_text(content)
    assert "ksweep plan" in refusal("audit", write("a.h5", bid()), "--plan=plan.json")


@pytest.mark.parametrize("column", ["op", "problem", "name"])
def test_a_plan_with_a_number_for_a_text_is_refused(refusal, column):
    (case,) = harness.as_json("plan", "op=wait", "us=1", "backend=cpu")
    Path("plan.json").write_text(json.dumps([case | {column: 5}]))
    assert "ksweep plan" in refusal("audit", write("a.h5", bid()), "--plan=plan.json")


def test_a_real_file_meets_its_plan_and_no_other_and_its_ids_tell_of_an_edit(analyze, findings):
    sweep = ["op=matmul", "m=8", "n=16", "k=4,32", "trans_b=true", "precision=2%"]
    sweep += ["backend=cpu", "repeats=2", "max_time=20ms"]
    harness.ksweep("run", *sweep, "-o", "a.h5")
    plans = {"same": [], "more": ["dtype=f32,f64"], "fixed": ["samples=5"]}
    for name, words in plans.items():
        Path(name).write_text(json.dumps(harness.as_json("plan", *sweep, *words)))
    analyze("audit", "a.h5", "--plan=same")
    assert "lacks what the plan has (not run) in 2 cases" in findings("a.h5", "--plan=more")
    assert "samples is auto (5 in the plan)" in findings("a.h5", "--plan=fixed")
    doctor("a.h5", lambda records: records["timer"].fill(b"dev"))
    assert "the ids are not those of the case as stated in 4 rows" in findings("a.h5")


def test_the_first_releases_file_agrees_with_itself(as_json):
    found = as_json("audit", harness.ROOT / "tests/fixtures/format1.h5", code=None)
    assert "numbers" in {claim["kind"] for claim in found["shown"]}
