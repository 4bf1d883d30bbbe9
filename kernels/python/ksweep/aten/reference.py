"""What a call should give: the same operator in f64, in a form that leaves it no choice."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ksweep.abi import Status
from ksweep.aten.calls import Arguments, Call, is_float, map_tensors, tensors_in, wide
from ksweep.aten.inputs import LSTM_INPUTS, forward_rnn
from ksweep.failures import Unsupported, status_of

Results = list[Tensor | None]

# PyTorch's numbers for its types.
FLOAT_CODES = {5: torch.float16, 6: torch.float32, 15: torch.bfloat16, 9: torch.complex64}
ALWAYS_F32 = ("state_steps", "lr", "grad_scale", "found_inf")  # of the fused optimizers
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
RANDOM = ("native_dropout", "bernoulli_", "uniform_", "normal_")
# Their further results are bookkeeping for the backward pass, and may be left unwritten.
FIRST_ALONE = ("_embedding_bag", "_embedding_bag_forward_only", "log_sigmoid_forward")


def results_of(call: Call, returned: Any, arguments: Arguments) -> Results:
    """What it returned, and then what it wrote to its arguments."""
    parts = returned if isinstance(returned, list | tuple) else [returned]
    parts = [] if call.operator._schema.is_mutable else parts
    parts = parts[:1] if call.name in FIRST_ALONE else parts
    wanted = itertools.chain(arguments.get("output_mask", ()), itertools.repeat(True))
    parts = [*itertools.compress(parts, wanted), *(arguments[name] for name in call.changed)]
    return [each for part in parts for each in (part if isinstance(part, list) else [part])]


def type_arguments(call: Call) -> dict[str, torch.dtype]:
    names = (name for name in call.arguments if name.endswith("dtype"))
    return {
        name: FLOAT_CODES[code] for name in names if (code := call.arguments[name]) in FLOAT_CODES
    }


def widened(call: Call, arguments: Arguments, device: torch.device) -> Arguments:
    """Copies, so the operator may change them."""

    def copy(name: str, tensor: Tensor) -> Tensor:
        dtype = tensor.dtype if name in ALWAYS_F32 else wide(tensor.dtype)
        return tensor.to(device, dtype, copy=True)

    copies = {
        name: map_tensors(lambda tensor: copy(name, tensor), value)  # noqa: B023
        for name, value in arguments.items()
    }
    copies |= {name: wide(dtype) for name, dtype in type_arguments(call).items()}
    if "half_to_float" in copies:
        copies["half_to_float"] = False
    if call.name in COMPARISONS and not tensors_in(copies["other"]) and is_float(copies["self"]):
        copies["other"] = torch.tensor(copies["other"], dtype=arguments["self"].dtype).item()
    return copies


def grouped_mm(self: Tensor, mat2: Tensor, offs: Tensor | None, **_: Any) -> Tensor:
    """PyTorch's has no f64."""
    if offs is None:
        return self @ mat2
    groups = [slice(*ends) for ends in itertools.pairwise([0, *offs.tolist()])]
    if mat2.dim() == 3:
        return torch.cat([self[rows] @ b for rows, b in zip(groups, mat2, strict=True)])
    if self.dim() == 3:
        return torch.cat([a @ mat2[:, columns] for columns, a in zip(groups, self, strict=True)], 1)
    return torch.stack([self[:, terms] @ mat2[terms] for terms in groups])


def rnn_backward(**given: Any) -> Any:
    """What the forward pass saves is in its own type."""
    saved = forward_rnn(given)
    return torch.ops.aten._cudnn_rnn_backward(**given | {"output": saved[0], "reserve": saved[3]})


def lstm_layer_backward(**given: Any) -> Any:
    """oneDNN has no f64."""
    leaves = [given[name].requires_grad_() for name in LSTM_INPUTS]
    x, weights, states = leaves[0], leaves[1:5], [each[None] for each in leaves[5:]]
    turned = [0] if given["reverse"] else []
    output, h, c = torch.lstm(x.flip(turned), states, weights, True, 1, 0, True, False, False)
    ends = zip((output.flip(turned), h, c), ("grad_output", "grad_hy", "grad_cy"), strict=True)
    loss = sum((end * given[name]).sum() for end, name in ends if given[name] is not None)
    return torch.autograd.grad(loss, leaves)


