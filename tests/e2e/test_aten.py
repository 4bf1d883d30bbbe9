"""The op aten runs and checks one operator of PyTorch, from a stranger's text."""

import csv

import pytest

from harness import QUICK, ROOT, ksweep

CALLS = (ROOT / "tests/aten_calls.txt").read_text().splitlines()
MUTANTS = f"--plugin={ROOT / 'tests/plugins/aten_mutants.py'}"
ON_THE_HOST = {"KSWEEP_TORCH_DEVICE": "cpu"}
BACKENDS = ["cpu", *(pytest.param(name, marks=pytest.mark.gpu) for name in ("cuda", "torch"))]


@pytest.fixture
def replay(run, torch_python, tmp_path):
    def run_calls(calls, *words, env=None, effort=QUICK):
        impls = calls if isinstance(calls, dict) else dict.fromkeys(calls, "torch")
        rows = (("aten", call, impl) for call, impl in impls.items())
        with (tmp_path / "calls.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("op", "call", "impl"), *rows])
        words = f"shapes={tmp_path / 'calls.csv'}", f"--python={torch_python}", *effort, *words
        env = {"KSWEEP_KEEP_EXECUTOR": "1"} | (env or {})
        return run(*words, code=None, env=env, timeout=600)

    return run_calls


def table(rows):
    return rows[["call", "options", "status", "message"]].to_csv()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("from_file(x, f32[4])", "from_file is not among"),
        ("_print(f32[4])", "_print is not among"),
        ("set_(f32[4], f32[8], 99)", "set_ is not among"),
        ("as_strided(f32[4], [99], [99])", "as_strided is not among"),
        ("ad(f32[4])", "ad is not among"),
        ("add.out(f32[4])", "character 4, expected an operator"),
        ("__import__('os').system('id')", "__import__ is not among"),
        ("add(f32[4], open('x'))", "character 17, expected a comma or )"),
        ("add(f32[4], 1+1)", "expected a comma or )"),
        ("add(f32[4], '/etc/passwd')", "expected a tensor, a number"),
        ("add(f32[4], 1); neg(f32[4])", "expected the end"),
        ("add(f32[4], 1", "expected a comma or )"),
        ("neg(f33[4])", "expected f64, f32"),
        ("neg(f32[-4])", "expected a whole number"),
        ("neg(f32[4]:[-1])", "expected a whole number"),
        ("neg(f32[4,4]:[1])", "a stride for each axis"),
        ("neg(f32[4294967296,4294967296])", "some device could hold"),
        ("neg(f32[3]:[999999999999999999])", "some device could hold"),
        (f"neg(f32[{'1,' * 16}1])", "at most 16 axes"),
        ("cat([f32[4]*999999])", "1 to 4096 items"),
        ("cat([f32[4], f16[4]])", "the list's other tensors"),
        ("cat([[f32[4]]])", "expected a tensor"),
        (f"add({'f32[1], ' * 31}f32[1])", "expected )"),
        ("arange(5)", "without a tensor"),
    ],
)
def test_anything_but_a_listed_operator_with_literals_is_refused_as_the_sweep_is_read(call, cause):
    assert cause in ksweep("plan", "op=aten", f"call={call}", "backend=cpu", code=2).stderr


def test_the_call_gives_the_case_its_type(plan):
    types = {
        "neg(bf16[4])": "bf16",
        "where(bool[4], c64[4], c64[4])": "f32",
        "any(bool[4])": "int8",
    }
    for call, dtype in types.items():
        cases = plan.cases("op=aten", f"call={call}", "dtype=f16,f64")
        assert [case["dtype"] for case in cases] == [dtype]


@pytest.mark.full
@pytest.mark.parametrize("backend", BACKENDS)
def test_every_kind_of_operator_runs_and_is_checked(replay, backend):
    rows = replay(CALLS, f"backend={backend}", "timer=device")
    assert len(rows) == len(CALLS)
    assert (rows.status == "ok").all(), table(rows[rows.status != "ok"])
    assert (rows.checked_share == 1).all()
    draws = rows[rows.call.str.match("native_dropout|normal_")]
    assert len(draws) > 1 and (backend == "cpu" or set(draws.timed_by) == {"graph"})


