"""The collectives of the backend torch, through torch.distributed."""

import inspect
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, distributed

from ksweep import abi
from ksweep.bridge import taken_by
from ksweep.declaring import Call, Implementation
from ksweep.failures import Unsupported
from ksweep.pytorch import process_group
from ksweep.pytorch.backend import opened


def all_reduce(send: Tensor, receive: Tensor) -> Tensor:
    """PyTorch's works in place. A copy in the call would add a tenth between a node's GPUs."""
    distributed.all_reduce(send)
    return send


def all_gather(send: Tensor, receive: Tensor) -> None:
    distributed.all_gather_into_tensor(receive, send)


def reduce_scatter(send: Tensor, receive: Tensor) -> None:
    distributed.reduce_scatter_tensor(receive, send)


def broadcast(send: Tensor, receive: Tensor, *, group: abi.Group) -> None:
    """The root fills its own buffer while it sends."""
    work = distributed.broadcast(receive if group.rank else send, 0, async_op=True)
    if group.rank == 0:
        receive.copy_(send)
    work.wait()


def all_to_all(send: Tensor, receive: Tensor) -> None:
    distributed.all_to_all_single(receive, send)


def send_recv(send: Tensor, receive: Tensor, *, group: abi.Group, both_ways: bool) -> None:
    peer = 1 - group.rank
    transfers = [
        distributed.P2POp(distributed.isend, send, peer),
        distributed.P2POp(distributed.irecv, receive, peer),
    ][:: -1 if group.rank else 1]
    for batch in [transfers] if both_ways else [transfers[:1], transfers[1:]]:
        for work in distributed.batch_isend_irecv(batch):
            work.wait()


def align(token: Callable[[], Tensor | None]) -> None:
    """Holds the stream until the other members' have come as far. Their timers give them different
    leads, and the first to start would count its wait for the last. The token ends with the case.
    """
    if token() is not None:
        distributed.all_reduce(token())


def spoiling_on_failure(call: Call) -> Any:
    try:
        return call()
    except BaseException:
        process_group.spoil()
        raise


def implementation_of(function: Callable[..., Any]) -> Implementation:
    signature, algorithm = inspect.signature(function), ""

    def bind(*operands: Tensor, group: abi.Group, state: dict[str, Any], **offer: Any) -> Call:
        nonlocal algorithm
        if function is send_recv and group.ranks != 2:
            raise Unsupported(
                f"send_recv needs two members, and this group has {group.ranks}; "
                "use group=all_pairs"
            )
        if not state:
            gpu = opened()
            algorithm = f"torch.distributed on {process_group.join(group, gpu.platform.device)}"
            state["token"] = torch.zeros(1, device=gpu.platform.device)
            gpu.align = partial(align, weakref.ref(state["token"]))
        if offer["dtype"] == "fp8":  # it is only moved, and gloo does not know it
            operands = tuple(each.view(torch.uint8) for each in operands)
        keywords = taken_by(signature, len(operands), offer | {"group": group})
        return partial(spoiling_on_failure, partial(function, *operands, **keywords))

    return Implementation(
        *(function.__name__, "torch", "torch", bind, inspect.signature(bind)),
        returns=function is all_reduce,
        consumes=function is all_reduce,
        name_kernels=lambda call: algorithm,
    )


def implementations() -> list[Implementation]:
    functions: list[Callable[..., Any]] = [all_reduce, all_gather, reduce_scatter, broadcast]
    functions += [all_to_all, send_recv]
    return list(map(implementation_of, functions))
