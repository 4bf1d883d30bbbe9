"""The ready sweeps hold what they say, and run on whatever devices are present."""

import pytest

from harness import ROOT, as_json, ksweep, read

SWEEPS = sorted(path.stem for path in ROOT.glob("sweeps/*.yaml"))
BRIEFLY = ("warmup=0", "samples=1", "repeats=1", "load=burst")


@pytest.mark.parametrize("name", SWEEPS)
def test_a_shipped_sweep_plans_by_name_without_a_warning(name):
    done = ksweep("plan", name)
    warnings = [line for line in done.stderr.splitlines() if "can be loaded here" not in line]
    assert not warnings and done.stdout.endswith(" cases\n")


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


def test_tiers_has_every_op_and_only_picks_a_tier():
    listed = [line.split() for line in ksweep("ops").stdout.splitlines() if " (L" in line[:40]]
    tiers = {words[0]: words[1][1:3] for words in listed}
    cases = as_json("plan", "tiers")
    assert {case["op"] for case in cases} <= set(tiers)
    picked = {case["op"] for case in as_json("plan", "tiers", "--only", "tier=L0")}
    assert picked == {case["op"] for case in cases if tiers[case["op"]] == "L0"} >= {"copy", "wait"}


@pytest.mark.full
@pytest.mark.parametrize("name", SWEEPS)
def test_every_row_of_a_shipped_sweep_is_ok_or_skipped_with_a_reason(name, out):
    done = ksweep("run", name, *BRIEFLY, "-o", out, timeout=900)
    rows = read(out)
    assert "ok" in set(rows[rows.backend == "cpu"].status)
    assert (rows[rows.status != "ok"].message != "").all()
    assert ("A ratio is" in done.stdout) == (
        name in ("matmul_throughput", "gpu_vs_cpu", "conv")
        or (name == "fft_small" and "cufft" in set(rows.impl))
    )