@pytest.mark.full
@pytest.mark.parametrize("backend", BACKENDS)
def test_mutants_are_wrong(replay, backend):
    faults = "opt.fault=last_element,scaled,stale"
    rows = replay(CALLS, f"backend={backend}", MUTANTS, "impl=mutant", faults)
    is_right = rows.call.str.match("fill_|arange|normal_") & rows.options.str.contains("stale")
    is_right |= rows.call.str.match("normal_") & rows.options.str.contains("last_element")
    odd = rows[rows.status != is_right.map({True: "ok", False: "wrong"})]
    assert odd.empty, table(odd)


@pytest.mark.full
def test_a_faulty_operator_is_no_excuse_for_itself_and_updates_do_not_drift(replay):
    impls = dict.fromkeys(["fill_(f32[500], 0)", "copy_(f32[9], f32[9])", "neg_(f32[9])"], "idle")
    impls |= dict.fromkeys(["mul_(f32[900], 1e-9)", "add_(f16[900], 9000)"], "watcher")
    impls |= dict.fromkeys(["silu(f32[500])", "silu(f64[500])"], "patched")
    rows = replay(impls | {"exp(f32[500])": "narrow"}, "backend=cpu", MUTANTS)
    assert len(rows) == 8
    assert list(rows.status) == ["ok" if impl == "watcher" else "wrong" for impl in rows.impl]


@pytest.mark.full
def test_a_call_that_cannot_be_rebuilt_or_checked_is_a_gap_with_its_reason(replay):
    reasons = {
        "index_select(f32[4], 0, 99)": "no index_select that takes",
        "upsample_nearest2d(f32[1,2,3,1050], [4,1660], None, None)": "too few digits",
        "index(f32[4], [99])": "no index that takes",
        "index(f32[0], [int64[5]])": "no values fit",
        "searchsorted(f32[4], f32[4], False, False, None, int64[4])": "argument sorter",
        "scatter_(f32[4], 0, int64[9], f32[9])": "order of writes",
        "mm(f32[2,3], f32[4,5])": "cannot be multiplied",
        "sum(f32[4], None, False, -300)": "plain types",
        "_adaptive_avg_pool2d_backward(f32[8,4,3], f32[2,4,3])": "these shapes",
        "_log_softmax_backward_data(f32[9,9], f32[1,1], 1, 6)": "these shapes",
        "_fused_sgd_([f32[9000]], [f32[1]], [], 0, 0, 0.1, 0, False, False, False)": "these shapes",
        "gru(f32[2,4,8], f32[1,4,8], [f32[1,8]*2], False, 1, 0, False, False, False)": "shapes",
        "native_layer_norm(f32[4,9], [9], None, None, -5)": "NaN",
    }
    rows = replay([*reasons, "neg(f32[9])"], "backend=torch", env=ON_THE_HOST).set_index("call")
    assert rows.status["neg(f32[9])"] == "ok"
    for call, reason in reasons.items():
        assert (rows.status[call], reason in rows.message[call]) == ("unsupported", True), call


@pytest.mark.full
def test_regimes_that_move_the_results_are_unsupported(replay):
    words = "backend=cpu", "residency=resident,alloc", "verify=sample,every", "cache=cold"
    rows = replay(["neg(f32[9])"], *words)
    is_plain = rows.residency == "resident"
    assert list(rows.status) == list(is_plain.map({True: "ok", False: "unsupported"}))
    assert set(rows.digest) == {""}


@pytest.mark.full
@pytest.mark.parametrize("backend", ["torch", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_every_call_is_checked_in_a_burn_in(replay, backend):
    impls = dict.fromkeys(["mul_(f32[900], 0.5)", "native_dropout(f32[900], 0.1, True)"], "torch")
    impls |= dict.fromkeys(["neg(f32[900])", "add_(f32[900], 2)"], "slips_once")
    words = f"backend={backend}", MUTANTS, "verify=every", "max_time=20s"
    env = ON_THE_HOST if backend == "torch" else None
    rows = replay(impls, *words, env=env, effort=("warmup=1", "samples=40"))
    sound, sick = rows[rows.impl == "torch"], rows[rows.impl != "torch"]
    assert list(sound.status) == ["ok"] * 2 and (sound.checked_calls >= 40).all(), table(rows)
    assert list(sick.mismatches) == [1, 1], table(rows)
