"""PyTorch's operators as ksweep's problems, from the arguments that its profiler records."""

import re
from collections.abc import Callable
from functools import partial
from math import prod

from .arguments import Arguments
from .problems import ARITHMETIC, MEMORY, Problem, Value, Work, can_run, fft, matmul, problem, spmv
from .trace_records import Operator

SCALE_BLOCK = 128
BOTTOM_RIGHT_MASK = 2  # a custom_mask_type
MASKED = "it has a mask, which attention lacks"


def _product(a: int, call: Arguments) -> list[Problem]:
    """`a` is the position of the left factor. The right one follows it, and may be a vector."""
    *batch, m, k = call.dims[a]
    b_dims = call.dims[a + 1]
    trans_a, trans_b = (
        len(strides) > 1 and strides[-2] == 1 and strides[-1] >= dims[-2]
        for dims, strides in zip(call.dims[a : a + 2], call.strides[a : a + 2], strict=True)
    )
    dtype = call.dtype(a) if call.dtype(a) == call.dtype(a + 1) else ""
    n = b_dims[-1] if len(b_dims) > 1 else 1
    return [matmul(dtype, m, n, k, prod(batch), trans_a, trans_b, call.is_complex(a))]


def _scaled_product(call: Arguments) -> list[Problem]:
    """The first factor's scales follow the factors: one in all, one a row, or one a block."""
    (m, k), (_, n) = call.dims[:2]
    scales = call.dims[2] if len(call.dims) > 2 and call.types[2] == "float" else []
    if k > SCALE_BLOCK and prod(scales) * SCALE_BLOCK == m * k:
        return [problem("scaled_matmul", call.dtype(0), m=m, n=n, k=k, block=SCALE_BLOCK)]
    return _product(0, call)


