"""impl=mutant: PyTorch's kernel for each op and backend, with the mistake that opt.fault names.

opt.seed picks the place. The faults `sound` and `plain` make no mistake, and those that begin with
`complex` are for complex operands.
"""

import dataclasses
import functools
import inspect
import math
import random

import torch

from ksweep.pytorch import ops

EPS = 1e-5
NORMS = ("layer_norm", "rms_norm", "batch_norm")
NORM_GRADIENTS = ("layer_norm_backward", "batch_norm_backward")
OUTPUT_COUNTS = dict.fromkeys((*NORM_GRADIENTS, "batch_norm", "attention_backward"), 3)
OUTPUT_COUNTS["eigh"] = 2

# Zeroing one slice of an input loses a term of each sum: (input, its axes, the outputs affected).
TERMS = {
    "matmul": [(0, (2,), (0,))],
    "matmul_bias_relu": [(0, (1,), (0,))],
    "conv2d": [(1, (1, 2, 3), (0,))],
    "conv2d_backward_data": [(1, (0, 2, 3), (0,))],
    "conv2d_backward_weights": [(1, (0, 2, 3), (0,))],
    "fft": [(0, (1,), (0,))],
    "attention": [(2, (2,), (0,))],
    "attention_backward": [(1, (2,), (0,)), (5, (2,), (1, 2))],
    "layer_norm_backward": [(0, (0,), (1, 2))],
    "triad": [(1, (0,), (0,))],
    "spmv": [(2, (0,), (0,))],
    "solve": [(0, (0, 1), (0,))],
}

faults = {}


def fault(*only):
    def register(function):
        faults[function.__name__] = function, only
        return function

    return register


