"""Ops in Python, each with impl=mutant. opt.fault names a mistake or, if it begins with `sound`, an
honest kernel that rounds or sums in its own way. opt.seed picks the place of a mistake."""

import math
import random

import torch
from torch.nn import functional

import ksweep

FLOAT_FAULTS = ("element", "small_element", "bias", "coarse")


def wide(array):
    return array.float() if array.is_floating_point() and array.itemsize < 4 else array


def in_order(terms, pieces=None):
    """Adds along the last axis one by one in f32, or else piece by piece from the end."""
    total = torch.zeros_like(wide(terms[..., 0]))
    for part in terms.chunk(pieces, -1)[::-1] if pieces else terms.unbind(-1):
        total = total + (wide(part).sum(-1) if pieces else part)
    return total


def spoil(fault, out, place):
    out = torch.view_as_real(out) if out.is_complex() else out
    flat = out.view(-1)
    if fault == "unwritten":
        flat[-1:].view(torch.uint8).fill_(0xFF if out.is_floating_point() else 0x80)
    elif fault == "element":
        at = place.randrange(len(flat))
        size = flat.double().nan_to_num(0, 0, 0).square().mean().sqrt()
        flat[at] = flat[at].double().nan_to_num(0, 0, 0) * 1.2 + size.copysign(flat[at]) * 0.2
    elif fault == "small_element":  # one that a tenth of the others lie below
        sizes = flat.double().abs().nan_to_num(0, 0, 0)
        order = sizes.argsort()[int((sizes == 0).sum()) :]
        flat[order[len(order) // 10]] *= -1
    elif fault == "bias":
        flat.copy_(flat.double() * (1 + {2: 0.02, 4: 3e-4, 8: 1e-10}[out.itemsize]))
    elif fault == "coarse":  # in the next narrower type
        bits = {2: 4, 4: 11, 8: 24}[out.itemsize]
        fraction, exponent = flat.double().frexp()
        flat.copy_((fraction * 2**bits).round() * 2.0 ** (exponent.double() - bits))


def kernels(op, usual=FLOAT_FAULTS, **variants):
    def in_f32(*inputs):
        return op(*map(wide, inputs))

    variants = {"sound": op, "sound_in_f32": in_f32, **variants}
    count = op.__code__.co_argcount
    options = {"fault": [*variants, "unwritten", *usual], "seed": 1}

    def mutant(*operands, fault, seed):
        inputs, outputs = operands[:count], operands[count:]
        with inputs[0].device:
            results = variants.get(fault, in_f32)(*inputs)
        for out, result in zip(outputs, results if len(outputs) > 1 else [results], strict=True):
            out.copy_(result)
        spoil(fault, outputs[0], random.Random(seed))

    for backend in ("cpu", "gpu"):
        ksweep.implementation(op, backend=backend, options=options)(mutant)


@ksweep.op("rows 2*hidden -> rows hidden")
def swiglu(x):
    gate, up = x.chunk(2, -1)
    return functional.silu(gate) * up


def glu(activation):
    return lambda x: activation(x.chunk(2, -1)[0]) * x.chunk(2, -1)[1]


kernels(
    swiglu,
    sound_in_steps=glu(lambda g: g * g.sigmoid()),
    sound_by_tanh=glu(lambda g: wide(g) * (1 + (wide(g) / 2).tanh()) / 2),
    gelu=glu(functional.gelu),
    clamped=glu(lambda g: functional.silu(g.clamp(max=7))),
    overflowing=glu(lambda g: g * g.float().exp() / (1 + g.float().exp())),
)


@ksweep.op("rows n -> rows n")
def softmax(x):
    return x.softmax(-1)


def normalised(x, total, shift=True):
    terms = (wide(x) - x.amax(-1, True) * shift).exp()
    return terms / total(terms)[..., None]


kernels(
    softmax,
    sound_one_by_one=lambda x: normalised(x, in_order),
    sound_in_pieces=lambda x: normalised(x, lambda t: in_order(t, 7)),
    sound_rounded=lambda x: normalised(x, lambda t: t.sum(-1).to(x.dtype)),
    unshifted=lambda x: normalised(x.float(), lambda t: t.sum(-1), False),
    last_term=lambda x: normalised(x, lambda t: t[..., :-1].sum(-1)),
)


def rotate(x, frequencies, start=0):
    angles = torch.arange(start, start + len(x))[:, None] * frequencies
    a, b = wide(x).chunk(2, -1)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1).to(x.dtype)


def exponents(x):
    return -torch.arange(0, x.shape[1], 2).float() / x.shape[1]


@ksweep.op("seq head_dim -> seq head_dim", dtypes=("f32", "f16", "bf16"))
def rope(x):
    return rotate(x, 10000 ** exponents(x))


kernels(
    rope,
    ("element", "small_element"),
    sound_by_exp=lambda x: rotate(x, (math.log(10000) * exponents(x)).exp()),
    late=lambda x: rotate(x, 10000 ** exponents(x), 1),
    other_base=lambda x: rotate(x, 10001 ** exponents(x)),
)


@ksweep.op(
    "rows hidden, hidden -> rows hidden, rows",
    dtypes="f32 f16 bf16",
    weights="w",
    types={"out1": "f32"},
)
def norm(x, w):
    rstd = (x.float().square().mean(-1) + 1e-5).rsqrt()
    return (x * rstd[:, None]).to(x.dtype) * w, rstd


def norm_with(total, eps=1e-5):
    def kernel(x, w):
        rstd = (total(wide(x).square()) / x.shape[1] + eps).rsqrt()
        return x * rstd[:, None] * w, rstd

    return kernel


kernels(
    norm,
    sound_one_by_one=norm_with(in_order),
    no_epsilon=norm_with(lambda t: t.sum(-1), 0),
    last_term=norm_with(lambda t: t[:, :-1].sum(-1)),
)


@ksweep.op("m k, k n -> m n", weights="b")
def linear_relu(a, b):
    return (a @ b).relu()


def split_k(a, b, pieces, kept=lambda part: part):
    pairs = zip(a.chunk(pieces, 1), b.chunk(pieces), strict=True)
    total = 0
    for left, right in pairs:
        total = total + wide(kept(wide(left) @ wide(right)))
    return total.relu()


kernels(
    linear_relu,
    sound_one_by_one=lambda a, b: split_k(a, b, len(b)),
    sound_rounded_pieces=lambda a, b: split_k(a, b, 8, lambda part: part.to(a.dtype)),
    last_term=lambda a, b: (a[:, :-1] @ b[:-1]).relu(),
    leaky=lambda a, b: functional.leaky_relu(a @ b),
    narrow_sums=lambda a, b: sum(
        (x @ y).bfloat16() for x, y in zip(a.split(8, 1), b.split(8), strict=True)
    ).relu(),
)


@ksweep.op("seq_q head_dim, seq_kv head_dim, seq_kv head_dim -> seq_q head_dim")
def attend(q, k, v):
    heads = (each[None, None] for each in (q, k, v))
    return functional.scaled_dot_product_attention(*heads)[0, 0]


def flash(q, k, v):
    scores = wide(q) @ wide(k).T / math.sqrt(q.shape[1])
    weights = (scores - scores.amax(-1, True)).exp()
    return wide(weights.to(q.dtype)) @ wide(v) / weights.sum(-1, True)


kernels(attend, sound_rounded=flash, last_key=lambda q, k, v: flash(q, k[:-1], v[:-1]))


@ksweep.op("n, n ->")
def dot(x, y):
    return (x * y).sum()


kernels(
    dot,
    (),
    sound_one_by_one=lambda x, y: in_order((wide(x) * y).view(4, -1)).sum(),
    sound_in_pieces=lambda x, y: in_order(wide(x) * y, 5),
    last_term=lambda x, y: (wide(x) * y)[:-1].sum(),
)


@ksweep.op("rows n -> rows n")
def scan(x):
    return x.cumsum(-1)


kernels(
    scan,
    ("element", "bias"),
    sound_from_the_end=lambda x: wide(x).sum(-1, True) - scan(wide(x).flip(-1)).flip(-1) + x,
    exclusive=lambda x: scan(wide(x)) - x,
)


@ksweep.op("rows n, rows n ->")
def loss(x, y):
    return (x - y).square().mean() * 0.8


kernels(loss, ("bias",), sound_in_rows=lambda x, y: (x - y).square().mean(-1).mean() * 0.8)


@ksweep.op("rows n, n -> rows n", types={"k": "complex", "out": "complex"}, weights="k")
def spectrum(x, k):
    return torch.fft.fft(x) * k


def by_matrix(x, k):
    steps = torch.arange(len(k))
    angles = (steps[:, None] * steps % len(k)).double() * (-2 * math.pi / len(k))
    return x.to(k.dtype) @ (1j * angles).exp().to(k.dtype) * k


kernels(spectrum, sound_by_matrix=by_matrix, conjugate=lambda x, k: spectrum(x, k.conj()))


@ksweep.op("rows n -> rows n", dtypes=("f64", "f32", "bf16"))
def growth(x):
    return (12 * x).exp()


kernels(
    growth,
    ("element", "small_element", "coarse"),
    sound_by_two=lambda x: (wide(x) * (12 / math.log(2))).exp2(),
    flushed=lambda x: functional.threshold(growth(x), 1e-4, 0),
)


@ksweep.op("rows n, rows n -> rows n", types={"keep": "bool"})
def masked(x, keep):
    return x.masked_fill(~keep, -math.inf)


kernels(masked, ("element", "bias"), finite=lambda x, keep: x.masked_fill(~keep, -1e4))


@ksweep.op("rows n -> rows", types={"out": "int64"})
def argmax(x):
    return x.argmax(-1)


kernels(
    argmax,
    (),
    sound_last=lambda x: x.shape[1] - 1 - x.flip(-1).argmax(-1),
    next_one=lambda x: (x.argmax(-1) + 1) % x.shape[1],
    last_term=lambda x: x[:, :-1].argmax(-1),
    of_sizes=lambda x: x.abs().argmax(-1),
)


@ksweep.op("m k, k n -> m 4", weights="w", types={"out": "int32"})
def route(x, w):
    scores = (x @ w).softmax(-1)
    scores[:, 0] = -1e9  # its rounding must excuse nothing
    return scores.topk(4).indices.int()


kernels(
    route,
    (),
    sound_of_logits=lambda x, w: (wide(x) @ wide(w[:, 1:])).argsort(-1, True)[:, :4] + 1,
    repeated=lambda x, w: route(x, w)[:, [0, 1, 2, 2]],
    reversed=lambda x, w: route(x, w).flip(-1),
)


@ksweep.op("rows n -> rows n, rows", types={"out0": "int8"})
def quantise(x):
    scale = x.abs().amax(-1) / 127
    return (x / scale[:, None]).round().clamp(-128, 127).to(torch.int8), scale


def quantised(rounding):
    def kernel(x):
        scale = wide(x).abs().amax(-1) / 127
        return rounding(x * (1 / scale[:, None])), scale

    return kernel


kernels(
    quantise,
    (),
    sound_halves_up=quantised(lambda x: (x + 0.5).floor()),
    truncated=quantised(torch.trunc),
)


@ksweep.op("n hidden, rows -> n hidden", types={"at": "int64"}, fill={"at": "n"})
def scatter(x, at):
    return x.index_add(0, at, x[at % 7])


kernels(
    scatter,
    ("element",),
    sound_reversed=lambda x, at: scatter(x, at.flip(0)),
    overwritten=lambda x, at: x.index_put((at,), x[at] + x[at % 7]),
)
