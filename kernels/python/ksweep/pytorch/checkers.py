"""The checkers of the built-in ops on the backend torch: plain twins in f64, a piece at a time.

They take other ways than impl=torch does, so that a fault does not repeat itself where the case's
type is f64 too.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from ksweep import abi
from ksweep.failures import Unsupported
from ksweep.pytorch import contents
from ksweep.pytorch.contents import slices
from ksweep.pytorch.memory import Memory

EPS = 1e-5

Piece = tuple[slice, ...]
ALL = slice(None)


class Job:
    """A ks_check. Its operands are tensors with the op's axes."""

    def __init__(self, check: abi.Check, memory: Memory) -> None:
        params = check.problem.contents.params
        self.comparisons = check.comparisons
        self.params: dict[str, int] = {
            name.decode(): params.values[i].integer
            for i, name in enumerate(abi.until_null(params.names))
        }
        self.operands = [
            contents.tensor_of(operand, memory.bytes_at(check.operands[i], operand.size_bytes))
            for i, operand in enumerate(check.work.contents.listed())
        ]
        self.room = contents.piece_length(memory.platform.device)

    def pieces(self, dims: Sequence[int], scalars_each: int) -> Iterator[Piece]:
        """Cuts up `dims`, whose every position stands for that many scalars."""
        return contents.cuts(dims, self.room // scalars_each)

    def compare(self, output: int, piece: Piece, expected: Tensor) -> None:
        """As ks_compare(), for each scalar of a piece of an output."""
        output %= len(self.operands)
        whole, comparison = self.operands[output], self.comparisons[output]
        got = whole[piece]
        expected = expected.reshape(got.shape)
        errors = (got.double() - expected).abs_()
        errors.sub_(expected.abs(), alpha=comparison.allowed_ratio)
        errors = errors.nan_to_num_(math.inf, math.inf).contiguous()
        corner = [part.start or 0 for part in piece] + [0] * (got.ndim - len(piece))
        worst, place = (each.item() for each in errors.view(-1).max(0))
        if worst > comparison.worst_error:
            comparison.worst_error = worst
            comparison.worst_index = sum(
                (start + int(place) // step % dim) * stride
                for start, step, dim, stride in zip(
                    corner, errors.stride(), got.shape, whole.stride(), strict=True
                )
            )
        if worst > comparison.allowed_error:
            add_bad(comparison, errors > comparison.allowed_error, corner)
        comparison.checked += got.numel()


def add_bad(comparison: abi.Comparison, is_bad: Tensor, corner: list[int]) -> None:
    for axis, start in enumerate(corner):
        places = is_bad.movedim(axis, 0).reshape(is_bad.shape[axis], -1).any(1).nonzero()
        first, last = start + int(places[0]), start + int(places[-1])
        if comparison.bad_count == 0 or first < comparison.first[axis]:
            comparison.first[axis] = first
        comparison.last[axis] = max(comparison.last[axis], last)
    comparison.bad_count += int(is_bad.sum())


def copy(job: Job) -> None:
    source = job.operands[0]
    for piece in job.pieces(source.shape, 1):
        job.compare(-1, piece, source[piece].double())


def product_of(a: Tensor, b: Tensor) -> Tensor:
    """Of batches of matrices. Complex ones have a last axis for the parts."""
    if a.ndim == 3:
        return (b.mT @ a.mT).mT
    parts = torch.einsum("gmka,gknb->abgmn", a, b)
    return torch.stack((parts[0, 0] - parts[1, 1], parts[0, 1] + parts[1, 0]), -1)


def products(job: Job, a: Tensor, b: Tensor) -> Iterator[tuple[Piece, Tensor]]:
    side = math.isqrt(job.room)
    (batch, m, k), n = a.shape[:3], b.shape[2]
    count = max(job.room // max(m * k, k * n, m * n), 1)
    for group, rows, columns in itertools.product(*map(slices, (batch, m, n), (count, side, side))):
        parts = (
            product_of(a[group, rows, terms].double(), b[group, terms, columns].double())
            for terms in slices(k, job.room // min(max(m, n), side))
        )
        yield (group, rows, columns), sum(parts, next(parts))


def matmul(job: Job) -> None:
    for piece, product in products(job, *job.operands[:2]):
        job.compare(-1, piece, product)


def matmul_bias_relu(job: Job) -> None:
    x, w, bias, _ = job.operands
    for piece, product in products(job, x[None], w[None]):
        job.compare(-1, piece[1:], (product + bias[piece[2]]).relu_())


def triad(job: Job) -> None:
    b, c, _ = job.operands
    for piece in job.pieces(b.shape, 1):
        job.compare(-1, piece, b[piece].double() + 3 * c[piece].double())


def gather(job: Job) -> None:
    table, places, _ = job.operands
    for piece in job.pieces(places.shape, 1):
        job.compare(-1, piece, table[places[piece].long()].double())


def spmv(job: Job) -> None:
    x = job.operands[3]
    columns, values = (each.view(len(x), -1) for each in job.operands[1:3])
    for piece in job.pieces(x.shape, job.params["per_row"]):
        job.compare(-1, piece, (values[piece].double() * x[columns[piece].long()]).sum(1))


class Convolution:
    """Its tensors have an axis for the groups: images by group, channel, row and column, and
    filters by group, filter, channel, row and column."""

    def __init__(self, job: Job, x: Tensor, w: Tensor, y: Tensor) -> None:
        self.params, groups = job.params, job.params["groups"]
        self.x, self.y = (images.unflatten(1, (groups, -1)) for images in (x, y))
        self.w = w.unflatten(0, (groups, -1))
        self.pieces = job.pieces(x.shape[:1], max(x[0].numel(), y[0].numel()))

    def reach(self, axis: int, name: str) -> Iterator[tuple[int, slice, slice]]:
        """Each tap along an axis, and the pixels of X and of Y that it joins."""
        stride, pad, gap = (self.params[f"{key}_{name}"] for key in ("stride", "pad", "dilation"))
        for tap in range(self.w.shape[axis]):
            shift = tap * gap - pad
            first = max(-(shift // stride), 0)
            last = min((self.x.shape[axis] - 1 - shift) // stride, self.y.shape[axis] - 1)
            if first <= last:
                in_x = slice(first * stride + shift, last * stride + shift + 1, stride)
                yield tap, in_x, slice(first, last + 1)

    def taps(self, x: Tensor, w: Tensor, y: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Views of the three, for each tap."""
        for down, across in itertools.product(self.reach(3, "h"), self.reach(4, "w")):
            tap, in_x, in_y = ((..., *pair) for pair in zip(down, across, strict=True))
            yield x[in_x], w[tap], y[in_y]


def zeros_like(tensor: Tensor) -> Tensor:
    return tensor.new_zeros(tensor.shape, dtype=torch.float64)


def conv2d(job: Job) -> None:
    conv = Convolution(job, job.operands[0], job.operands[1], job.operands[-1])
    filters = conv.w.double()
    for piece in conv.pieces:
        sums = zeros_like(conv.y[piece])
        for x, w, y in conv.taps(conv.x[piece].double(), filters, sums):
            y.add_(torch.einsum("ngchw,goc->ngohw", x, w))
        if job.params["bias"]:
            sums += job.operands[2].view(*sums.shape[1:3], 1, 1)
        job.compare(-1, piece, sums)


def conv2d_backward_data(job: Job) -> None:
    conv = Convolution(job, *reversed(job.operands))
    filters = conv.w.double()
    for piece in conv.pieces:
        sums = zeros_like(conv.x[piece])
        for dx, w, dy in conv.taps(sums, filters, conv.y[piece].double()):
            dx.add_(torch.einsum("ngohw,goc->ngchw", dy, w))
        job.compare(-1, piece, sums)


def conv2d_backward_weights(job: Job) -> None:
    conv = Convolution(job, job.operands[0], job.operands[2], job.operands[1])
    sums, dbias = zeros_like(conv.w), zeros_like(conv.y[0, :, :, 0, 0])
    for piece in conv.pieces:
        gradients = conv.y[piece].double()
        dbias += gradients.sum((0, 3, 4))
        for x, dw, dy in conv.taps(conv.x[piece].double(), sums, gradients):
            dw.add_(torch.einsum("ngohw,ngchw->goc", dy, x))
    job.compare(2, (), sums)
    if job.params["bias"]:
        job.compare(3, (), dbias)


def normalised_pieces(job: Job) -> Iterator[tuple[Piece, list[int]]]:
    """Some rows, or some channels of all images; and the axes along which they have a mean."""
    x = job.operands[0]
    axis, others = (0, [1]) if x.ndim == 2 else (1, [0, 2, 3])
    for (lines,) in job.pieces([x.shape[axis]], x.numel() // x.shape[axis]):
        yield ((lines, ALL) if axis == 0 else (ALL, lines)), others


def spread_out(vector: Tensor, like: Tensor, axis: int) -> Tensor:
    return vector.double().view([-1 if i == axis else 1 for i in range(like.ndim)])


def norm(job: Job) -> None:
    for piece, axes in normalised_pieces(job):
        x = job.operands[0][piece].double()
        scale, shift = (spread_out(each[piece[1]], x, 1) for each in job.operands[1:3])
        mean = x.mean(axes, keepdim=True)
        centred = x - mean
        centred -= centred.mean(axes, keepdim=True)
        rstd = 1 / (centred.square().mean(axes, keepdim=True) + EPS).sqrt()
        job.compare(3, piece, centred.mul_(rstd).mul_(scale).add_(shift))
        for output, expected in zip(range(4, len(job.operands)), (mean, rstd), strict=False):
            job.compare(output, piece[1:], expected)


def rms_norm(job: Job) -> None:
    for piece, axes in normalised_pieces(job):
        x = job.operands[0][piece].double()
        rms = (x.square().mean(axes, keepdim=True) + EPS).sqrt()
        job.compare(-1, piece, (x / rms).mul_(job.operands[1]))


def norm_backward(job: Job) -> None:
    dscale, dshift = map(zeros_like, job.operands[-2:])
    for piece, axes in normalised_pieces(job):
        dy, x = (each[piece].double() for each in job.operands[:2])
        axis = 1 - axes[0]
        mean, rstd = (spread_out(each[piece[axis]], x, axis) for each in job.operands[3:5])
        n, g = (x - mean).mul_(rstd), dy * spread_out(job.operands[2][piece[1]], x, 1)
        centred = g - g.mean(axes, keepdim=True) - n * (g * n).mean(axes, keepdim=True)
        job.compare(-3, piece, centred.mul_(rstd))
        summed = [0, *range(2, x.ndim)]
        dscale[piece[1]] += (dy * n).sum(summed)
        dshift[piece[1]] += dy.sum(summed)
    job.compare(-2, (), dscale)
    job.compare(-1, (), dshift)


def transform(signals: Tensor, axis: int, inverse: bool) -> Tensor:
    """By the transform of the other direction."""
    opposite = torch.fft.fft if inverse else torch.fft.ifft
    result: Tensor = opposite(signals.conj(), dim=axis, norm="backward" if inverse else "forward")
    return result.conj().resolve_conj()


def fft(job: Job) -> None:
    source, out = job.operands
    is_r2c, is_c2r = (job.params["kind"] == kind for kind in (1, 2))
    last = out.ndim - 1 if is_c2r else out.ndim - 2
    for piece in job.pieces(out.shape[:1], 2 * out[0].numel()):
        given = source[piece].double()
        points = given.to(torch.complex128) if is_r2c else torch.view_as_complex(given)
        for axis in range(1, last + 1):
            if is_c2r and axis == last:
                mirrored = points[..., 1 : (out.shape[last] + 1) // 2].flip(-1).conj()
                points = torch.cat((points, mirrored), -1)
            points = transform(points, axis, bool(job.params["inverse"]))
        kept = points[..., : out.shape[last]]
        job.compare(-1, piece, kept.real if is_c2r else torch.view_as_real(kept))


class Attention:
    """A piece of the queries is some positions in all the heads that share some key heads."""

    def __init__(self, job: Job) -> None:
        self.job, (q, k) = job, job.operands[:2]
        self.group, self.scale = q.shape[1] // k.shape[1], q.shape[3] ** -0.5
        self.queries, self.keys = q.shape[2], k.shape[2]
        self.width = max(k.shape[2:])
        rows = max(self.group * self.queries, q.shape[3])
        self.key_pieces = job.pieces(k.shape[:2], rows * self.width)

    def query_pieces(self, key_piece: Piece) -> Iterator[Piece]:
        sequences, key_heads = key_piece
        heads = slice(key_heads.start * self.group, key_heads.stop * self.group)
        for (positions,) in self.job.pieces([self.queries], self.group * self.width):
            yield sequences, heads, positions

    def rows(self, operand: int, piece: Piece) -> Tensor:
        """By sequence, key head and query."""
        by_head = self.job.operands[operand][piece].double()
        return by_head.unflatten(1, (-1, self.group)).flatten(2, 3)

    def scores(self, q: Tensor, k: Tensor, piece: Piece) -> Tensor:
        scores = (q @ k.mT).mul_(self.scale)
        if not self.job.params["causal"]:
            return scores
        last_keys = torch.arange(piece[2].start, piece[2].stop, device=q.device).repeat(self.group)
        keys = torch.arange(self.keys, device=q.device) - (self.keys - self.queries)
        return scores.masked_fill_(keys > last_keys[:, None], -math.inf)


def attention(job: Job) -> None:
    whole = Attention(job)
    for key_piece in whole.key_pieces:
        k, v = (each[key_piece].double() for each in job.operands[1:3])
        for piece in whole.query_pieces(key_piece):
            job.compare(-1, piece, whole.scores(whole.rows(0, piece), k, piece).softmax(-1) @ v)


def attention_backward(job: Job) -> None:
    whole = Attention(job)
    for key_piece in whole.key_pieces:
        k, v = (each[key_piece].double() for each in job.operands[1:3])
        dk, dv = zeros_like(k), zeros_like(v)
        for piece in whole.query_pieces(key_piece):
            q, o, lse, do = (whole.rows(operand, piece) for operand in (0, 3, 4, 5))
            p = whole.scores(q, k, piece).sub_(lse[..., None]).exp_()
            ds = (do @ v.mT).sub_((do * o).sum(-1, keepdim=True)).mul_(p).mul_(whole.scale)
            job.compare(-3, piece, ds @ k)
            dk += ds.mT @ q
            dv += p.mT @ do
        job.compare(-2, key_piece, dk)
        job.compare(-1, key_piece, dv)


TWINS = (copy, matmul, matmul_bias_relu, fft, rms_norm, attention, attention_backward)
CHECKERS: dict[str, Callable[[Job], None]] = {
    **{each.__name__: each for each in TWINS},
    **{each.__name__: each for each in (conv2d, conv2d_backward_data, conv2d_backward_weights)},
    **{each.__name__: each for each in (triad, gather, spmv)},
    **dict.fromkeys(("layer_norm", "batch_norm"), norm),
    **dict.fromkeys(("layer_norm_backward", "batch_norm_backward"), norm_backward),
}


def check(job: abi.Check, memory: Memory) -> None:
    checker = CHECKERS.get(job.op.decode())
    if checker is None or not memory.platform.has_type("f64"):
        raise Unsupported("the backend torch has no checker for this op on this device")
    checker(Job(job, memory))
