"""What a sweep expands to."""

import hashlib
import json

import pytest

import harness

TUNABLE = harness.plugin("tunable")


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("010", [10]),
        ("1e3", [1000]),
        ("8,32", [8, 32]),
        ("[8, 1Ki]", [8, 1024]),
        ("3..6", [3, 4, 5, 6]),
        ("128..512/128", [128, 256, 384, 512]),
        ("64..5000/x4", [64, 256, 1024, 4096]),
        ("1 .. 4 / x2, 100", [1, 2, 4, 100]),
        ("[7, [1..2], 7, 2]", [7, 1, 2]),
    ],
)
def test_a_file_and_the_command_line_have_one_grammar(plan, written, values):
    assert plan.column("n", "op=fft", f"n={written}") == values
    assert plan.column("n", sweep=f"op: fft\nn: {written}") == values


def test_a_range_of_fractions_gives_the_cases_of_its_list(plan):
    ranged = plan.cases("op=wait", "us=1", "precision=0.1..0.3/0.1")
    assert ranged == plan.cases("op=wait", "us=1", "precision=10%,20%,30%")


def test_an_entry_is_a_product_with_the_last_key_fastest(plan):
    cases = plan.cases("op=fft", "n=8,16", "dtype=FP32,double", "repeats=2")
    assert [(case["n"], case["dtype"], case["repeat"]) for case in cases] == [
        (n, dtype, repeat) for n in (8, 16) for dtype in ("f32", "f64") for repeat in (0, 1)
    ]


def test_the_command_line_beats_a_row_which_beats_the_entry_which_beats_the_defaults(plan):
    sweep = """
    defaults: {m: 1, n: 1, k: 1, batch: [1, 11]}
    sweeps:
      - {op: matmul, n: 2, k: [2, 22], batch: 2, shapes: [{k: 3, batch: 3}]}
    """
    assert plan.column("problem", "batch=4", sweep=sweep) == ["m=1 n=2 k=3 batch=4"]


@pytest.mark.parametrize(
    ("entry", "override", "problems"),
    [
        ("size: 8, k: 2", "batch=1", ["m=8 n=8 k=2"]),
        ("k: 2, size: 8", "batch=1", ["m=8 n=8 k=2"]),
        ("m: 1, n: 2, k: [3, 4]", "size=8", ["m=8 n=8 k=8"]),
        ("size: [8, 9]", "m=1", ["m=1 n=8 k=8", "m=1 n=9 k=9"]),
        ("size: 1..1Ti, n: 2, k: 3", "m=1", ["m=1 n=2 k=3"]),
    ],
)
def test_the_higher_layer_wins_and_within_one_the_specific_key(plan, entry, override, problems):
    assert plan.column("problem", override, sweep=f"{{op: matmul, {entry}}}") == problems


def test_elements_sets_the_batch_from_the_other_parameters(plan):
    assert plan.column("batch", "op=fft", "elements=1Ki", "n=8,64", "n2=2") == [64, 8]


def test_an_override_or_default_passes_over_ops_that_lack_its_key(plan):
    sweep = """
    defaults: {trans_a: true, env: {A: 1}}
    sweeps: [{op: [matmul, fft], size: 2, n: 4}, {op: all_reduce, bytes: 8}]
    """
    cases = plan.cases("kind=r2c", sweep=sweep)
    assert [(case["problem"], case["env"]) for case in cases] == [
        ("m=2 n=4 k=2 trans_a=true", "A=1"),
        ("n=4 kind=r2c", "A=1"),
        ("bytes=8", ""),
    ]


def test_equal_cases_run_once_under_all_their_names(plan):
    sweep = """
    - {name: one, op: fft, shapes: [{name: a, n: 8}, {name: b, n: 8, batch: 1}]}
    - {name: two, op: fft, n: [8, 16], cache: hot}
    - {name: three, op: fft, n: 8, kind: r2c, inverse: [false, true]}
    """
    assert [(case["sweep"], case["name"], case["problem"]) for case in plan.cases(sweep=sweep)] == [
        ("one", "a | b", "n=8"),
        ("two", "", "n=16"),
        ("three", "", "n=8 kind=r2c"),
    ]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_equal_cases_get_the_longest_limits_in_any_order(plan, order):
    limits = ["max_time: 1s, timeout: 1h", "max_time: 600s", "max_time: [2s, 3s], timeout: 5s"]
    sweep = "".join(f"- {{op: wait, us: 1, load: sustained, {limits[i]}}}\n" for i in order)
    assert [(c["max_time_s"], c["timeout_s"]) for c in plan.cases(sweep=sweep)] == [(600, 3600)]


