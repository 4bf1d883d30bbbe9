"""Holds every element of some outputs to a function in f64. docs/python.md explains the allowance.

Most elements are within their own rounding. Only for the others is the function run again, to learn
how far it is off there itself: in the case's types, and on inputs whose last bit is changed.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

from ksweep.failures import Unsupported
from ksweep.precision import Array, Numbers, Ranking, Run

# The largest relative error of a rounding. Products of fp8 are summed in few more bits than bf16's.
ROUNDOFFS = {"f64": 2**-53, "tf32": 2**-11, "f16": 2**-11, "bf16": 2**-8, "fp8": 2**-8}
F32_ROUNDOFF = 2**-24
MOST_OWN_ERROR = 0.25  # of an element's size; past it, an output that is plainly wrong could pass
MOST_JUMPS = 1 / 8  # of an output's elements
MOST_DRAWS = 32
PATIENCE = 12  # draws that clear next to nothing
SAMPLE = 1 << 16
MANY = 256  # elements, enough for their majority to mean something
FEW = 16  # elements, too few for one of them to be rounded unusually far

Runner = Callable[[Sequence[Array], bool], Run]  # calls the function, in f64 if told so


@dataclasses.dataclass
class Finding:
    """Of one output, whose elements count in row-major order."""

    count: int
    rms: float  # of the reference; above 0
    bad: Array  # the indices of the wrong elements
    error: float  # this and the rest are of the worst of those; with none, the largest
    allowed: float
    worst: int = 0
    expected: float = 0


@dataclasses.dataclass
class Arithmetic:
    """What an honest kernel may lose in a case."""

    numbers: Numbers
    dtype: str
    inputs: Sequence[Array]
    outputs: Sequence[Array]  # the kernel's
    is_hard: bool  # whatever the function loses in the case's types is then allowed

    def __post_init__(self) -> None:
        self.has_fp8 = any(x.itemsize == 1 and self.numbers.is_real(x) for x in self.inputs)
        self.of_sums = ROUNDOFFS["f64"] if self.dtype == "f64" else F32_ROUNDOFF
        # Six times what a sum loses whose terms are added one by one.
        self.of_order = 2 * math.sqrt(longest_sum(self.inputs, self.outputs)) * self.of_sums

    def roundoff(self, array: Array) -> float:
        own = float(self.numbers.xp.finfo(array.dtype).eps) / 2
        return max(own, ROUNDOFFS["tf32"]) if self.dtype == "tf32" else own

    def floor(self, rms: float) -> float:
        """Functions such as tanh and erf are accurate beside 1, and not beside their result."""
        coarse = ROUNDOFFS.get("fp8" if self.has_fp8 else self.dtype, F32_ROUNDOFF)
        if self.is_hard:
            return 16 * self.of_sums * max(rms, 1) + 2 * coarse * rms
        return 16 * self.of_sums * min(rms, 1) + 2 * coarse * rms * self.has_fp8

    def nudge(self, array: Array, noise: Array, roundings: float) -> Array:
        """In f64. Zeros and ones stay, since they may be a mask."""
        level = max(roundings * self.roundoff(array), self.of_order)
        wide = self.numbers.cast(array, self.numbers.xp.float64)
        return self.numbers.xp.asarray(wide + wide * (noise * level * (array != 1)))


def finite(xp: Any, array: Array) -> Array:
    return xp.nan_to_num(array, nan=0.0, posinf=0.0, neginf=0.0)


class Output:
    """Keeps the elements that are still in doubt: their `places`, and what else is in KEPT."""

    KEPT = ("places", "got", "want", "allowed", "least", "low", "high")

    def __init__(self, case: Arithmetic, got: Array, want: Array) -> None:
        self.case, self.numbers, self.xp = case, case.numbers, case.numbers.xp
        self.count, self.is_real = len(got), self.numbers.is_real(got)
        self.rms, self.largest_error, self.largest_allowed = 1.0, 0.0, 0.0
        self.is_open = True  # further runs of the function may clear elements
        self.whole = want
        self.places: Array = ()

    def doubt(self, mask: Array, got: Array, want: Array, ratio: float, floor: float) -> None:
        (self.places,) = self.xp.where(mask)
        self.got, self.want = got[self.places], want[self.places]
        self.low = self.high = self.want
        self.allowed = self.least = ratio * abs(self.want) + floor

    def keep(self, mask: Array) -> None:
        if self.is_real and not mask.all():
            allowed = float(finite(self.xp, self.allowed[~mask]).max())
            self.largest_allowed = max(self.largest_allowed, allowed)
        (kept,) = self.xp.where(mask)
        for name in self.KEPT:
            setattr(self, name, getattr(self, name)[kept])

    def allow_own_error(self, own: Array, draw: int) -> None:
        """`own` is the function's output in the case's types. Draw 0 is on the true inputs."""

    def require_same(self, again: Array) -> None:
        if len(self.places):
            apart = abs(self.numbers.cast(again[self.places], self.want.dtype) - self.want)
            if (apart > self.least).any():
                raise ValueError("the reference varies; make its random numbers an input")

    def allow_span(self, near: Array) -> None:
        """`near` is its output in f64 on nudged inputs, which may lie beyond a jump."""
        near = self.numbers.cast(near[self.places], self.want.dtype)
        near = self.xp.where(self.xp.isfinite(near), near, self.want)
        self.low, self.high = self.xp.minimum(self.low, near), self.xp.maximum(self.high, near)
        self.keep(~((self.got >= self.low - self.least) & (self.got <= self.high + self.least)))

    def finding(self) -> Finding:
        allowed = max(self.largest_allowed, self.largest_error)  # a jump is allowed whole
        found = Finding(self.count, self.rms, self.places, self.largest_error, allowed)
        if len(self.places):
            wide = self.xp.float64
            errors = abs(self.numbers.cast(self.got, wide) - self.numbers.cast(self.want, wide))
            errors = self.xp.nan_to_num(errors, nan=math.inf, posinf=math.inf)
            at = int((errors - finite(self.xp, self.allowed)).argmax())
            found.error, found.allowed = float(errors[at]), float(finite(self.xp, self.allowed)[at])
            found.worst = int(self.places[at])
            found.expected = float(self.whole[found.worst])
        return found


class Integers(Output):
    def __init__(self, case: Arithmetic, got: Array, want: Array, tolerance: float | None) -> None:
        super().__init__(case, got, want)
        got, want = (self.numbers.cast(each, self.xp.int64) for each in (got, want))
        self.largest_allowed, self.is_open = tolerance or 0, tolerance is None
        self.doubt(abs(got - want) > self.largest_allowed, got, want, 0, 0)

    def allow_own_error(self, own: Array, draw: int) -> None:
        is_credible = (abs(self.got - self.want) == 1) | self.case.is_hard
        is_same = self.got == self.numbers.cast(own[self.places], self.got.dtype)
        self.keep(~(is_credible & is_same))


class Reals(Output):
    def __init__(self, case: Arithmetic, got: Array, want: Array, tolerance: float | None) -> None:
        super().__init__(case, got, want)
        xp, limits, self.roundoff = self.xp, self.xp.finfo(got.dtype), case.roundoff(got)
        self.is_narrow = self.roundoff > F32_ROUNDOFF
        working = xp.float32 if self.is_narrow else xp.float64
        got, want = self.numbers.cast(got, working), self.numbers.cast(want, working)
        self.ratio = 2 * self.roundoff + case.of_order if tolerance is None else tolerance
        size, error = abs(want), abs(got - want)
        figures = [xp.linalg.norm(size), size.max(), error.max()]
        excess = self.numbers.subtract(error, size, self.ratio)
        norm, largest, self.largest_error, most = xp.stack([*figures, excess.max()]).tolist()
        if not (0 < norm < math.inf and largest <= limits.max):
            self.require_range(size, float(limits.max))
            size, self.largest_error = finite(xp, size), float(finite(xp, abs(got - want)).max())
            largest = float(size.max())
            norm = largest and largest * float(xp.linalg.norm(size / largest))
        rms = min(norm / math.sqrt(self.count), largest)
        spacing = float(limits.tiny) * (2 * self.roundoff if limits.tiny > 1e-9 else 1)
        self.rms, self.floor = rms or 1, case.floor(rms) + spacing
        if tolerance is not None:
            self.floor, self.is_open = tolerance * rms, case.is_hard
        self.largest, self.largest_allowed = largest, self.ratio * largest + self.floor
        if not most <= self.floor:
            self.doubt(~(excess <= self.floor), got, want, self.ratio, self.floor)
            is_beyond = ~(abs(self.want) <= limits.max)
            self.keep((self.got != self.want) & ~(is_beyond & case.is_hard))

    def require_range(self, size: Array, most: float) -> None:
        if self.case.is_hard:
            return
        if self.xp.isnan(size).any():
            raise ValueError("the reference gives NaN; keep its inputs in its domain with fill=")
        if finite(self.xp, size).max() > most:
            raise Unsupported("the reference's output is too large for its type")

    def credible(self, error: Array, want: Array) -> Array:
        if self.case.is_hard:
            return finite(self.xp, error)
        most = min(MOST_OWN_ERROR, 2**20 * ROUNDOFFS.get(self.case.dtype, F32_ROUNDOFF))
        is_small = error <= most / 2 * (abs(want) + self.rms)
        return finite(self.xp, error * is_small)

    def allow(self, excess: Array | float) -> None:
        self.allowed = self.xp.maximum(self.allowed, self.least + excess)

    def error_of_peers(self, own: Array) -> Array:
        """The most that the function loses beyond rounding, in elements up to twice as large. One
        element says too little of an error that does not come from the inputs, as an angle's."""
        step = self.count // SAMPLE * 30 // 29 | 1
        want = self.numbers.cast(self.whole[::step], self.want.dtype)
        error = self.credible(abs(self.numbers.cast(own[::step], want.dtype) - want), want)
        size = finite(self.xp, abs(want))
        order = size.argsort()
        most = self.numbers.running_max((error - self.ratio * size - self.floor).clip(0)[order])
        rank = self.xp.searchsorted(size[order], 2 * abs(self.want)) - 1
        return most[-1 if self.case.is_hard else rank.clip(len(size) // 16, len(size) - 1)]

    def allow_own_error(self, own: Array, draw: int) -> None:
        error = abs(self.numbers.cast(own[self.places], self.want.dtype) - self.want)
        is_strict = self.is_narrow and self.count < FEW and not self.case.is_hard
        excused = (1 if is_strict else 2) * self.credible(error, self.want)
        missed = abs(self.got - self.want)
        if draw == 0 and self.case.is_hard:  # where the function overflows, a kernel may
            self.keep(self.xp.isfinite(error) & ~(missed <= self.least + excused))
            self.allow(self.case.of_order * self.largest)  # as the difference of two large sums
        else:
            self.allow(excused)
        if draw == 0 and self.is_narrow and not self.case.is_hard:
            # A change of the last bit is so large here that it would excuse a bias of a percent.
            half = int((self.whole != 0).sum()) / 2
            self.is_open = int((missed > self.allowed).sum()) <= max(half, MANY)
        if draw == 0 and self.is_open and not is_strict:
            self.allow(3 * self.error_of_peers(own))
        elif draw == 1:  # if some small elements come of cancelling terms, in a kernel any may
            self.allow(self.error_of_peers(own).clip(0, self.case.of_order * self.rms))
        self.keep(~((abs(self.got - self.want) <= self.allowed) & self.xp.isfinite(self.want)))


class Indices(Output):
    """Those of a ranking. Any are right that differ from each other and have the right scores."""

    def __init__(
        self, case: Arithmetic, got: Array, want: Array, ranking: Ranking, own: Callable[[], Array]
    ) -> None:
        super().__init__(case, got, want)
        xp, numbers = self.xp, self.numbers
        got, want = numbers.cast(got, xp.int64), numbers.cast(want, xp.int64)
        is_bad = got != want
        if is_bad.any():
            exact = numbers.cast(ranking.scores, xp.float64)
            scores, chosen, best = (lines_of(each, ranking) for each in (exact, got, want))
            inside = chosen.clip(0, scores.shape[-1] - 1)
            found, wanted = numbers.take(scores, inside), numbers.take(scores, best)
            size = finite(xp, abs(wanted))
            usual = float(xp.median(size)) or 1
            own_error = abs(numbers.cast(own(), xp.float64) - exact)
            lost = float(finite(xp, own_error / abs(exact).clip(usual)).max())  # a mask may be -1e9
            allowed = (2 * lost + case.of_order * (lost > 0)) * size.clip(usual)
            is_right = (inside == chosen) & ((found == wanted) | (abs(found - wanted) <= allowed))
            ordered = numbers.take(chosen, chosen.argsort(-1))
            is_right &= (ordered[..., 1:] != ordered[..., :-1]).all(-1)[..., None]
            is_bad &= ~is_right.swapaxes(ranking.axis or 0, -1).reshape(-1)
        self.is_open = False
        self.doubt(is_bad, got, want, 0, 0)


def lines_of(array: Array, ranking: Ranking) -> Array:
    """With the ranking's axis last."""
    shape = [-1] if ranking.axis is None else list(ranking.scores.shape)
    shape[ranking.axis or 0] = -1
    return array.reshape(shape).swapaxes(ranking.axis or 0, -1)


def is_from(want: Array, ranking: Ranking) -> bool:
    """Whether it holds the ranking's indices, or the first of them."""
    if not ranking.scores.ndim:
        return False
    indices = lines_of(ranking.indices, ranking)
    kept, rest = divmod(len(want), math.prod(indices.shape[:-1]))
    fits = not rest and kept <= indices.shape[-1]
    return fits and bool((lines_of(want, ranking) == indices[..., :kept]).all())


def longest_sum(inputs: Sequence[Array], outputs: Sequence[Array]) -> float:
    """A guess from the shapes. An axis may be long without a sum along it, so that counts less."""
    longest_axis = max((extent for each in inputs for extent in each.shape), default=1)
    counts = [[math.prod(each.shape) for each in arrays] for arrays in (inputs, outputs)]
    shrinkage = max(counts[0], default=1) / max(min(counts[1]), 1)
    return float(max(16, min(longest_axis, 2**14), min(shrinkage, 2**20)))


def draw_until_clear(outputs: list[Output], draw: Callable[[int, dict[int, Output]], None]) -> None:
    counts: list[int] = []
    for number in range(MOST_DRAWS):
        doubted = {i: each for i, each in enumerate(outputs) if each.is_open and len(each.places)}
        counts.append(sum(len(each.places) for each in doubted.values()))
        if not doubted or (number >= PATIENCE and counts[-1] > 0.9 * counts[-1 - PATIENCE]):
            return
        draw(number, doubted)


def compare(case: Arithmetic, run: Runner, tolerances: Sequence[float | None]) -> list[Finding]:
    """One finding for each output. Where its tolerance is None, that is derived."""
    numbers, inputs, got = case.numbers, case.inputs, case.outputs
    nudged = [i for i, each in enumerate(inputs) if numbers.is_real(each) and each.itemsize > 1]
    exact = run(inputs, True)

    def output_for(index: int, array: Array, want: Array) -> Output:
        array, want = array.reshape(-1), want.reshape(-1)
        tolerance = tolerances[index]
        if numbers.is_real(array):
            return Reals(case, array, want, tolerance)
        for at, ranking in enumerate(exact.rankings):
            if numbers.kind(array) == "int" and tolerance is None and is_from(want, ranking):

                def own(at: int = at) -> Array:
                    return run(inputs, False).rankings[at].scores

                return Indices(case, array, want, ranking, own)
        return Integers(case, array, want, tolerance)

    def run_nudged(noises: dict[int, Array], roundings: float, wide: bool) -> Run:
        given = list(inputs)
        for i, noise in noises.items():
            given[i] = case.nudge(inputs[i], noise, roundings)
            given[i] = given[i] if wide else numbers.cast(given[i], inputs[i].dtype)
        return run(given, wide)

    def draw_own(number: int, doubted: dict[int, Output]) -> None:
        own = run_nudged({i: numbers.noise(inputs[i]) for i in nudged if number}, 1.5, False)
        for index, output in doubted.items():
            output.allow_own_error(own.outputs[index].reshape(-1), number)

    def draw_span(number: int, doubted: dict[int, Output]) -> None:
        noises.update({i: -noises[i] if number % 2 else numbers.noise(inputs[i]) for i in nudged})
        near = run_nudged(noises, 2 if all(each.is_real for each in doubted.values()) else 6, True)
        for index, output in doubted.items():
            output.allow_span(near.outputs[index].reshape(-1))

    noises: dict[int, Array] = {}
    outputs = [output_for(i, *pair) for i, pair in enumerate(zip(got, exact.outputs, strict=True))]
    draw_until_clear(outputs, draw_own)
    if any(len(output.places) for output in outputs):
        for output, again in zip(outputs, run(inputs, True).outputs, strict=True):
            output.require_same(again.reshape(-1))
            output.is_open &= len(output.places) <= max(MOST_JUMPS * output.count, 16)
    draw_until_clear(outputs, draw_span)
    return [output.finding() for output in outputs]
