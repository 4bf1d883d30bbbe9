"""Values for a call's tensors: within the operator's domain, and like those of a real step.

A call gives no values, so it cannot give an index that is out of bounds.
"""

import math
import re
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ksweep.aten.calls import Arguments, Call, is_float, tensors_in
from ksweep.failures import Unsupported

# Rewrites an argument, whose floats are uniform in [-1, 1). It sees the tensors of earlier
# arguments, and the shapes of later ones.
Rule = Callable[[Any, Arguments], object]

DATA = re.compile("self|other|input|src|source|values?|tensors?|mat2|mask|condition|fill_value")
GROUP_ALIGNMENT = 16  # elements, for groups along an axis that may be contiguous
LSTM_INPUTS = ("input", "weight1", "weight2", "weight3", "weight4", "hx_", "cx_tmp")

aten = torch.ops.aten


def seed(device: torch.device, number: int) -> None:
    """torch.manual_seed() takes a millisecond, for the kinds of device that are not there."""
    source = torch.default_generator if device.type == "cpu" else getattr(torch, device.type)
    source.manual_seed(number)


def storage_of(tensor: Tensor) -> Tensor:
    """From its first element to its last."""
    reach = sum((n - 1) * stride for n, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.as_strided([reach + 1 if tensor.numel() else 0], [1])


def unexpanded(tensor: Tensor) -> Tensor:
    return tensor[tuple(slice(None if stride else 1) for stride in tensor.stride())]


def between(low: float, high: float) -> Rule:
    def rule(value: Any, _: Arguments) -> None:
        for storage in map(storage_of, tensors_in(value)):
            if storage.is_floating_point():
                storage.mul_((high - low) / 2).add_((high + low) / 2)

    return rule


def below(bound: Callable[[Arguments], int]) -> Rule:
    return lambda index, given: storage_of(index).random_(bound(given))


def along(given: Arguments) -> int:
    return int(given["self"].size(given["dim"])) if given["self"].dim() else 1


def distinct(count: int, bound: int, device: torch.device) -> Tensor:
    if count > bound:
        raise Unsupported("its indices must repeat, so its result depends on the order of writes")
    return torch.randperm(bound, device=device)[:count]


def scattered(index: Tensor, given: Arguments) -> None:
    """Distinct along the axis, where it matters which write is the last."""
    storage_of(index).random_(along(given))
    if "value" not in given and "reduce" not in given and index.dim():
        lines = index.movedim(given["dim"] if index.dim() > 1 else 0, -1)
        steps = distinct(lines.size(-1), along(given), index.device)
        unexpanded(lines).copy_((unexpanded(lines)[..., :1] + steps) % along(given))


def indices(entries: list[Tensor | None], given: Arguments) -> None:
    """Of x[i, :, j]. Where writes must not collide, each place occurs once."""
    sized = zip(entries, given["self"].shape, strict=False)
    pairs = [(index, extent) for index, extent in sized if index is not None]
    if any(index.dtype not in (torch.int64, torch.int32) for index, _ in pairs):
        raise Unsupported("its indices must be int64 or int32")
    for index, extent in pairs:
        storage_of(index).random_(extent)
    if given.get("accumulate", True) or unexpanded(given["values"]).numel() == 1:
        return
    is_joint = len({index.shape for index, _ in pairs}) == 1
    for group in [pairs] if is_joint else [[pair] for pair in pairs]:
        first = group[0][0]
        places = distinct(first.numel(), math.prod(n for _, n in group), first.device)
        for index, extent in group:
            index.copy_((places % extent).view(index.shape))
            places = places // extent


def spread(count: int, bound: int, device: torch.device) -> Tensor:
    """Ascending from 0, in even steps."""
    return torch.arange(count, device=device) * bound // max(count, 1)


def bag_starts(offsets: Tensor, given: Arguments) -> None:
    total, bags = given["indices"].numel(), len(offsets) - given["include_last_offset"]
    offsets.fill_(total)[:bags] = spread(bags, total, offsets.device)


def bag_of_each(bags: Tensor, given: Arguments) -> None:
    bags.copy_(spread(len(bags), len(given["grad"]), bags.device))


def group_ends(ends: Tensor, given: Arguments) -> None:
    """As if each row had drawn its expert at random."""
    a, b = given["self"], given["mat2"]
    by_rows = (a.dim(), b.dim()) == (2, 3)
    total, unit = (len(a), 1) if by_rows else (b.size(a.dim() - 2), GROUP_ALIGNMENT)
    drawn = torch.randint(len(ends), [total // unit], device=ends.device)
    ends.copy_(drawn.bincount(minlength=len(ends)).cumsum(0) * unit)[-1] = total


def pooled(forward: Any) -> Rule:
    def rule(index: Tensor, given: Arguments) -> None:
        given = given | {"output_size": index.shape[-2:]}
        names = [each.name for each in forward._schema.arguments]
        index.copy_(forward(*(given[name] for name in names))[1])

    return rule


def binned(values: Tensor, given: Arguments) -> None:
    """Far from the bins' edges."""
    low, high, bins = given["min"], given["max"], given["bins"]
    if low == high:
        low, high = 0, bins
    storage = storage_of(values)
    places = torch.randint(bins, storage.shape, device=storage.device) + 0.5
    storage.copy_(places * ((high - low) / bins) + low)


def ascending(values: Tensor, _: Arguments) -> None:
    values.copy_(values.sort().values)


def definite(matrix: Tensor, _: Arguments) -> None:
    """Hermitian and well conditioned, as are its triangles."""
    matrix = unexpanded(matrix)
    matrix.copy_((matrix + matrix.mH) / (2 * math.sqrt(matrix.size(-1))))
    matrix.diagonal(0, -2, -1).add_(3)


def half_spectrum(spectrum: Tensor, given: Arguments) -> None:
    shape = list(spectrum.shape)
    shape[given["dim"][-1]] = given["last_dim_size"]
    signal = torch.randn(shape, dtype=spectrum.dtype.to_real(), device=spectrum.device)
    spectrum.copy_(torch.fft.rfftn(signal, dim=given["dim"], norm="ortho"))


def recurrent(weights: Any, given: Arguments) -> None:
    """As they are initialised. Larger ones make the sequence chaotic."""
    scale = tensors_in(given.get("hx", given.get("hx_")))[-1].size(-1) ** -0.5
    between(-scale, scale)(weights, given)


def forward_rnn(given: Arguments) -> Any:
    names = [each.name for each in aten._cudnn_rnn.default._schema.arguments]
    return aten._cudnn_rnn(*(given[name] for name in names))


def forward_lstm_layer(given: Arguments) -> Any:
    names = [each.name for each in aten.mkldnn_rnn_layer.default._schema.arguments]
    return aten.mkldnn_rnn_layer(*(given[name] for name in (*LSTM_INPUTS, *names[7:])))


def saved(forward: Callable[[Arguments], Any], position: int) -> Rule:
    def rule(tensor: Tensor, given: Arguments) -> None:
        result = forward(given)[position]
        if result.numel() != tensor.numel():
            raise Unsupported("here its forward pass saves another amount than in the trace")
        tensor.copy_(result.view(tensor.shape))

    return rule


POSITIVE, SHARE = between(0.5, 1.5), between(0.125, 0.875)

# The operators' names, the arguments' names, and the first rule that fits.
RULES: list[tuple[str, str, Rule]] = [
    (r"(_foreach_)?(log|log2|log10|r?sqrt|reciprocal|lgamma|pow)_?", "self", POSITIVE),
    (r"(_foreach_)?(div|floor_divide|fmod|remainder|xlogy)_?", "other", POSITIVE),
    (r"(_foreach_)?addcdiv_?", "tensor2", POSITIVE),
    (r"log1p|logit|erfinv|binary_cross_entropy.*|bernoulli_", "self|target|p", SHARE),
    (r"nll_loss.*", "weight|total_weight", POSITIVE),
    (r".*", "running_var|save_invstd|rstd|saved_norms|saved_g|grad_scale|lr", POSITIVE),
    (r"_fused_.*", "(max_)?exp_avg_sqs", POSITIVE),
    (r"_fused_.*", "state_steps", between(10, 10)),
    (r"_fused_.*", "found_inf", between(0, 0)),
    (r"gather|index_(select|add_?|fill_)|scatter_(add|reduce)_?", "index", below(along)),
    (r"scatter_?|index_copy_", "index", scattered),
    (r"index|_index_put_impl_", "indices", indices),
    (r"_embedding_bag(_forward_only)?", "indices", below(lambda given: len(given["weight"]))),
    (r"_embedding_bag(_forward_only)?", "offsets", bag_starts),
    (r"_?embedding.*_backward", "(maximum_)?indices", below(lambda given: given["num_weights"])),
    (r"_embedding_bag_dense_backward", "offset2bag", bag_of_each),
    (r"_embedding_bag_dense_backward", "bag_size", lambda sizes, _: sizes.fill_(2)),
    (r"nll_loss_.*", "target", below(lambda given: given["self"].size(-1))),
    (r"nll_loss2d_.*", "target", below(lambda given: given["self"].size(1))),
    (r"_grouped_mm", "offs", group_ends),
    *(
        (f"{name}_backward", "indices", pooled(getattr(aten, name).default))
        for name in ("max_pool2d_with_indices", "max_pool3d_with_indices", "adaptive_max_pool2d")
    ),
    (r"histc", "self", binned),
    (r"bucketize|searchsorted", "boundaries|sorted_sequence", ascending),
    (r"linalg_(cholesky_ex|inv_ex|lu_factor_ex|solve_triangular)", "self|A", definite),
    (r"_linalg_(solve_ex|eigh)|cholesky_solve", "A|input2", definite),
    (r"_fft_c2r", "self", half_spectrum),
    (r"lstm|gru|.*rnn.*", r"params|weight_buf|weight\d", recurrent),
    (r"_cudnn_rnn_backward", "output", saved(forward_rnn, 0)),
    (r"_cudnn_rnn_backward", "reserve", saved(forward_rnn, 3)),
    *(
        ("mkldnn_rnn_layer_backward", name, saved(forward_lstm_layer, position))
        for position, name in enumerate(("output", "hy_", "cy_", "workspace"))
    ),
]


def rule_for(call: Call, name: str) -> Rule | None:
    """None where the backend's values will do."""
    fitting = (r for of, to, r in RULES if re.fullmatch(of, call.name) and re.fullmatch(to, name))
    rule, first = next(fitting, None), tensors_in(call.arguments[name])[0]
    if is_float(first):
        return rule
    if not (rule or call.is_elementwise or DATA.fullmatch(name) or name in call.overwritten):
        raise Unsupported(f"no likely values are known for {call.name}'s argument {name}")

    def whole_numbers(value: Any, given: Arguments) -> None:
        for storage in map(storage_of, tensors_in(value)):
            storage.random_(*((0, 2) if storage.dtype == torch.bool else (1, 100)))
        if rule:
            rule(value, given)

    return whole_numbers