def test_a_list_that_cannot_tell_cases_apart_is_warned_of(plan):
    assert plan.column("max_time_s", "op=wait", "us=1", "max_time=2s,3s") == [3]
    assert "only its largest value" in plan.warnings


@pytest.mark.parametrize("own", ["demo", "demo.yaml", "demo.yml"])
def test_a_name_that_is_a_file_here_and_a_shipped_sweep_is_ambiguous(plan, own):
    assert len(plan.cases("demo")) > 1
    plan.write(own, "{op: wait, us: 7}")
    message = plan.refusal("demo")
    assert "ambiguous" in message and f"./{own} " in message and "sweeps/demo.yaml" in message
    assert plan.column("us", f"./{own}") == [7]
    if own == "demo.yaml":
        assert plan.column("us", own) == [7]


def test_a_type_that_the_op_lacks_keeps_its_case(plan):
    assert plan.column("dtype", "op=fft", "n=8", "dtype=int8") == ["int8"]


@pytest.mark.parametrize(
    ("rules", "left"),
    [
        ("{size: 8}", [(16, "f32"), (16, "f16")]),
        ("[{m: 1..8, dtype: FP16}]", [(8, "f32"), (16, "f32"), (16, "f16")]),
        ("[{dtype: half}, {m: [16, 32]}]", [(8, "f32")]),
    ],
)
def test_exclude_leaves_out_what_matches_all_of_a_rule(plan, rules, left):
    sweep = f"{{op: matmul, size: [8, 16], k: 2, dtype: [f32, f16], exclude: {rules}}}"
    assert [(case["m"], case["dtype"]) for case in plan.cases(sweep=sweep)] == left


def test_exclude_rules_of_all_layers_apply(plan):
    sweep = "{defaults: {exclude: {n: 1}}, sweeps: {op: fft, n: 1..4, exclude: {n: 2}}}"
    assert plan.column("n", "exclude={n: 3}", sweep=sweep) == [4]


def test_exclude_removes_problems_that_do_not_exist(plan):
    grid = ("op=conv2d", "size=2,8", "kernel=3", "in_channels=1", "out_channels=1")
    assert "`exclude` can leave such cases out" in plan.refusal(*grid)
    assert plan.column("height", *grid, "exclude={size: 2}") == [8]


def test_an_option_multiplies_only_the_implementations_that_have_it(plan):
    words = ("op=wait", "us=1", "impl=tiled,plain", "opt.tile=16,1Ki", "opt.fast=YES", TUNABLE)
    assert [(case["impl"], case["options"]) for case in plan.cases(*words)] == [
        ("tiled", "fast=true tile=16"),
        ("tiled", "fast=true tile=1024"),
        ("plain", ""),
    ]


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("{B: [active, no], A: 010}", ["A=010 B=active", "A=010 B=no"]),
        ("{A: 1..4/x2}", ["A=1", "A=2", "A=4"]),
        ("{A: '0,1', B: ../lib, C: ''}", ["A=0,1 B=../lib C="]),
        ("{A: $HOME and more}", ["A='$HOME and more'"]),
    ],
)
def test_variables_are_sorted_and_keep_their_text(plan, written, words):
    assert plan.column("env", sweep=f"{{op: wait, us: 1, env: {written}}}") == words


def test_a_comma_on_the_command_line_makes_a_list_unless_it_is_quoted(plan):
    assert plan.column("env", "op=wait", "us=1", "env.A=0,1") == ["A=0", "A=1"]
    assert plan.column("env", "op=wait", "us=1", "env.A=['0,1']") == ["A=0,1"]


ENTRY = {"op": "fft", "n": [8, 16], "inverse": True}