class Call:
    def __init__(self, impl, operands, params):
        self.impl, self.op, self.params = impl, impl.op, params
        outputs = OUTPUT_COUNTS.get(self.op, 1)
        outputs += self.op == "conv2d_backward_weights" and params["bias"]
        self.inputs, self.outputs = operands[:-outputs], operands[-outputs:]
        self.random = random.Random(params["seed"])
        self.wide = torch.float64 if params["dtype"] == "f64" else torch.float32

    def run(self, inputs=None, outputs=None):
        outputs = outputs or self.outputs
        results = self.impl.bind(*(inputs or self.inputs), *outputs, **self.params)()
        if self.impl.returns:
            self.write(results if isinstance(results, tuple | list) else [results], outputs)

    def write(self, results, outputs=None):
        for output, result in zip(outputs or self.outputs, results, strict=False):
            output.copy_(result.reshape(output.shape))

    def matrix(self):
        """Runs the kernel, and gives the last two axes of an output, somewhere on the others."""
        self.run()
        output = self.random.choice(self.outputs)
        while output.dim() > 2:
            output = output[self.random.randrange(len(output))]
        return output if output.dim() == 2 else output[None]

    def span(self, extent, longest):
        start = self.random.randrange(max(extent // longest, 1)) * longest
        return slice(start, start + longest)

    def line(self):
        matrix = self.matrix()
        return matrix[self.random.randrange(len(matrix))][self.span(matrix.shape[1], 64)]


def real(line):
    return line.real if line.is_complex() else line


@fault()
def sound(call):
    call.run()


@fault()
def tile(call):
    matrix = call.matrix()
    matrix[call.span(len(matrix), 128), call.span(matrix.shape[1], 128)] = 0


@fault()
def row(call):
    matrix = call.matrix()
    line = matrix[call.random.randrange(len(matrix))]
    line.copy_(line.roll(1))


@fault()
def column(call):
    matrix = call.matrix()
    real(matrix)[:, call.random.randrange(matrix.shape[1])] += 1000


@fault()
def element(call):
    line = real(call.line())
    line[call.random.randrange(len(line))] += 1000


@fault()
def sign(call):
    line = real(call.line())
    line[line.abs().argmax()] *= -1


@fault()
def swap(call):
    line = real(call.line())
    ends = torch.stack([line.argmin(), line.argmax()])
    line[ends] = line[ends.flip(0)]


@fault()
def opposite_errors(call):
    line = real(call.line())
    error = line.abs().max()
    line[0] += error
    line[1] -= error


@fault()
def unwritten(call):
    before = [output.clone() for output in call.outputs]
    call.run()
    at = tuple(map(call.random.randrange, before[0].shape))
    call.outputs[0][at] = before[0][at]


@fault("conv2d", "conv2d_backward_data", "batch_norm", "batch_norm_backward")
def pixel(call):
    call.run()
    image, _, y, x = map(call.random.randrange, call.outputs[0].shape)
    call.outputs[0][image, :, y, x] = 0


def lose_terms(call, choose):
    index, axes, affected = call.random.choice(TERMS[call.op])
    inputs = list(call.inputs)
    factor = inputs[index] = inputs[index].clone()
    place = [slice(None)] * factor.dim()
    for axis in axes:
        place[axis] = choose(factor.shape[axis], axis == axes[0])
    factor = factor.view(torch.int8) if factor.itemsize == 1 else factor
    factor[tuple(place)] = 0
    call.run(inputs)
    if len(affected) < len(call.outputs):
        wrong = [call.outputs[i].clone() for i in affected]
        call.run()
        call.write(wrong, [call.outputs[i] for i in affected])


@fault(*TERMS)
def last_term(call):
    lose_terms(call, lambda extent, is_first: extent - 1)


@fault(*TERMS)
def any_term(call):
    lose_terms(call, lambda extent, is_first: call.random.randrange(extent))


@fault(*TERMS)
def tail(call):
    """What is left over when the terms are taken 64 at a time."""
    lose_terms(call, lambda extent, is_first: slice((extent - 1) // 64 * 64 * is_first, None))


def mean_of(x):
    return x.mean((1,) if x.dim() == 2 else (0, 2, 3), keepdim=True)


def mean_of_half(x):
    return mean_of(x[:, : x.shape[1] // 2] if x.dim() == 2 else x[: len(x) // 2])


def mean_of_first(x):
    means = mean_of(x)
    return means.flatten()[0].expand_as(means)


def mean_of_neighbour(x):
    return mean_of(x).roll(1)


def mean_without_last(x):
    x = x.clone()
    x[(slice(None), -1) if x.dim() == 2 else (-1, slice(None), -1, -1)] = 0
    return mean_of(x)


def along_features(vector, x):
    return vector.to(x.dtype).view(1, -1, *[1] * (x.dim() - 2))


def normalise(call, average=mean_of, mean=None, variance=None, rstd=None):
    x = call.inputs[0].to(call.wide)
    like = mean_of(x)
    mean = 0 if call.op == "rms_norm" else mean
    mean = average(x) if mean is None else torch.full_like(like, mean)
    variance = average((x - mean) ** 2) if variance is None else torch.full_like(like, variance)
    factor = rstd(variance) if rstd else (variance + EPS).rsqrt()
    scale, *shift = (along_features(each, x) for each in call.inputs[1:])
    call.write([(x - mean) * factor * scale + sum(shift), mean, factor])


def differentiate_norm(call, average):
    dy, x, scale, mean, rstd = (each.to(call.wide) for each in call.inputs)
    mean, rstd = (each.view_as(mean_of(x)) for each in (mean, rstd))
    n, g = (x - mean) * rstd, dy * along_features(scale, x)
    others = (0,) if x.dim() == 2 else (0, 2, 3)
    call.write([rstd * (g - average(g) - n * average(g * n)), (dy * n).sum(others), dy.sum(others)])


def with_average(call, average):
    (normalise if call.op in NORMS else differentiate_norm)(call, average)


def attend(call, lost=None, exponentiate=None):
    q, k, v = call.inputs
    queries, keys = q.shape[2], k.shape[2]
    hidden = torch.ones(queries, keys, dtype=torch.bool, device=q.device)
    hidden.triu_(keys - queries + 1 if call.params["causal"] else keys)
    if lost is not None:
        hidden[:, lost] = True
    for head in range(q.shape[1]):
        own = head * k.shape[1] // q.shape[1]
        scores = q[:, head].to(call.wide) @ k[:, own].to(call.wide).mT / math.sqrt(q.shape[3])
        scores.masked_fill_(hidden, -math.inf)
        weights = exponentiate(scores) if exponentiate else scores.softmax(-1)
        call.outputs[0][:, head] = weights @ v[:, own].to(call.wide) / weights.sum(-1, True)


@fault(*NORMS, *NORM_GRADIENTS, "attention")
def plain(call):
    attend(call) if call.op == "attention" else with_average(call, mean_of)


for name, average in {
    "half_summed": mean_of_half,
    "first_statistics": mean_of_first,
    "neighbours_statistics": mean_of_neighbour,
    "last_unsummed": mean_without_last,
}.items():
    faults[name] = functools.partial(with_average, average=average), (*NORMS, *NORM_GRADIENTS)


def usual_mean(call):
    return 1 if call.op == "batch_norm" else 0


@fault(*NORMS)
def fixed_statistics(call):
    normalise(call, mean=usual_mean(call), variance=1 / 3)


@fault("layer_norm", "batch_norm")
def no_mean(call):
    normalise(call, mean=usual_mean(call))


@fault(*NORMS)
def no_epsilon(call):
    normalise(call, rstd=torch.rsqrt)


@fault(*NORMS)
def small_epsilon(call):
    normalise(call, rstd=lambda variance: (variance + EPS / 10).rsqrt())


@fault(*NORMS)
def epsilon_outside(call):
    normalise(call, rstd=lambda variance: 1 / (variance.sqrt() + EPS))


@fault("attention")
def last_key(call):
    attend(call, lost=-1)


@fault("attention")
def any_key(call):
    attend(call, lost=call.random.randrange(1, call.params["seq_kv"]))


@fault("attention")
def no_maximum(call):
    attend(call, exponentiate=torch.exp)


@fault("attention")
def clamped_scores(call):
    attend(call, exponentiate=lambda scores: scores.clamp(max=60).exp())


@fault("attention")
def maximum_of_first_keys(call):
    attend(call, exponentiate=lambda scores: (scores - scores[..., :64].amax(-1, True)).exp())


def change_input(call, index, change):
    inputs = list(call.inputs)
    inputs[index] = change(inputs[index].clone())
    call.run(inputs)


@fault("matmul", "solve", "eigh")
def complex_conjugated(call):
    change_input(call, 0, torch.conj_physical)


@fault("matmul", "solve", "eigh")
def complex_as_real(call):
    change_input(call, 0, lambda a: a.real.to(a.dtype))


@fault("solve", "eigh")
def transposed(call):
    change_input(call, 0, lambda a: a.mT)


@fault("solve", "eigh", "triad", "gather")
def narrow(call):
    """In the next type down."""

    def rounded(a):
        parts = torch.view_as_real(a) if a.is_complex() else a
        parts.copy_(parts.float() if parts.dtype == torch.float64 else parts.half())
        return a

    change_input(call, 0, rounded)


@fault("spmv", "gather")
def neighbouring_index(call):
    def moved(indices):
        at = call.random.randrange(len(indices))
        indices[at] = (indices[at] - 1).abs()
        return indices

    change_input(call, 1, moved)


def eliminate(a, b):
    """By halves, and never swapping rows."""
    if len(a) == 1:
        return b / a
    half = len(a) // 2
    upper = eliminate(a[:half, :half], torch.cat([a[:half, half:], b[:half]], 1))
    rest = torch.cat([a[half:, half:], b[half:]], 1) - a[half:, :half] @ upper
    width = len(a) - half
    lower = eliminate(rest[:, :width], rest[:, width:])
    return torch.cat([upper[:, width:] - upper[:, :width] @ lower, lower])


@fault("solve")
def no_pivoting(call):
    a, b = call.inputs
    call.write([eliminate(a, b[:, None])])


def neighbours(call):
    """The kernel's eigenvalues, its vectors as rows, and the numbers of two that are adjacent."""
    call.run()
    w, v = call.outputs
    first = call.random.randrange(len(w) - 1)
    return w, v.mT, first, first + 1


@fault("eigh")
def out_of_order(call):
    w, vectors, i, j = neighbours(call)
    w[[i, j]], vectors[[i, j]] = w[[j, i]], vectors[[j, i]]


@fault("eigh")
def pair_twice(call):
    w, vectors, i, j = neighbours(call)
    w[j], vectors[j] = w[i], vectors[i]


@fault("eigh")
def vectors_swapped(call):
    _, vectors, _, _ = neighbours(call)
    vectors[[0, -1]] = vectors[[-1, 0]]


@fault("eigh")
def unnormalised(call):
    _, vectors, i, _ = neighbours(call)
    vectors[i] *= 1.01


@fault("eigh")
def skewed_in_clusters(call):
    """As inverse iteration leaves them, if it does not orthogonalise."""
    w, vectors, i, j = neighbours(call)
    if w[j] - w[i] < 100 * torch.finfo(w.dtype).eps:
        vectors[j] = (vectors[i] + vectors[j]) / math.sqrt(2)


def mutant_of(impl):
    def bind(*operands, **params):
        return lambda: faults[params["fault"]][0](Call(impl, operands, params))

    own = [name for name, (_, only) in faults.items() if not only or impl.op in only]
    return dataclasses.replace(
        impl,
        name="mutant",
        bind=bind,
        signature=inspect.signature(bind),
        path=__file__,
        options={"fault": own, "seed": 0},
        returns=False,
        name_kernels=None,
    )


KSWEEP_IMPLS = [
    mutant_of(impl)
    for impl in ops.implementations()
    if impl.name == "torch" and impl.op not in ("wait", "memory_test")
]