def _grouped_product(call: Arguments) -> list[Problem]:
    """Only that of a forward pass, in which the groups share the rows of the first factor."""
    (rows, k), (groups, _, n) = call.dims[:2]
    if rows % groups or call.strides[0][1] != 1 or call.strides[1][1] != 1:
        return []
    shape = dict(groups=groups, m=rows // groups, n=n, k=k)
    return [problem("grouped_matmul", call.dtype(0), **shape, uneven=True)]


def _solver(op: str, call: Arguments) -> list[Problem]:
    """Of one matrix. The factors must be most of a solve, and `eigh` makes the vectors too."""
    *batch, n, columns = call.dims[0]
    is_lesser = call.value(2 if op == "eigh" else 1) is False  # no vectors, or no pivots
    has_many_sides = prod(call.dims[1][len(batch) + 1 :]) > max(n / 16, 1)
    if prod(batch) > 1 or n != columns or is_lesser or has_many_sides:
        return []
    return [problem(op, call.dtype(0), n=n, complex=call.is_complex(0))]


def _convolution(call: Arguments, image: int, geometry: int) -> tuple[dict[str, Value], bool]:
    """conv2d's parameters, and whether it is transposed: that is, the gradient of those."""
    batch, channels, *size = call.dims[image]
    filters, depth, *kernel = call.dims[image + 1]
    stride, pad, dilation, transposed, extra, groups = map(
        call.value, range(geometry, geometry + 6)
    )
    if len(size) not in (1, 2):
        raise ValueError("conv2d has at most two axes")

    def both_axes(values: list[int], unit: int) -> list[int]:
        return [unit, values[0]] if len(size) == 1 else [values[0], values[-1]]

    image_size, kernel, stride, dilation = (
        both_axes(v, 1) for v in (size, kernel, stride, dilation)
    )
    pad, extra = both_axes(pad, 0), both_axes(extra, 0)
    if transposed:
        channels = depth * groups
        image_size = [
            (image_size[i] - 1) * stride[i]
            - 2 * pad[i]
            + dilation[i] * (kernel[i] - 1)
            + extra[i]
            + 1
            for i in range(2)
        ]
    parameters: dict[str, Value] = {"batch": batch, "in_channels": channels}
    parameters |= {"height": image_size[0], "width": image_size[1], "out_channels": filters}
    for name, pair in dict(kernel=kernel, stride=stride, pad=pad, dilation=dilation).items():
        parameters |= {f"{name}_h": pair[0], f"{name}_w": pair[1]}
    is_nhwc = call.is_channels_last(image) or call.is_channels_last(image + 1)
    layout = "nhwc" if is_nhwc else "nchw"
    return parameters | {"groups": groups, "bias": False, "layout": layout}, transposed


def _convolution_forward(call: Arguments) -> list[Problem]:
    parameters, transposed = _convolution(call, image=0, geometry=3)
    if transposed:
        return [problem("conv2d_backward_data", call.dtype(0), **parameters)]
    return [problem("conv2d", call.dtype(0), **(parameters | {"bias": bool(call.dims[2])}))]


def _convolution_backward(call: Arguments) -> list[Problem]:
    parameters, transposed = _convolution(call, image=1, geometry=4)
    ops = "conv2d" if transposed else "conv2d_backward_data", "conv2d_backward_weights"
    wanted = [op for op, asked in zip(ops, call.value(10), strict=False) if asked]
    return [problem(op, call.dtype(1), **parameters) for op in wanted]


def _attention(
    q: int, causal: int, call: Arguments, *, heads_axis: int = -3, window: int | None = None
) -> list[Problem]:
    """`q`, `causal` and `window` are positions. A backward's queries follow the gradient."""
    queries, keys, values = call.dims[q : q + 3]
    if heads_axis == -3:
        queries, keys = ([1] * (4 - len(dims)) + dims for dims in (queries, keys))
    seq_axis = -2 if heads_axis == -3 else -3
    width = call.value(window) if window else None
    is_windowed = width is not None and 0 <= width < keys[seq_axis] - 1
    is_packed = len(queries) < 4 or any(
        len(dims) == 1 and kind == "int" for dims, kind in zip(call.dims, call.types, strict=False)
    )
    seq_q, seq_kv, mask = queries[seq_axis], keys[seq_axis], call.value(causal)
    # ksweep's mask ends at the last key, as FlashAttention's does. SDPA's starts at the first.
    ends_at_last_key = heads_axis == -2 and (mask is True or mask == BOTTOM_RIGHT_MASK)
    mask_fits = not mask or seq_q == seq_kv or (ends_at_last_key and seq_q < seq_kv)
    if is_windowed or is_packed or not mask_fits or values[-1] != queries[-1]:
        return []
    found = problem(
        "attention_backward" if q else "attention",
        call.dtype(q),
        batch=prod(queries[:-3]),
        heads=queries[heads_axis],
        kv_heads=keys[heads_axis],
        seq_q=seq_q,
        seq_kv=seq_kv,
        head_dim=queries[-1],
        causal=bool(mask) and seq_q > 1,
    )
    return [found]


def _row_norm(op: str, x: int, call: Arguments) -> list[Problem]:
    hidden = prod(call.value(x + 1))
    return [problem(op, call.dtype(x), rows=prod(call.dims[x]) // hidden, hidden=hidden)]


def _batch_norm(op: str, x: int, call: Arguments) -> list[Problem]:
    """The first flag, where there is one, says whether the statistics are the batch's own."""
    if next((text for text in call.texts if text in ("True", "False")), "True") == "False":
        return []
    batch, channels, *size = call.dims[x]
    layout = "nhwc" if call.is_channels_last(x) else "nchw"
    shape = dict(batch=batch, channels=channels, height=prod(size[:-1]), width=prod(size[-1:]))
    return [problem(op, call.dtype(x), **shape, layout=layout)]


def _fft(kind: str, call: Arguments) -> list[Problem]:
    dims, axes = call.dims[0], call.value(1)
    extents = [dims[axis] for axis in axes]
    batch = prod(dims) // prod(extents)
    if kind == "c2r":
        extents[-1] = call.value(3)
    inverse = not call.value(3) if kind == "c2c" else kind == "c2r"
    return fft(call.dtype(0), extents, batch, kind, inverse)


SDPA = "_scaled_dot_product_"
_BY_NAMES: dict[str, Callable[[Arguments], list[Problem]]] = {
    "mm bmm _int_mm _scaled_mm_v2": partial(_product, 0),
    "_scaled_mm": _scaled_product,
    "_grouped_mm": _grouped_product,
    "_linalg_solve_ex linalg_lu_factor_ex": partial(_solver, "solve"),
    "_linalg_eigh": partial(_solver, "eigh"),
    "addmm addmm_ _addmm_activation baddbmm baddbmm_ addmv addmv_": partial(_product, 1),
    "convolution _convolution": _convolution_forward,
    "convolution_backward": _convolution_backward,
    f"{SDPA}flash_attention {SDPA}flash_attention_for_cpu": partial(_attention, 0, 4),
    f"{SDPA}fused_attention_overrideable": partial(_attention, 0, 5),
    f"{SDPA}efficient_attention {SDPA}cudnn_attention": partial(_attention, 0, 6),
    f"{SDPA}flash_attention_for_cpu_backward": partial(_attention, 1, 7),
    f"{SDPA}flash_attention_backward": partial(_attention, 1, 11),
    f"{SDPA}efficient_attention_backward": partial(_attention, 1, 11),
    f"{SDPA}fused_attention_overrideable_backward": partial(_attention, 1, 13),
    f"{SDPA}cudnn_attention_backward _cudnn_attention_backward": partial(_attention, 1, 14),
    "_cudnn_attention_forward": partial(_attention, 0, 10),
    "_flash_attention_forward": partial(_attention, 0, 8, heads_axis=-2, window=11),
    "_flash_attention_backward": partial(_attention, 1, 11, heads_axis=-2, window=15),
    "_efficient_attention_forward": partial(_attention, 0, 9, heads_axis=-2, window=13),
    "_efficient_attention_backward": partial(_attention, 1, 14, heads_axis=-2, window=18),
    "flash_attn::_flash_attn_forward": partial(_attention, 0, 5, heads_axis=-2, window=6),
    "flash_attn::_flash_attn_backward": partial(_attention, 1, 11, heads_axis=-2, window=12),
    "native_layer_norm": partial(_row_norm, "layer_norm", 0),
    "native_layer_norm_backward": partial(_row_norm, "layer_norm_backward", 1),
    "rms_norm _fused_rms_norm": partial(_row_norm, "rms_norm", 0),
    "native_batch_norm cudnn_batch_norm miopen_batch_norm _native_batch_norm_legit "
    "_batch_norm_with_update": partial(_batch_norm, "batch_norm", 0),
    "native_batch_norm_backward batch_norm_backward": partial(
        _batch_norm, "batch_norm_backward", 1
    ),
    "cudnn_batch_norm_backward miopen_batch_norm_backward": partial(
        _batch_norm, "batch_norm_backward", 0
    ),
    **{f"_fft_{kind}": partial(_fft, kind) for kind in ("c2c", "r2c", "c2r")},
}
READERS = {
    name if "::" in name else f"aten::{name}": reader
    for names, reader in _BY_NAMES.items()
    for name in names.split()
}

# Below another operator, these do work on its operands that ksweep's op does not.
EXTRAS = {f"aten::{name}" for name in ("copy_", "fill_", "mul", "mul_", "div_", "sum")}
# These may be made of nothing but such steps.
COMPOSITES = {"aten::rms_norm", "aten::_fused_rms_norm"}


def is_extra(name: str, caller: str) -> bool:
    """cuFFT destroys the input of c2r, so PyTorch copies it in every call, impl=torch's too."""
    is_inherent = caller in COMPOSITES or (caller, name) == ("aten::_fft_c2r", "aten::copy_")
    return name in EXTRAS and not is_inherent


def _attention_lacks(name: str, call: Arguments) -> str:
    """A mask is a tensor beside Q, K and V, and the output and its gradient. The first fraction
    of any backend's call is its dropout."""
    count = sum(len(dims) in (2, 4) and dims[-1] != 1 for dims in call.dims)
    may_mask = re.search("cudnn|efficient|for_cpu|overrideable", name)
    if may_mask and count > (5 if "backward" in name else 3):
        return MASKED
    dropout = next((text for text in call.texts if re.fullmatch(r"\d\.\d*", text)), "0")
    return "it has dropout, which attention lacks" * (float(dropout) > 0)


def works_of(name: str, call: Arguments) -> tuple[Work, ...]:
    """What one call of an operator in READERS solves. Nothing, if no op of ksweep's fits."""
    try:
        found = [] if call.has_sparse() else READERS[name](call)
    except (LookupError, TypeError, ValueError, ZeroDivisionError):  # as for a nested tensor
        return ()
    if found and found[0].op.startswith("attention") and (lack := _attention_lacks(name, call)):
        return (Work(found[0], name, True, ARITHMETIC, lack),) * can_run(found[0])
    return tuple(Work(each, name) for each in found if can_run(each))


def sparse_product(operator: Operator) -> tuple[Work, ...]:
    """The trace has no count of entries, but below the product it has a view of their values."""
    if not re.fullmatch("aten::(addmv_?|addmm_?|mm)", operator.name):
        return ()
    views = (v for each in operator.tree() if each.name == "aten::values" for v in each.children)
    if not (view := next(views, None)) or not operator.args.has_sparse():
        return ()
    try:
        call, a = operator.args, int(operator.name != "aten::mm")
        (rows, _), (entries,) = call.dims[a], view.args.dims[0]
        found = spmv(call.dtype(a), rows, entries)
        is_other = prod(call.dims[a + 1][1:]) > 1 or call.is_complex(a) or bool(call.strides[a])
    except (LookupError, TypeError, ValueError, ZeroDivisionError):
        return ()
    stand_in = Work(found, operator.name, True, MEMORY, "spmv takes one real vector")
    return (stand_in if is_other else Work(found, operator.name),) * can_run(found)
