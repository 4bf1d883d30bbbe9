"""Holds every element of a call's results to the reference.

The limits follow from the types and sizes alone. The operator's own error cannot set them, since
the operator is what is under test.
"""

import dataclasses
import itertools
import math
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ksweep.aten import reference
from ksweep.aten.calls import Arguments, Call, is_float, map_tensors, tensors_in, wide
from ksweep.aten.inputs import seed
from ksweep.aten.reference import Results
from ksweep.failures import Unsupported, Wrong
from ksweep.pytorch.contents import cuts

MAX_TOLERANCE = 0.25  # past this, a result that is plainly wrong could pass
ULPS = 32  # of a vectorised function such as erf, in f32 or f64
FEWEST_TERMS = 4096
SIGMAS = 8
HOST_PIECE = 2**20  # elements, of a reference that crosses the bus
DISTURBANCES = 4

# Their sums are longer than their shapes show, or their errors grow from step to step.
DEEP = re.compile(r"convolution.*|_?linalg_(?!vector|cross).*|cholesky.*|lstm|gru|.*rnn.*")
# These may keep their sums in a 16-bit type.
NARROW_SUMS = re.compile(
    r"(scatter_(add|reduce)|index_add|cumsum)_?|_index_put_impl_|_?embedding.*|nll_loss.*forward|"
    r".*(pool|pad|upsample|grid_sampler).*_backward|col2im"
)
# These round a coordinate, which moves the weights by that rounding times the image's extent.
INTERPOLATES = re.compile(r"upsample_(?!nearest).*|grid_sampler.*")
MOVES = re.compile(
    r"cat|flip|roll|gather|index(_select|_copy_|_fill_)?|scatter_?|tri[lu]_?|pixel_.*|im2col|.*pad.d|"
    r"masked_select|a?m(ax|in)|aminmax|sort|topk|kthvalue|_?unique.*|.*max_pool.d(_with_indices)?"
)


def roundoff(dtype: torch.dtype) -> float:
    return float(torch.finfo(dtype).eps / 2)


def piece_length(device: torch.device) -> int:
    return 2**18 if device.type == "cpu" else 2**25


def finite_part(values: Tensor) -> Tensor:
    return values.abs().nan_to_num_(0, 0, 0)


def rms_of(values: Tensor) -> float:
    pieces = (values[cut] for cut in cuts(values.shape, piece_length(values.device)))
    squares = sum(finite_part(piece).square_().sum() for piece in pieces)
    return math.sqrt(float(squares) / max(values.numel(), 1))


class Piece(NamedTuple):
    """Its results are the call's number `first`, and every `step` after it, at `cut`."""

    arguments: Arguments
    results: Results
    first: int = 0
    step: int = 1
    cut: tuple[slice, ...] = ()

    def split(self, most: int) -> Iterator["Piece"]:
        """Of an element-wise call."""
        tensors = tensors_in(list(self.arguments.values()))
        shapes = {each.shape for each in tensors_in(self.results)}
        shape = max(shapes, default=())
        is_large = math.prod(shape) > most and all(each.numel() for each in tensors)
        if not is_large or shapes != {torch.broadcast_tensors(*tensors)[0].shape}:
            yield self
            return

        def part(value: Any, cut: tuple[slice, ...]) -> Any:
            return map_tensors(lambda t: t.expand(shape)[cut] if t.dim() else t, value)

        for cut in cuts(shape, most):
            arguments = {name: part(value, cut) for name, value in self.arguments.items()}
            yield self._replace(arguments=arguments, results=part(self.results, cut), cut=cut)


def disturber(seed_of_signs: int, share: float, step: float) -> Callable[[Tensor], None]:
    """Moves each element up or down by that share of itself, and by the step."""
    numbers = itertools.count(seed_of_signs << 16)

    def disturb(values: Tensor) -> None:
        seed(values.device, next(numbers))
        signs = torch.randint(2, values.shape, device=values.device).double() * 2 - 1
        values.mul_(1 + share * signs).add_(signs, alpha=math.copysign(step, share))

    return disturb


