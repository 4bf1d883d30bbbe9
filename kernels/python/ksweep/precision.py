"""Runs a user's function in its inputs' types or in f64, whatever types it names itself."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

Array = Any
Function = Callable[..., Any]


@dataclasses.dataclass
class Ranking:
    """A call of argmax, topk or the like. Where scores tie, other indices are as right."""

    scores: Array
    axis: int | None
    indices: Array


@dataclasses.dataclass
class Run:
    inputs: list[Array]  # as the function left them
    outputs: list[Array]
    rankings: list[Ranking]


def listed(results: Any) -> list[Any]:
    return (
        list(results) if isinstance(results, tuple | list) else [] if results is None else [results]
    )


class Numbers:
    """What NumPy spells in another way than PyTorch. `xp` has what they share."""

    def __init__(self) -> None:
        import numpy

        self.xp: Any = numpy
        self.random: Any = numpy.random.default_rng(0)

    def kind(self, array: Array) -> str:
        return {"f": "float", "c": "complex", "b": "bool"}.get(array.dtype.kind, "int")

    def is_real(self, array: Array) -> bool:
        return self.kind(array) == "float"

    def wide_type(self, array: Array) -> Any:
        wide = {"float": self.xp.float64, "complex": self.xp.complex128}
        return wide.get(self.kind(array), array.dtype)

    def array(self, values: Any) -> Array:
        return self.xp.asarray(values)

    def write(self, array: Array, values: Any) -> None:
        array[...] = self.array(values)

    def integers(self, end: int, like: Array) -> Array:
        return self.xp.random.randint(end, size=like.shape)

    def cast(self, array: Array, dtype: Any) -> Array:
        """Of a number too. A mask's bytes count as they are, since poison is one."""
        array = self.xp.asarray(array)
        return (array.view("u1") if array.dtype == bool else array).astype(dtype, copy=False)

    def dense(self, array: Array, dtype: Any, copy: bool = False) -> Array:
        """Row-major; the array itself where it is so already."""
        return self.xp.asarray(array).astype(dtype, order="C", copy=copy)

    def overlap(self, a: Array, b: Array) -> bool:
        return bool(self.xp.may_share_memory(a, b))

    def subtract(self, array: Array, other: Array, factor: float) -> Array:
        """In place."""
        return self.xp.subtract(array, factor * other, out=array)

    def take(self, array: Array, indices: Array) -> Array:
        """Along the last axis."""
        return self.xp.take_along_axis(array, indices, -1)

    def running_max(self, array: Array) -> Array:
        return self.xp.maximum.accumulate(array)

    def noise(self, array: Array) -> Array:
        """Uniform in [-1, 1)."""
        return self.random.uniform(-1, 1, array.shape)

    def seed(self, seed: int) -> None:
        """The generator that a user's function draws from."""
        self.xp.random.seed(seed % 4294967291)

    def run(self, function: Function, inputs: Sequence[Array], wide: bool) -> Run:
        """On copies, which the function may change."""
        numpy, rankings = self.xp, []

        def noted(name: str, usual_axis: int | None) -> Function:
            def method(array: Any, axis: int | None = usual_axis, *rest: Any, **more: Any) -> Any:
                scores = numpy.array(array)
                rankings.append(Ranking(scores, axis, getattr(scores, name)(axis, *rest, **more)))
                return rankings[-1].indices

            return method

        def astype(array: Any, dtype: Any, *rest: Any, **more: Any) -> Any:
            wider = {"f": "f8", "c": "c16"} if wide else {}
            dtype = wider.get(numpy.dtype(dtype).kind, dtype)
            return numpy.ndarray.astype(array, dtype, *rest, **more)

        axes = {"argmax": None, "argmin": None, "argsort": -1}
        methods = {name: noted(name, axis) for name, axis in axes.items()}
        watched = type("ndarray", (numpy.ndarray,), {"astype": astype, **methods})
        copies = [each.astype(self.wide_type(each) if wide else each.dtype) for each in inputs]
        with numpy.errstate(all="ignore"):
            results = function(*(each.view(watched) for each in copies))
        return Run(copies, [numpy.asarray(each) for each in listed(results)], rankings)
