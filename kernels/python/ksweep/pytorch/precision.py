"""ksweep.precision for PyTorch."""

import contextlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ksweep.precision import Function, Numbers, Ranking, Run, listed

# A cast to fp8 is left as it is: that is an op's purpose, and no economy.
WIDER = dict.fromkeys((torch.float32, torch.float16, torch.bfloat16), torch.float64)
WIDER[torch.complex64] = torch.complex128
CASTS = dict.fromkeys(("float", "half", "bfloat16"), torch.float64) | {"cfloat": torch.complex128}

# The place of `dim` among the arguments, and its default.
RANKINGS: dict[str, tuple[int, int | None]] = {
    **dict.fromkeys(("argmax", "argmin", "max", "min"), (1, None)),
    **dict.fromkeys(("argsort", "sort", "median"), (1, -1)),
    **dict.fromkeys(("topk", "kthvalue"), (2, -1)),
}


class Watch(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Widens the types that a function names, and fetches the constants that it has on the host."""

    def __init__(self, device: torch.device, wide: bool) -> None:
        super().__init__()
        self.device, self.wider = device, WIDER if wide else {}
        self.rankings: list[Ranking] = []

    def adapt(self, value: Any, moves: bool) -> Any:
        if isinstance(value, Tensor):
            value = value.to(self.device) if moves and value.is_cpu and value.ndim else value
            return value.to(self.wider[value.dtype]) if value.dtype in self.wider else value
        if type(value) in (list, tuple):
            return type(value)([self.adapt(each, moves) for each in value])
        return self.wider.get(value, value) if isinstance(value, torch.dtype) else value

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "").partition(".")[0]
        if self.wider and name in CASTS:
            return args[0].to(CASTS[name])
        moves = any(isinstance(each, Tensor) and not each.is_cpu for each in args)
        kept = int(name == "__setitem__" or (name.endswith("_") and not name.endswith("__")))
        args = (*args[:kept], *self.adapt(tuple(args[kept:]), moves))
        kwargs = {key: self.adapt(value, moves) for key, value in (kwargs or {}).items()}
        result = func(*args, **kwargs)
        if name in RANKINGS and args and (name.startswith("arg") or isinstance(result, tuple)):
            place, usual = RANKINGS[name]
            axis = (
                args[place] if len(args) > place else kwargs.get("dim", kwargs.get("axis", usual))
            )
            self.rankings.append(Ranking(args[0].clone(), axis, listed(result)[-1]))
        return result


class TorchNumbers(Numbers):
    def __init__(self) -> None:
        self.xp, self.random = torch, None

    def kind(self, array: Tensor) -> str:
        if array.is_complex():
            return "complex"
        return (
            "float" if array.is_floating_point() else "bool" if array.dtype == torch.bool else "int"
        )

    def array(self, values: Any) -> Tensor:
        return torch.as_tensor(values)

    def integers(self, end: int, like: Tensor) -> Tensor:
        return torch.randint(end, like.shape, device=like.device)

    def cast(self, array: Any, dtype: Any) -> Tensor:
        tensor = torch.as_tensor(array)
        tensor = tensor.view(torch.uint8) if tensor.dtype == torch.bool else tensor
        return tensor.to(dtype)

    def dense(self, array: Any, dtype: Any, copy: bool = False) -> Tensor:
        tensor = torch.as_tensor(array)
        if copy or tensor.dtype != dtype or not tensor.is_contiguous() or tensor.is_conj():
            return tensor.to(dtype, copy=True, memory_format=torch.contiguous_format)
        return tensor

    def overlap(self, a: Any, b: Any) -> bool:
        if not (isinstance(a, Tensor) and isinstance(b, Tensor)):
            return False
        return bool(a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr())

    def subtract(self, array: Tensor, other: Tensor, factor: float) -> Tensor:
        return array.sub_(other, alpha=factor)

    def take(self, array: Tensor, indices: Tensor) -> Tensor:
        return array.gather(-1, indices)

    def running_max(self, array: Tensor) -> Tensor:
        return array.cummax(0).values

    def noise(self, array: Tensor) -> Tensor:
        self.random = self.random or torch.Generator(array.device).manual_seed(0)
        return torch.empty(array.shape, device=array.device).uniform_(-1, 1, generator=self.random)

    def seed(self, seed: int) -> None:
        torch.manual_seed(seed ^ seed >> 32)  # the CPU's generator takes 32 bits

    def run(self, function: Function, inputs: Sequence[Tensor], wide: bool) -> Run:
        device = inputs[0].device if inputs else torch.device("cpu")
        copies = [
            each.to(self.wide_type(each) if wide else each.dtype, copy=True) for each in inputs
        ]
        usual, watch = torch.get_default_dtype(), Watch(device, wide)
        torch.set_default_dtype(torch.float64 if wide else usual)
        try:
            with contextlib.nullcontext() if device.type == "cpu" else device, watch:
                results = listed(function(*copies))
                outputs = [torch.as_tensor(each, device=device).detach() for each in results]
        finally:
            torch.set_default_dtype(usual)
        return Run(copies, outputs, watch.rankings)
