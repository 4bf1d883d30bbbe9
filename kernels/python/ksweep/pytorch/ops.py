"""impl=torch: each op as a PyTorch user would write it.

Each function takes one set of operands, and gives the call that is timed. Where PyTorch cannot
write to `out` without a copy, the call returns its results instead.
"""

import functools
import inspect
import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ksweep.bridge import remark, taken_by
from ksweep.declaring import Call, Implementation
from ksweep.failures import Unsupported
from ksweep.pytorch import memory_test, scientific
from ksweep.pytorch.backend import opened
from ksweep.pytorch.compiling import compiled
from ksweep.pytorch.kernel_names import kernels_of, operators_of
from ksweep.pytorch.platforms import Host, Platform

EPS = 1e-5

# In a graph, NVIDIA's driver leaves a larger copy to an engine that is a fifth slower.
PIECE_BYTES = 256 << 20
CALIBRATION_TICKS = 1_000_000

# PyTorch raises the same RuntimeError for a case that it declines and for one that goes wrong.
REFUSALS = re.compile(
    r"not (currently )?implemented for|NOT_SUPPORTED|Unsupported dtype|(only|doesn't) support|"
    r"divisible by|needs to be (greater|a mul)|Only multiplication of|more than 1 value per|"
    r"unless the CPU tensor is pinned|with arguments from the '\w+' backend|but found ComplexHalf|"
    r"Invalid scaling configuration"
)

aten = torch.ops.aten


@functools.cache
def constant(value: float, device: torch.device) -> Tensor:
    return torch.full((), value, device=device)


def has_fnuz(device: torch.device) -> bool:
    is_amd = device.type == "cuda" and torch.version.hip
    return bool(is_amd and "gfx94" in torch.cuda.get_device_properties(device).gcnArchName)


def fp8_matmul(a: Tensor, b: Tensor, out: Tensor) -> Call:
    scale = 1.0
    if has_fnuz(a.device):  # the same bits mean half as much there; no input is -0, its NaN
        a, b, scale = a.view(torch.float8_e4m3fnuz), b.view(torch.float8_e4m3fnuz), 2.0
        remark("the same values in the FNUZ encoding of fp8")
    scales = [constant(scale, a.device)] * 2
    return partial(torch._scaled_mm, a, b, *scales, out_dtype=out.dtype, out=out)


def matmul(a: Tensor, b: Tensor, out: Tensor, *, dtype: str, batch: int) -> Call:
    if batch > 1 and dtype in ("fp8", "int8"):
        raise Unsupported(f"PyTorch has no batched {dtype} product")
    if batch > 1:
        return partial(torch.bmm, a, b, out=out)
    if dtype == "fp8":
        return fp8_matmul(a[0], b[0], out[0])
    return partial(torch._int_mm if dtype == "int8" else torch.mm, a[0], b[0], out=out[0])


def matmul_bias_relu(x: Tensor, w: Tensor, bias: Tensor, y: Tensor | None, *, dtype: str) -> Call:
    if dtype == "fp8":
        raise Unsupported("PyTorch's fp8 product needs W transposed")
    return lambda: torch.addmm(bias, x, w, out=y).relu_()


def copy(source: Tensor, out: Tensor) -> Call:
    length = len(out) if out.is_cpu or source.is_cpu else PIECE_BYTES // out.itemsize
    pairs = list(zip(out.split(length), source.split(length), strict=True))

    def call() -> None:
        for to, piece in pairs:
            to.copy_(piece, non_blocking=True)

    return call


def spin_s(platform: Platform, ticks: int) -> float:
    start, end = platform.event(), platform.event()
    platform.spin(CALIBRATION_TICKS)  # holds the first event back while the host queues the rest
    start.record()
    platform.spin(ticks)
    end.record()
    end.synchronize()
    return 1e-3 * float(start.elapsed_time(end))


