"""Refuses shapes that do not fit each other, for the operators that would read or write past a
tensor's end without a word. PyTorch checks those of the others."""

import math
import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

from ksweep.aten.calls import Call, tensors_in
from ksweep.failures import Unsupported

TYPE_CODES = (None, *range(12), 15)  # PyTorch's numbers for the plain types


def are_alike(*tensors: Any, but_last: int = 0) -> bool:
    return len({(each.dim(), each.shape[: each.dim() - but_last]) for each in tensors}) == 1


def all_hold(count: int, *tensors: Any) -> bool:
    return all(each.numel() == count for each in tensors_in(tensors))


def batch_norm(a: Any) -> bool:
    needed = (a.save_mean, a.save_invstd) if a.train else (a.running_mean, a.running_var)
    is_whole = len(tensors_in(needed)) == 2 and all_hold(a.input.size(1), a.weight, *needed)
    return is_whole and are_alike(a.grad_out, a.input)


def row_norm(a: Any) -> bool:
    rows = a.input.numel() // math.prod(a.normalized_shape)
    return are_alike(a.grad_out, a.input) and all_hold(rows, a.rstd, getattr(a, "mean", None))


def group_norm(a: Any) -> bool:
    return all_hold(a.N * a.C * a.HxW, a.input, getattr(a, "grad_out", None)) and all_hold(
        a.N * a.group, getattr(a, "mean", None), getattr(a, "rstd", None)
    )


def optimizer(a: Any) -> bool:
    needed = {"max_exp_avg_sqs": getattr(a, "amsgrad", 0), "momentum_buffer_list": 0}
    return all(
        [t.shape for t in value] == [() if name == "state_steps" else t.shape for t in a.self]
        for name, value in vars(a).items()
        if isinstance(value, list) and (value or needed.get(name, True))
    )


def recurrent(layer: Any) -> Callable[[Any], bool]:
    def fits(a: Any) -> bool:
        states, directions = tensors_in(a.hx), 1 + a.bidirectional
        shape = a.num_layers * directions, a.input.size(1 - a.batch_first), states[-1].size(-1)
        if a.num_layers > len(a.params) or any(each.shape != shape for each in states):
            return False
        sizes = a.input.size(2), shape[2], a.num_layers
        twin = layer(*sizes, bias=a.has_biases, bidirectional=a.bidirectional, device="meta")
        return [each.shape for each in twin.parameters()] == [each.shape for each in a.params]

    return fits


def lstm_layer(a: Any) -> bool:
    (steps, batch, width), size = a.input.shape, a.hidden_size
    weights = [each.shape for each in (a.weight1, a.weight2, a.weight3, a.weight4)]
    return (
        weights == [(4 * size, width), (4 * size, size), (4 * size,), (4 * size,)]
        and all_hold(batch * size, a.hx_, a.cx_tmp, a.grad_hy, a.grad_cy)
        and all_hold(steps * batch * size, a.grad_output)
        and (a.mode, a.has_biases) == (2, True)
    )


FITS: dict[str, Callable[[Any], bool]] = {
    "_(log_)?softmax_backward_data": lambda a: are_alike(a.grad_output, a.output),
    **{
        f"(_adaptive_avg_pool|re.*_pad){n}d_backward": (
            lambda a, n=n: are_alike(a.grad_output, a.self, but_last=n)
        )
        for n in (1, 2, 3)
    },
    "grid_sampler_.d_backward": lambda a: (
        a.grad_output.shape == a.input.shape[:2] + a.grid.shape[1:-1]
    ),
    "_embedding_bag_dense_backward": lambda a: (
        all_hold(a.indices.numel(), a.offset2bag, a.per_sample_weights)
        and len(a.bag_size) >= len(a.grad)
        and (a.mode < 2 or are_alike(a.grad, a.maximum_indices))
    ),
    "native_batch_norm_backward": batch_norm,
    "(native_layer|_fused_rms)_norm_backward": row_norm,
    "native_group_norm.*": group_norm,
    "_weight_norm_interface": lambda a: all_hold(a.v.size(a.dim), a.g),
    "_weight_norm_interface_backward": lambda a: (
        are_alike(a.grad_w, a.saved_v) and all_hold(a.saved_v.size(a.dim), a.saved_g, a.saved_norms)
    ),
    "_fused_(adamw?|sgd)_": optimizer,
    "mkldnn_rnn_layer_backward": lstm_layer,
    "lstm": recurrent(torch.nn.LSTM),
    "gru": recurrent(torch.nn.GRU),
    "rnn_tanh": recurrent(torch.nn.RNN),
}


def require_fit(call: Call) -> None:
    if any(name.endswith("dtype") and v not in TYPE_CODES for name, v in call.arguments.items()):
        raise Unsupported("its dtype is none of PyTorch's plain types")
    for names, fits in FITS.items():
        try:
            if not re.fullmatch(names, call.name) or fits(SimpleNamespace(**call.arguments)):
                continue
        except (AttributeError, LookupError, TypeError, ValueError, ArithmeticError):
            pass
        raise Unsupported(f"{call.name} cannot take tensors of these shapes together")