@pytest.mark.parametrize(
    "sweep",
    [
        json.dumps({"sweeps": [ENTRY]}, indent="\t"),
        json.dumps([ENTRY], separators=(",", ":")),
        "\ufeff---\r\nop: FFT\r\nn: [8, 16]  # short\r\ninverse: yes\r\n...\r\n",
        "defaults: {op: fft, n: [8, 16], inverse: true}",
        "x-n: &n [8, 16]\nsweeps: [{op: fft, n: *n, inverse: T}]\nshow: {by: n, baseline: 8}",
        "x-a: &a {op: fft, n: 4}\nx-b: &b {op: wait, inverse: on}\nn: [8, 16]\n<<: [*a, *b]",
    ],
)
def test_yaml_may_be_written_in_any_of_its_ways(plan, sweep):
    assert plan.column("problem", sweep=sweep) == ["n=8 inverse=true", "n=16 inverse=true"]


def id_of(**keys):
    """As docs/results.md defines it."""
    lines = "".join(f"{key}={keys[key]}\n" for key in sorted(keys))
    return hashlib.sha256(lines.encode()).hexdigest()[:16]


def test_ids_leave_out_defaults_and_time_limits(plan):
    (case,) = plan.cases(
        "op=matmul", "size=35", "k=1Ki", "batch=1", "impl=openblas", "cache=hot", "timeout=1s"
    )
    problem = {"op": "matmul", "m": 35, "n": 35, "k": 1024}
    assert case["problem_id"] == id_of(**problem) == "c0435c3fbe832212"
    assert case["case_id"] == id_of(**problem, backend="cpu", impl="openblas") == "b2118dfc724998ab"


def test_ids_cover_all_that_was_asked_for(plan):
    sweep = """
    {op: wait, us: 5, dtype: half, impl: tiled, opt: {tile: 32, plan: MEASURE, alpha: 0.50},
     env: {B: x y, A: 1}, timer: device, pinned: yes, threads: 2, precision: 0.7%, repeats: 2}
    """
    case = plan.cases(TUNABLE, sweep=sweep)[1]
    problem = {"op": "wait", "us": 5, "dtype": "f16"}
    how = {"timer": "device", "pinned": "true", "threads": 2, "precision": "0.007", "repeat": 1}
    words = {"options": "alpha=0.5 plan=measure", "env": "A=1 B='x y'"}
    assert case["options"] == "alpha=0.5 plan=measure tile=32"
    assert case["problem_id"] == id_of(**problem)
    assert case["case_id"] == id_of(**problem, **how, **words, backend="cpu", impl="tiled")


def test_column_major_gives_the_equal_row_major_product(plan):
    sweep = """
    defaults: {column_major: true, size: 3, n: 5}
    sweeps: [{op: [matmul, matmul_bias_relu, fft], trans_b: true}]
    """
    assert plan.column("problem", sweep=sweep) == ["m=5 n=3 k=3 trans_a=true", "m=5 n=3 k=3", "n=5"]


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ("shapes: [{size: 9, kernel: [1, 5]}]", "kernel_h and kernel_w"),
        ("size: [9, 9], kernel: 1", "height and width"),
        ("size: [8, 9], kernel: [1, 5]", None),
        ("shapes: [{size: 9, kernel: [1, 3, 5], pad: 0..1, batch: [1, 2]}]", None),
    ],
)
def test_a_list_that_may_be_height_and_width_gets_a_warning(plan, keys, named):
    cases = plan.cases(sweep=f"{{op: conv2d, in_channels: 1, out_channels: 1, {keys}}}")
    assert all(case["kernel_h"] == case["kernel_w"] for case in cases)
    assert named in plan.warnings if named else not plan.warnings


def test_moving_an_entry_to_another_backend_gets_a_warning(plan):
    sweep = """- {op: fft, n: 8, backend: cuda}
- {op: fft, n: 16, backend: [cuda, cpu]}
- {op: fft, n: 32}"""
    assert plan.column("n", sweep=sweep) == [8, 16, 32]
    (warning,) = plan.warnings.splitlines()
    assert "sweep.yaml:1: " in warning and "--only backend=cpu" in warning