def wait(*, us: int, platform: Platform) -> Call:
    """PyTorch's kernel counts ticks, whose length is measured for each case."""
    if us == 0:
        return partial(torch.neg_, torch.zeros(1, device=platform.device))
    none_s, some_s = (min(spin_s(platform, n) for _ in range(5)) for n in (0, CALIBRATION_TICKS))
    return partial(platform.spin, round(1e-6 * us * CALIBRATION_TICKS / (some_s - none_s)))


def fft(signal: Tensor, out: Tensor, *, kind: str, inverse: bool) -> Call:
    name = {"r2c": "rfft", "c2r": "irfft"}.get(kind, "ifft" if inverse else "fft")
    extents = (out if kind == "c2r" else signal).shape[1:]
    norm = "forward" if inverse else "backward"
    if len(extents) == 1:  # a shorter way through PyTorch
        return partial(getattr(torch.fft, name), signal, extents[0], norm=norm)
    return partial(getattr(torch.fft, f"{name}n"), signal, extents, norm=norm)


def layer_norm(x: Tensor, scale: Tensor, shift: Tensor, y: Tensor) -> Call:
    return partial(functional.layer_norm, x, scale.shape, scale, shift, EPS)


def rms_norm(x: Tensor, scale: Tensor, y: Tensor) -> Call:
    return partial(functional.rms_norm, x, scale.shape, scale, EPS)


def layer_norm_backward(
    dy: Tensor, x: Tensor, scale: Tensor, mean: Tensor, rstd: Tensor, *_: Tensor
) -> Call:
    if x.is_cpu and mean.dtype != x.dtype:
        raise Unsupported("on a CPU, PyTorch saves the mean and rstd in X's type")
    saved = mean[:, None], rstd[:, None]
    return partial(
        aten.native_layer_norm_backward.default,
        dy,
        x,
        scale.shape,
        *saved,
        scale,
        scale,
        [True] * 3,
    )


def normalise_batch(x: Tensor, scale: Tensor, shift: Tensor) -> Any:
    """What functional.batch_norm calls. It also gives the statistics, and the library it chose."""
    return torch._batch_norm_impl_index(x, scale, shift, None, None, True, 0.0, EPS, True)


def batch_norm(x: Tensor, scale: Tensor, shift: Tensor, *_: Tensor) -> Call:
    return lambda: normalise_batch(x, scale, shift)[:3]


def batch_norm_backward(
    dy: Tensor, x: Tensor, scale: Tensor, *saved: Tensor, state: dict[str, Any]
) -> Call:
    if "reserve" not in state:
        state["reserve"], state["library"] = normalise_batch(x, scale, scale)[3:]
    return partial(
        aten._batch_norm_impl_index_backward.default,
        *(state["library"], x, dy, scale, None, None, *saved[:2]),
        *(True, EPS, [True] * 3, state["reserve"]),
    )


def geometry(params: dict[str, Any]) -> list[tuple[int, int]]:
    return [(params[f"{name}_h"], params[f"{name}_w"]) for name in ("stride", "pad", "dilation")]


def conv2d(x: Tensor, w: Tensor, *rest: Tensor, **params: Any) -> Call:
    bias = rest[0] if params["bias"] else None
    return partial(functional.conv2d, x, w, bias, *geometry(params), params["groups"])


def conv_gradients(dy: Tensor, x: Tensor, w: Tensor, which: slice, params: dict[str, Any]) -> Call:
    """Of X, W and the bias. The one whose gradient is wanted lends only its shape and layout."""
    mask = [i in range(3)[which] for i in range(3)]
    arguments = (dy, x, w, [len(w)], *geometry(params), False, (0, 0), params["groups"], mask)
    return lambda: aten.convolution_backward.default(*arguments)[which]


def conv2d_backward_data(dy: Tensor, w: Tensor, dx: Tensor, **params: Any) -> Call:
    return conv_gradients(dy, dx, w, slice(0, 1), params)


