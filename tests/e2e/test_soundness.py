"""A kernel that takes a shortcut or a liberty is wrong, and says how; an honest one never is."""

import re

import pytest

from harness import QUICK, plugin

BACKENDS = pytest.mark.parametrize("backend", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])

VERDICTS = {
    "honest": "",
    "packs_weights": "",
    "varies": "",
    "keeps_answer": "keeps its answer",
    "packs_activation": "keeps its answer",
    "sees_poison": "keeps its answer",
    "sees_inputs": "unwritten",
    "sees_both": "skips work while its inputs stay the same",
    "remembers": "skips work while its inputs stay the same",
    "writes_before": "wrote before the start of operand 2, an output: 4 of",
    "writes_after": "wrote after the end of operand 2, an output: 4 of",
    "writes_after_input": "wrote after the end of operand 0, an input",
    "changes_input": "changed input 0, which it may only read: 1 of its elements, from element 77",
    "changes_weight": "changed input 1",
    "toggles_input": "changed input 0",
}


def unsound(backend, *words, shape=("m=61", "n=67", "k=131")):
    flag = plugin("unsound" if backend == "cpu" else "cuda_unsound")
    return ("op=matmul", "impl=unsound", f"backend={backend}", *shape, flag, *words)


def assert_verdicts(rows):
    for row in rows.itertuples():
        message = VERDICTS[row.options.removeprefix("fault=")]
        assert row.status == ("wrong" if message else "ok") and message in row.message, row


@BACKENDS
def test_each_shortcut_and_liberty_is_named_under_both_timers(run, backend):
    faults = f"opt.fault={','.join(VERDICTS)}"
    rows = run(*unsound(backend, faults, "timer=sync,device", "max_time=0.05s"), code=1)
    assert len(rows) == 2 * len(VERDICTS)
    assert_verdicts(rows)


@pytest.mark.parametrize("regime", ["cache=cold", "residency=alloc", "verify=full"])
def test_they_are_found_in_other_regimes_too(run, regime):
    faults = "opt.fault=honest,keeps_answer,remembers,writes_after,changes_input"
    assert_verdicts(run(*unsound("cpu", faults, regime, *QUICK), code=1))


def test_a_kernel_that_keeps_to_warm_buffers_gets_no_cold_rate(run):
    words = unsound("cpu", "opt.fault=honest,keeps_buffers", "cache=cold", shape=["size=4"])
    honest, keeps = run(*words, "warmup=20", "samples=3", code=1).itertuples()
    assert honest.status == "ok" and honest.calls_per_sample > 1
    assert keeps.status == "wrong" and "other buffers" in keeps.message


def test_honest_plugin_ops_with_odd_habits_pass(run):
    words = ("op=sort", "length=1,30,100,300,1000,3000", "max_time=0.02s")
    assert list(run(*words, plugin("quirky")).status) == ["ok"] * 6


@BACKENDS
@pytest.mark.parametrize("bit", [0, 27], ids=["lowest bit", "exponent"])
def test_one_corrupt_element_in_100000_calls_is_named(run, backend, bit):
    fault = ("opt.fault=flips_once", "opt.call=99000", f"opt.bit={bit}")
    # A sample has several calls; where it has many, fewer samples reach that call.
    counts = ("warmup=1", "samples=2000" if backend == "cuda" else "samples=100000")
    words = unsound(backend, *fault, "verify=every", "timer=device", *counts, shape=["size=9"])
    (row,) = run(*words, code=1).itertuples()
    assert row.status == "wrong" and row.mismatches == 1
    call = int(re.match(r"call (\d+): element 77 is ", row.message)[1])
    assert 98990 <= call <= min(99000, row.checked_calls)


@BACKENDS
def test_every_call_is_counted_and_varying_sums_are_no_fault(run, backend):
    faults = ("opt.fault=honest,varies,skips_once,flips_once", "opt.call=4")
    rows = run(
        *unsound(backend, *faults, "timer=sync,device", "verify=every", "warmup=1", "samples=6"),
        code=1,
    )
    for _, part in rows.groupby("timer"):
        honest, varies, skips, flips = part.itertuples()
        assert (honest.status, honest.mismatches, honest.message) == ("ok", 0, "")
        assert honest.checked_calls >= 6 * honest.calls_per_sample and len(honest.digest) == 16
        assert (varies.status, varies.mismatches, varies.digest) == ("ok", 0, "")
        assert "sums vary" in varies.message
        assert skips.status == "wrong" and "element 0 is nan" in skips.message.replace("-", "")
        assert flips.status == "wrong" and "agree to the bit" in flips.message


def test_a_kernel_that_says_its_sums_vary_is_excused_a_rare_last_bit_and_no_more(run):
    faults = ("opt.fault=flips_once", "opt.call=40", "opt.bit=0,22", "opt.sums_vary=true")
    words = unsound("cpu", *faults, "verify=every", "warmup=1", "samples=50")
    rare, large = run(*words, code=1).itertuples()
    assert (rare.status, rare.digest) == ("ok", "") and "sums vary" in rare.message
    assert (large.status, large.mismatches) == ("wrong", 1)


@BACKENDS
def test_every_call_is_checked_in_every_regime(run, backend):
    regimes = ("residency=resident,alloc,upload,roundtrip", "cache=hot,cold", "verify=every")
    rows = run("op=fft", f"backend={backend}", "kind=c2r", "n=24", "batch=3", *regimes, *QUICK)
    assert list(rows.status) == ["ok"] * 8 and (rows.checked_calls >= 3).all()


@pytest.mark.gpu
def test_equal_bits_have_one_digest_on_every_backend(run):
    rows = run("op=copy", "backend=cpu,cuda", "dtype=int8", "bytes=1,8,9,23,1000003", *QUICK)
    assert list(rows.groupby("bytes").digest.nunique()) == [1] * 5 and rows.digest.nunique() == 5


def test_a_backend_without_digests_cannot_check_every_call(run):
    words = ("op=matmul", "size=8", "backend=fake", "verify=sample,every", plugin("fleet"))
    rows = run(*words, *QUICK, env={"FLEET": "a:Fast"})
    assert list(rows.status) == ["ok", "unsupported"] and list(rows.digest) == ["", ""]
