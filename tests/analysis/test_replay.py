"""A traced operator becomes a call that ksweep reads, or a reason why not."""

import csv
import marshal
import random
from collections import Counter

import pytest

from harness import ksweep
from ksweep_analysis.workload.arguments import TYPES
from ksweep_analysis.workload.replay import OPERATORS, call_of
from ksweep_analysis.workload.trace_records import Kernel, Operator

WEIGHTS = Counter({70_000: 2, 64: 6})  # two steps of a model that fills five blocks
NONE = "", [], [], ""
FOREACH = "multi_tensor_apply_kernel<TensorListMetadata<1>, BinaryOpScalarFunctor<c10::Half, 1, 1>>"


def tensor(kind, dims, strides):
    return kind, dims, strides, ""


def scalar(text, kind="Scalar"):
    return kind, [], [], text


def traced(name, *arguments, kernels=(), children=()):
    kinds, dims, strides, texts = map(list, zip(*arguments, strict=True))
    kernels = [Kernel(name, 0, 1, None, (0, 0), blocks=blocks) for name, blocks in kernels]
    packed = marshal.dumps((dims, strides, kinds, texts))
    return Operator(f"aten::{name}", 0, 1, None, packed, kernels, children)


def outcome(operator):
    found = call_of(operator, WEIGHTS)
    return found if isinstance(found, str) else f"{found.dtype} {found.parameters[0][1]}"


X, NUMBER = tensor("float", [4, 8], [8, 1]), tensor("double", [], [])
RESTRIDED = traced("as_strided", X, scalar("[4, 5]", "ScalarList"), scalar("[8, 0]", "ScalarList"))
RESHAPED = traced("reshape", tensor("long int", [5], [1]))
WRAPPED = traced("remainder", tensor("long int", [8], [1]), scalar("8"))
LIST, LONG_LIST = tensor("TensorList", [[2], [3, 4]], [[1], [4, 1]]), tensor("TensorList", [], [])


@pytest.mark.parametrize(
    ("operator", "expected"),
    [
        (traced("neg", tensor("c10::Half", [1, 3, 2], [9, 1, 3])), "f16 neg(f16[1,3,2]:[9,1,3])"),
        (traced("neg", tensor("int", [1, 3], [9, 1])), "int8 neg(int32[1,3])"),
        (traced("mul", NUMBER, X, X), "f32 mul(0.75, f32[4,8], f32[4,8])"),
        (traced("add_", NUMBER, NUMBER, scalar("1")), "f64 add_(f64[], 0.75, 1)"),
        (traced("fill_", X, scalar("0.10000000000000001")), "f32 fill_(f32[4,8], 0.1)"),
        (
            traced("fill_", X, scalar("-3.4028234663852886e+38")),
            "f32 fill_(f32[4,8], -3.4028234663852886e+38)",
        ),
        (
            traced("index", X, NONE, children=[RESTRIDED, RESHAPED]),
            "f32 index(f32[4,8], [None, int64[5]])",
        ),
        (
            traced("_foreach_mul_", LIST, scalar("2"), kernels=[(FOREACH, 2)]),
            "f16 _foreach_mul_([f16[12], f16[2]], 2)",
        ),
        (
            traced("_foreach_mul_", LONG_LIST, scalar("2"), kernels=[(FOREACH, 3), (FOREACH, 1)]),
            "f16 _foreach_mul_([f16[262144]], 2)",
        ),
        (
            traced("_foreach_div_", LONG_LIST, NONE, kernels=[(FOREACH, 5)]),
            "f16 _foreach_div_([f16[70000], f16[64], f16[64], f16[64]], [0.75*4])",
        ),
        (
            traced("_foreach_mul_", LIST, scalar("2")),
            "the trace does not record the type of its list",
        ),
        (
            traced("_foreach_div_", LONG_LIST, NONE, kernels=[(FOREACH, 1)]),
            "f16 _foreach_div_([f16[65536]], [0.75])",
        ),
        (
            traced("_index_put_impl_", X, NONE, X, scalar("True"), children=[WRAPPED]),
            "f32 _index_put_impl_(f32[4,8], [None, int64[8]], f32[4,8], True)",
        ),
        (traced("index", X, NONE), "the trace does not record its indices"),
        (traced("mm", X, X, children=[traced("mm", X, X)]), "it calls itself with other arguments"),
        (
            traced("neg", tensor("c10::quint8", [2], [1])),
            "aten has no tensors of the type c10::quint8",
        ),
        (traced("fill_", X, scalar("1); from_file(")), "it has a number that is not real"),
        (traced("arange", scalar("5"), NONE), "it has no tensor"),
    ],
)
def test_a_call_says_what_was_recorded(operator, expected):
    assert outcome(operator) == expected


def test_ksweep_reads_every_call_that_is_written_whatever_the_trace_holds(tmp_path):
    """One that it refused would cost the whole workload."""
    draw = random.Random(1)
    sizes = [0, 1, 1, 2, 3, 64, 4096, 2**31, 2**62, -1]
    texts = ["", "0", "-1", "1.", "1e-08", "1e+400", "-inf", "nan", "True", "9" * 19, "9" * 30, "x"]

    def shape():
        axes = draw.choice([0, 1, 2, 3, 17])
        return draw.choices(sizes, k=axes), draw.choices(sizes, k=axes)

    def argument():
        shapes = [shape()] * draw.choice([0, 1, 5, 5, 50])
        listed = ", ".join(draw.choices(texts, k=draw.choice([0, 1, 2])))
        return draw.choice(
            [
                tensor(draw.choice(list(TYPES)), *shape()),
                tensor("TensorList", [each[0] for each in shapes], [each[1] for each in shapes]),
                scalar(draw.choice(texts)),
                scalar(f"[{listed}]", "ScalarList"),
            ]
        )

    def operator():
        name = draw.choice(sorted(OPERATORS)).removeprefix("aten::")
        arguments = [argument() for _ in range(draw.choice([1, 2, 3]))] * draw.choice([1, 1, 16])
        return traced(name, *arguments, kernels=[(FOREACH, draw.choice(sizes))])

    found = {call_of(operator(), WEIGHTS) for _ in range(1000)}
    found = {each for each in found if type(each) is not str}
    with (tmp_path / "calls.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["call"], *([each.parameters[0][1]] for each in found)])
    assert len(found) > 50
    printed = ksweep("plan", "op=aten", "backend=cpu", f"shapes={tmp_path / 'calls.csv'}").stdout
    assert f"{len(found)} cases" in printed