def conv2d_backward_weights(x: Tensor, dy: Tensor, dw: Tensor, *_: Tensor, **params: Any) -> Call:
    return conv_gradients(dy, x, dw, slice(1, 2 + params["bias"]), params)


def attention(q: Tensor, k: Tensor, v: Tensor, *_: Tensor, causal: bool) -> Call:
    """PyTorch's is_causal aligns the mask to the first key, and the op to the last."""
    queries, keys = q.shape[2], k.shape[2]
    mask = None
    if causal and 1 < queries < keys:
        from torch.nn.attention.bias import causal_lower_right  # takes seconds

        mask = causal_lower_right(queries, keys)
    return partial(
        functional.scaled_dot_product_attention,
        *(q, k, v, mask),
        is_causal=causal and queries == keys,
        enable_gqa=q.shape[1] != k.shape[1],
    )


def attention_gradient(given: list[Tensor], causal: bool) -> tuple[Any, float]:
    """The backward node of whichever fused attention PyTorch picks, and the factor by which its LSE
    differs from the op's: AOTriton's has been in base 2. A hook hands the node what is in `given`
    at the time (Q, K, V, O and LSE) in place of the tensors that one forward pass saved."""
    q, k, v, _, lse = given
    places: dict[int, int] = {}

    def unpack(saved: Tensor) -> Tensor:
        place = places.get(saved.data_ptr())
        return saved if place is None else given[place].view(saved.shape)

    with torch.autograd.graph.saved_tensors_hooks(Tensor.detach, unpack):
        o = attention(*(each.detach().requires_grad_() for each in (q, k, v)), causal=causal)()
    node = o.grad_fn
    saved = getattr(node, "_saved_logsumexp", getattr(node, "_saved_log_sumexp", None))
    if saved is not None and saved.numel() == lse.numel():
        places.update({each.data_ptr(): i for i, each in enumerate((q, k, v, o, saved))})
        scores = (k[0, 0].float() * q[0, 0, -1]).sum(1) * q.shape[3] ** -0.5
        theirs, ours = saved.reshape(lse.shape)[0, 0, -1].item(), scores.logsumexp(0).item()
        error, factor = min((abs(theirs - each * ours), each) for each in (1, math.log2(math.e)))
        if error <= 0.05:
            return node, factor
    raise Unsupported("PyTorch has no fused kernel for this case that takes the op's LSE")


def attention_backward(*operands: Tensor, causal: bool, state: dict[str, Any]) -> Call:
    if "node" not in state:
        state["given"] = list(operands[:5])
        state["node"], state["factor"] = attention_gradient(state["given"], causal)
        if state["factor"] != 1:
            remark("the kernel takes the LSE in base 2, and each call converts it")

    def call() -> Any:
        lse = operands[4] if state["factor"] == 1 else operands[4] * state["factor"]
        state["given"][:] = *operands[:4], lse
        with torch.no_grad():
            return state["node"](operands[5])[:3]

    return call


WRITING: list[Callable[..., Call]] = [matmul, matmul_bias_relu, copy, wait]
WRITING += [scientific.triad, scientific.gather, scientific.spmv]
RETURNING: list[Callable[..., Call]] = [
    *(fft, layer_norm, rms_norm, layer_norm_backward, batch_norm, batch_norm_backward),
    *(conv2d, conv2d_backward_data, conv2d_backward_weights, attention, attention_backward),
    *(scientific.solve, scientific.eigh),
]


def returning(function: Callable[..., Call]) -> Callable[..., Call]:
    """Of a function that gives a partial call with `out=`."""

    @functools.wraps(function)
    def bind(*operands: Tensor, **keywords: Any) -> Call:
        call: Any = function(*operands, **keywords)
        without_out, shape = partial(call, out=None), operands[-1].shape
        return lambda: without_out().view(shape)

    return bind