OWN: dict[str, Callable[..., Any]] = {
    "_grouped_mm": grouped_mm,
    "_cudnn_rnn_backward": rnn_backward,
    "mkldnn_rnn_layer_backward": lstm_layer_backward,
}


def expected_of(
    call: Call,
    arguments: Arguments,
    disturb: Callable[[Tensor], object] | None = None,
) -> Results:
    """Where f64 is no other kernel than the one under test, the host's is."""
    device, refusal = tensors_in(arguments[call.operands[0]])[0].device, ""
    for place in dict.fromkeys([device, torch.device("cpu")][:: -1 if call.is_wide else 1]):
        copies = widened(call, arguments, place)
        for name in call.operands if disturb else ():
            map_tensors(lambda each: is_float(each) and disturb and disturb(each), copies[name])
        try:
            returned = OWN.get(call.name, call.operator)(**copies)
        except RuntimeError as error:
            if status_of(error) == Status.OOM:
                raise
            refusal = refusal or str(error)
            continue
        found = results_of(call, returned, copies)
        return list(map_tensors(lambda each: each.to(device), found))
    raise Unsupported(f"cannot be checked, since it does not run in f64: {refusal}")


def picked(results: list[Tensor], given: Arguments) -> list[Tensor]:
    """Among ties, any index will do that holds the value and does not repeat."""
    if len(results) < 2 or given["self"].dim() == 0:
        return results
    source, axis = given["self"], given.get("dim", -1)
    values, index = (e if e.dim() == source.dim() else e.unsqueeze(axis) for e in results[:2])
    within = index.clamp(0, source.size(axis) - 1)
    held = source.gather(axis, within).to(values.dtype)
    is_new = index.sort(axis).values.diff(dim=axis) != 0
    if not given.get("sorted", True):
        values, held = values.sort(axis).values, (held - values)
    return [values, held, within == index, is_new, *([index] if given.get("stable") else [])]


def eigenpairs(results: list[Tensor], _: Arguments) -> list[Tensor]:
    values, vectors = results[:2]
    if vectors.numel() == 0:
        return [values]
    return [values, (vectors * values.unsqueeze(-2)) @ vectors.mH, vectors.mH @ vectors]


def singular(results: list[Tensor], _: Arguments) -> list[Tensor]:
    left, values, right = results[:3]
    if left.numel() == 0:
        return [values]
    rank = values.size(-1)
    whole = (left[..., :rank] * values.unsqueeze(-2)) @ right[..., :rank, :]
    return [values, whole, left.mH @ left, right @ right.mH]


def factors(results: list[Tensor], _: Arguments) -> list[Tensor]:
    q, r = results[:2]
    return [r.mH @ r, r.tril(-1), *([q @ r, q.mH @ q] if q.numel() else [])]


# Results that have several right answers, as quantities that have one. They get floats in f64.
INVARIANTS: dict[str, Callable[[list[Tensor], Arguments], list[Tensor]]] = {
    **dict.fromkeys(("sort", "topk", "kthvalue", "max", "min"), picked),
    "_linalg_eigh": eigenpairs,
    "_linalg_svd": singular,
    "linalg_qr": factors,
}


def drawn(name: str, results: list[Tensor], given: Arguments) -> tuple[Results, Tensor, float]:
    """Of a random operator: what each element must be, given what was drawn; and the draws, scaled
    to a mean of 0 and a variance of 1, with the variance of their squares."""
    values = results[-1].double()
    if name == "normal_":
        return [values.nan_to_num()], (values - given["mean"]) / (given["std"] or math.nan), 2
    if name == "uniform_":
        low, high = given["from"], given["to"]
        scaled = (values - (low + high) / 2) * math.sqrt(12) / (high - low or math.nan)
        return [values.clamp(low, high)], scaled, 0.8
    p = given["p"]
    if name == "native_dropout":
        p = 1 if given["train"] is False else 1 - p
    p = torch.as_tensor(p, dtype=torch.float64, device=values.device)
    must = torch.where(p % 1 == 0, p, (values != 0).double())
    scaled, excess = (values - p) / (p * (1 - p)).sqrt(), float((1 / (p * (1 - p))).mean()) - 3
    if name == "bernoulli_":
        return [must.to(wide(results[0].dtype))], scaled, excess
    return [(given["input"].double() * must / p).nan_to_num(), must.bool()], scaled, excess
