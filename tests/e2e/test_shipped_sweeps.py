"""The ready sweeps hold what they say, and run on whatever devices are present."""

import pandas as pd
import pytest

from harness import ROOT, as_json, has_gpu, ksweep, read

SWEEPS = sorted(path.stem for path in ROOT.glob("sweeps/*.yaml"))
WORKLOADS = sorted(path.stem for path in ROOT.glob("sweeps/*.csv"))  # too large for a CPU
BRIEFLY = ("warmup=0", "samples=1", "repeats=1", "load=burst")


@pytest.mark.parametrize("name", SWEEPS)
def test_a_shipped_sweep_plans_by_name_without_a_warning(name):
    done = ksweep("plan", name)
    warnings = [line for line in done.stderr.splitlines() if "can be loaded here" not in line]
    assert not warnings and done.stdout.endswith(" cases\n")


@pytest.mark.parametrize(
    ("words", "estimate"),
    [
        ("us=0 load=sustained max_time=1h repeats=3", "cpu 3.0 h"),
        ("us=1e6 samples=56 repeats=10", "cpu 10 min"),
        ("us=0 repeats=40 backend=cuda,cpu", "cpu 1 s to 80 s, cuda 1 s to 80 s"),
    ],
)
def test_plan_estimates_the_time(words, estimate):
    lines = ksweep("plan", "op=wait", *words.split(), *["backend=cpu"] * ("backend" not in words))
    assert lines.stdout.splitlines()[-2] == f"Estimated time on one device: {estimate}"


def test_resnet50_has_the_multiply_adds_of_the_network():
    layers = [
        line for line in (ROOT / "sweeps/resnet50.yaml").read_text().splitlines() if "{" in line
    ]
    counts = [int(line.partition("#")[2] or 1) for line in layers]
    cases = as_json("plan", "resnet50", "batch=1", "backend=cpu")
    assert sum(counts) == 53
    assert (
        sum(n * case["flop_count"] for n, case in zip(counts, cases, strict=True))
        == 2 * 4_087_136_256
    )


def test_llama3_8b_has_the_weights_of_the_model():
    weights = {case["name"]: case["n"] * case["k"] for case in as_json("plan", "llama3_8b")}
    embeddings, norms = 2 * weights.pop("lm_head"), 65 * 4096
    assert 32 * sum(weights.values()) + embeddings + norms == 8_030_261_248


def flops_by_op(workload):
    calls = pd.read_csv(ROOT / f"sweeps/{workload}.csv").set_index("name")["calls"]
    cases = pd.DataFrame(as_json("plan", workload, "backend=cpu", "repeats=1"))
    cases = cases.assign(name=cases["name"].str.split(" | ", regex=False)).explode("name")
    assert sorted(cases["name"]) == sorted(calls.index)
    return (cases["flop_count"] * cases["name"].map(calls)).groupby(cases["op"]).sum()


def test_the_llama_workloads_multiply_each_token_by_each_weight():
    layers, head = 6_979_321_856, 128256 * 4096
    assert layers + 2 * head + 65 * 4096 == 8_030_261_248
    assert flops_by_op("llama3_8b_train")["matmul"] == 6 * 4096 * (layers + head)
    assert flops_by_op("llama3_8b_prefill")["matmul"] == 2 * (4096 * layers + head)
    decode = flops_by_op("llama3_8b_decode")
    assert decode["matmul"] == 2 * 16 * (layers + head)
    assert decode["attention"] == 32 * 16 * 4 * 4096 * 4096


def test_a_mixture_of_experts_multiplies_each_token_by_eight_experts():
    expert, shared, head = 3 * 2048 * 768, 2048 * (5120 + 4096 + 128), 151936 * 2048
    assert round((48 * (128 * expert + shared) + 2 * head) / 1e9, 1) == 30.5
    for name, tokens, sequences in ("moe_prefill", 4096, 1), ("moe_decode", 64, 64):
        flops = flops_by_op(name)
        assert flops["grouped_matmul"] == 2 * tokens * 48 * 8 * expert
        assert flops["matmul"] == 2 * (tokens * 48 * shared + sequences * head)


def test_resnet50_train_has_every_gradient_but_that_of_the_images():
    flops, stem = flops_by_op("resnet50_train") // (2 * 128), 112 * 112 * 64 * 3 * 7 * 7
    assert flops["conv2d"] == flops["conv2d_backward_weights"] == 4_087_136_256
    assert flops["conv2d_backward_data"] == 4_087_136_256 - stem
    calls = pd.read_csv(ROOT / "sweeps/resnet50_train.csv").groupby("op")["calls"].sum()
    assert calls["batch_norm"] == calls["batch_norm_backward"] == 53


def test_tiers_has_every_op_and_only_picks_a_tier():
    listed = [line.split() for line in ksweep("ops").stdout.splitlines() if " (L" in line[:40]]
    tiers = {words[0]: words[1][1:3] for words in listed}
    cases = as_json("plan", "tiers")
    assert {case["op"] for case in cases} <= set(tiers)
    picked = {case["op"] for case in as_json("plan", "tiers", "--only", "tier=L0")}
    assert picked == {case["op"] for case in cases if tiers[case["op"]] == "L0"} >= {"copy", "wait"}


def may_be_skipped(row):
    if row["backend"] != "cpu":
        return (
            row["status"] in ("unsupported", "unavailable")
            if has_gpu()
            else row["reason"] == "no_device"
        )
    return {
        "no_type": row["dtype"] not in ("f32", "f64"),
        "no_group": row.get("group") == "pairs",  # of nodes
        "refused": row.get("direction") in ("h2d", "d2h"),
    }.get(row["reason"], False)


@pytest.mark.full
@pytest.mark.alone
@pytest.mark.parametrize("name", [name for name in SWEEPS if name not in (*WORKLOADS, "hpc")])
def test_every_case_of_a_shipped_sweep_is_ok_unless_the_machine_cannot_run_it(name, out):
    words = [*BRIEFLY, *["bytes=16Mi"] * (name == "burn_in")]  # not all of the memory
    launch, ranks = (["--cpu-unit=core", "--share"], 2) if name == "links" else ([], None)
    done = ksweep("run", name, *words, *launch, "-o", out, ranks=ranks, timeout=900)
    rows = read(out)
    assert set(rows.case_id) == {case["case_id"] for case in as_json("plan", name, *words)}
    skipped = rows[rows.status != "ok"].to_dict("records")
    assert not [(row["op"], row["message"]) for row in skipped if not may_be_skipped(row)]
    assert all(row["message"] for row in skipped)
    assert ("A ratio is" in done.stdout) == (
        name in ("matmul_throughput", "gpu_vs_cpu", "conv")
        or (name == "fft_small" and "cufft" in set(rows.impl))
    )


def test_check_is_a_part_of_procurement_and_a_memory_test():
    procurement, check = (pd.DataFrame(as_json("plan", name)) for name in ("procurement", "check"))
    others = check[~check["case_id"].isin(procurement["case_id"])]
    assert set(others["op"]) == {"memory_test"}
    assert set(others["backend"]) == set(check["backend"]) == set(procurement["backend"])
    assert set(procurement.loc[procurement["op"] == "all_reduce", "group"]) == {"node"}


def test_a_type_that_the_device_lacks_is_told_from_one_that_a_library_refuses(out):
    ksweep("run", "op=matmul", "size=16", "dtype=f32,f64,fp8", "impl=onednn", *BRIEFLY, "-o", out)
    reasons = read(out).set_index("dtype")["reason"]
    assert dict(reasons) == {"f32": "", "f64": "refused", "fp8": "no_type"}