def returned_matmul_bias_relu(x: Tensor, w: Tensor, bias: Tensor, y: Tensor, *, dtype: str) -> Call:
    return matmul_bias_relu(x, w, bias, None, dtype=dtype)


def whole_copy(source: Tensor, out: Tensor) -> Call:
    return lambda: out.copy_(source, non_blocking=True)


def traceable_batch_norm(x: Tensor, scale: Tensor, shift: Tensor, *_: Tensor) -> Call:
    return partial(aten.native_batch_norm.default, x, scale, shift, None, None, True, 0.0, EPS)


def traceable_batch_norm_backward(dy: Tensor, x: Tensor, scale: Tensor, *saved: Tensor) -> Call:
    arguments = (dy, x, scale, None, None, *saved[:2], True, EPS, [True] * 3)
    return partial(aten.native_batch_norm_backward.default, *arguments)


def refusing(why: str) -> Callable[..., Call]:
    def bind(*_: Tensor) -> Call:
        raise Unsupported(f"torch.compile {why}")

    return bind


# Under torch.compile, `out=` costs a copy, and the choice of a library cannot be traced.
TO_COMPILE: dict[Callable[..., Call], Callable[..., Call]] = {
    **{each: returning(each) for each in (matmul, scientific.triad, scientific.gather)},
    matmul_bias_relu: returned_matmul_bias_relu,
    copy: whole_copy,
    batch_norm: traceable_batch_norm,
    batch_norm_backward: traceable_batch_norm_backward,
    attention_backward: refusing("calls the fused kernel that impl=torch does, by autograd alone"),
    scientific.spmv: refusing("takes no sparse tensors"),
}


def check_nhwc(results: Any, dtype: str) -> None:
    """No switch tells whether PyTorch converts to NCHW, but its result's layout does."""
    images = results if isinstance(results, Tensor) else results[0]
    if images.is_contiguous(memory_format=torch.channels_last):
        return
    if images.is_cuda and torch.version.hip and dtype != "f64":
        raise Unsupported("PyTorch converts NHWC to NCHW; is PYTORCH_MIOPEN_SUGGEST_NHWC not 1?")
    remark("PyTorch converts NHWC to NCHW in each call, and leaves its result so")


def implementation_of(op: str, function: Callable[..., Call], backend: str) -> Implementation:
    signature = inspect.signature(function)

    def bind(*operands: Tensor, **offer: Any) -> Call:
        offer["platform"] = platform_of(backend)
        if offer["dtype"] == "tf32" and op != "copy":
            require_tf32(backend)
        call = function(*operands, **taken_by(signature, len(operands), offer))
        if offer.get("layout") == "nhwc" and "layout" not in offer["state"]:
            offer["state"]["layout"] = "checked"
            check_nhwc(call(), offer["dtype"])
        return call

    return Implementation(
        *(op, backend, "torch", bind, inspect.signature(bind)),
        returns=function not in (*WRITING, whole_copy),
        handles=("complex", *signature.parameters),  # the tensors' types say so
        waits=op == "eigh",
        sums_vary=backend != "cpu" and op.startswith(("conv2d_backward", "attention_backward")),
        name_kernels=operators_of if op == "eigh" else kernels_of,
        refusals=REFUSALS,
    )


def platform_of(backend: str) -> Platform:
    return opened().platform if backend == "torch" else Host() if backend == "cpu" else Platform()


def require_tf32(backend: str) -> None:
    if not platform_of(backend).has_type("tf32"):
        raise Unsupported("PyTorch has no tf32 on this device")


def implementations() -> list[Implementation]:
    pairs = [(each, name) for each in WRITING + RETURNING for name in ("cpu", "cuda", "torch")]
    return [
        *(implementation_of(each.__name__, each, name) for each, name in pairs),
        *(
            compiled(implementation_of(each.__name__, TO_COMPILE.get(each, each), name))
            for each, name in pairs
        ),
        memory_test.implementation(),
    ]