@dataclasses.dataclass
class Judge:
    call: Call
    is_tf32: bool
    rel_error: float = 0  # this and the next are of the result that came nearest to its limit
    tolerance: float = 0

    def __post_init__(self) -> None:
        self.given = [
            t for name in self.call.operands for t in tensors_in(self.call.arguments[name])
        ]
        types = [each.dtype for each in self.given if is_float(each)]
        types += reference.type_arguments(self.call).values()
        self.roundoff = max(map(roundoff, types or [torch.float32]))
        if self.is_tf32:
            self.roundoff = max(self.roundoff, roundoff(torch.float16))
        self.sum_roundoff = min(self.roundoff, roundoff(torch.float32))

    def limits(self, got: Tensor) -> tuple[float, float]:
        """The error that is allowed: a share of the element, plus a share of the result's RMS."""
        name, sums = self.call.name, self.sum_roundoff
        if MOVES.fullmatch(name):
            return 0, 0
        if self.call.is_elementwise:
            own = max(min(self.roundoff, roundoff(got.dtype)), ULPS * sums)
            return 2 * own, own
        largest = max(each.numel() for each in self.given)
        terms = largest / max(got.numel(), 1)
        roundings = 4.0 if DEEP.fullmatch(name) else 1
        if NARROW_SUMS.fullmatch(name):
            length = got.size(self.call.arguments["dim"]) if "cumsum" in name and got.dim() else 1
            roundings = math.sqrt(max(terms * (4 if "upsample" in name else 1), length, 4))
        if DEEP.fullmatch(name):
            terms = min(largest, 2**22) * (256 if "linalg" in name else 1)
        longest = max(extent for each in (got, *self.given) for extent in (1, *each.shape))
        of_sums = 4 * sums * math.sqrt(max(terms, longest, FEWEST_TERMS))
        of_sums += 16 * sums * longest if INTERPOLATES.fullmatch(name) else 0
        rounded = roundings * self.roundoff
        return min(2 * rounded + of_sums, MAX_TOLERANCE), 4 * rounded + of_sums

    def pieces(self, arguments: Arguments, got: Results) -> Iterator[Piece]:
        """Calls that are small enough to make in f64."""
        if not self.call.is_elementwise and self.call.name != "_foreach_norm":
            yield Piece(arguments, got)
            return
        first = arguments[self.call.operands[0]]
        count = len(first) if isinstance(first, list) else 1
        most = piece_length(tensors_in(first)[0].device)
        most = min(most, HOST_PIECE) if self.call.is_wide else most
        for i in range(count):
            own = {n: v[i : i + 1] if isinstance(v, list) else v for n, v in arguments.items()}
            yield from Piece(own, got[i::count], i, count).split(most)

    def judge(self, arguments: Arguments, got: Results) -> None:
        for result in filter(is_float, tensors_in(got)):
            if roundoff(result.dtype) > self.roundoff:
                raise Wrong(f"a result is {result.dtype}, with fewer digits than the call's types")
        if self.call.name in reference.RANDOM:
            self.judge_draws(arguments, got)
            return
        for piece in self.pieces(arguments, got):
            self.judge_piece(piece)
        is_on_host = tensors_in(arguments[self.call.operands[0]])[0].is_cpu
        if is_on_host and self.roundoff == roundoff(torch.float64):
            self.judge_by_f32(arguments)

    def judge_by_f32(self, arguments: Arguments) -> None:
        """On the host, the reference of a call in f64 is the kernel under test. So the two must
        also agree with the kernel for f32, as far as its digits go."""
        narrow = {torch.float64: torch.float32, torch.complex128: torch.complex64}

        def narrowed() -> Arguments:
            def cast(tensor: Tensor) -> Tensor:
                return tensor.to(narrow.get(tensor.dtype, tensor.dtype), copy=True)

            return {name: map_tensors(cast, value) for name, value in arguments.items()}

        twin, used = dataclasses.replace(self.call, arguments=narrowed()), narrowed()
        try:
            got = reference.results_of(twin, twin.operator(**used), used)
            Judge(twin, is_tf32=False).judge(twin.arguments, got)
        except RuntimeError as error:
            raise Unsupported(f"cannot be checked, since it fails in f32: {error}") from None
        except Wrong as fault:
            raise Wrong(f"PyTorch's kernels for f32 and f64 disagree: {fault}") from None

    def judge_draws(self, arguments: Arguments, got: Results) -> None:
        if not got or len(tensors_in(got)) != len(got):
            raise Wrong("a result is missing")
        if tensors_in(got)[0].is_complex():
            raise Unsupported("complex draws cannot be checked")
        expected, draws, variance = reference.drawn(self.call.name, tensors_in(got), arguments)
        self.compare_all(Piece(arguments, got), expected, list)
        for power, spread in ((1, 1), (2, variance)):
            off = abs(float(draws.pow(power).mean()) - (power - 1))
            allowed = SIGMAS * math.sqrt(spread / max(draws.numel(), 1)) + 8 * self.roundoff
            if off > allowed and draws.numel() > 100 * variance:
                raise Wrong(f"the draws' {'mean' if power == 1 else 'variance'} is wrong")

    def judge_piece(self, piece: Piece) -> None:
        arguments = piece.arguments

        def invariants(results: Results) -> Results:
            if self.call.name not in reference.INVARIANTS:
                return results
            widened = [each.to(wide(each.dtype)) for each in tensors_in(results)]
            return list(reference.INVARIANTS[self.call.name](widened, arguments))

        def disturbed() -> Iterator[Results]:
            # A sampler adds 1 to its coordinates, so a small one loses as much as a large one.
            step = 4 * self.sum_roundoff if "grid_sampler" in self.call.name else 0
            for turn in range(0 if MOVES.fullmatch(self.call.name) else DISTURBANCES):
                disturb = disturber(turn // 2, self.roundoff * (-1) ** turn, step)
                yield invariants(reference.expected_of(self.call, arguments, disturb))

        expected = reference.expected_of(self.call, arguments)
        require_same_shapes(piece.results, expected)
        piece = piece._replace(results=invariants(piece.results))
        self.compare_all(piece, invariants(expected), disturbed)

    def compare_all(self, piece: Piece, expected: Results, disturbed: Callable[[], Any]) -> None:
        """A result that fails is tried again with the slack that rounding its inputs would take:
        where terms cancel, or at a step."""
        _, got, first, step, cut = piece
        require_same_shapes(got, expected)
        for i, (ours, theirs) in enumerate(zip(got, expected, strict=True)):
            if ours is None or theirs is None or not self.find_fault(ours, theirs, None, cut):
                continue
            slack = torch.zeros(theirs.shape, dtype=torch.float64, device=theirs.device)
            for other in disturbed() if is_float(theirs) else ():
                slack = slack.maximum(finite_part(other[i] - theirs))
            slack *= 1 if self.call.is_elementwise else 4
            if fault := self.find_fault(ours, theirs, slack, cut):
                if self.lacks_digits(ours):
                    raise Unsupported("cannot be checked, since its type has too few digits for it")
                raise Wrong(f"in result {first + i * step}, {fault}")

    def lacks_digits(self, got: Tensor) -> bool:
        """If so, a sound kernel can fail. A sampler may round its coordinates to a 16-bit type, and
        by a factor that is not whole, rounding decides which of two pixels is the nearest."""
        if "grid_sampler" in self.call.name and got.itemsize == 2:
            return True
        if "upsample_nearest" in self.call.name:
            extents = zip(got.shape, self.given[0].shape, strict=True)
            return any(max(both) % min(both) for both in extents)
        return is_float(got) and self.limits(got)[1] > MAX_TOLERANCE

    def find_fault(self, got: Tensor, expected: Tensor, slack: Tensor | None, origin: Any) -> str:
        ratio = tolerance = scale = least = worst = 0.0
        if is_float(expected):
            ratio, tolerance = self.limits(got)
            tolerance, least = min(tolerance, MAX_TOLERANCE), torch.finfo(got.dtype).tiny
            least *= torch.finfo(got.dtype).eps if got.element_size() <= 2 else 1  # subnormals
            scale = rms_of(expected) if tolerance else 0
            scale = min(scale, 1) if self.call.is_elementwise else scale  # as of a huge constant
        for cut in cuts(got.shape, piece_length(got.device)):
            ours, theirs = got[cut], expected[cut]
            if is_float(expected):
                error = (ours.to(theirs.dtype) - theirs).abs()
                error.sub_(finite_part(theirs), alpha=ratio)
                error = error if slack is None else error - slack[cut]
                largest = float(error.max())
                if not largest <= tolerance * scale + least:
                    if theirs.isnan().double().mean() > 0.5:
                        raise Unsupported("cannot be checked, since random inputs give it NaN")
                    rounded = theirs.to(ours.dtype).to(theirs.dtype)
                    is_same = (ours.to(theirs.dtype) == rounded) | (ours.isnan() & theirs.isnan())
                    largest = float(error.masked_fill_(is_same, 0).nan_to_num_(math.inf).max())
            else:
                error = (ours != theirs).view(torch.uint8)
                largest = float(error.max())
            if largest > tolerance * scale + least:
                at = [int(n) for n in torch.unravel_index(error.argmax(), error.shape)]
                values = [each[tuple(at)].item() for each in (ours, theirs)]
                for each in (cut, origin):
                    at = [n + (each[axis].start if each else 0) for axis, n in enumerate(at)]
                return "element {} is {:.9g}, and should be {:.9g}".format(at, *values)
            worst = max(worst, (largest - least) / scale if scale else 0)
        if tolerance and worst * self.tolerance >= self.rel_error * tolerance:
            self.rel_error, self.tolerance = worst, tolerance
        return ""


def require_same_shapes(got: Results, expected: Results) -> None:
    def kind(result: Any) -> str:
        if not isinstance(result, Tensor):
            return "nothing"
        name = str(result.dtype).removeprefix("torch.")
        name = "complex" if result.is_complex() else "float" if is_float(result) else name
        return f"{name}{list(result.shape)}"

    if len(got) != len(expected):
        raise Wrong(f"it gave {len(got)} results, and should give {len(expected)}")
    for i, (ours, theirs) in enumerate(zip(got, expected, strict=True)):
        if theirs is not None and kind(ours) != kind(theirs):
            raise Wrong(f"result {i} is {kind(ours)}, and should be {kind(theirs)}")
