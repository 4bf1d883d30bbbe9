"""Says which kernels a call launches, from PyTorch's profiler."""

import os
import re

import torch

from ksweep.declaring import Call

BOOKKEEPING = re.compile(
    r"aten::_?(empty|as_strided|(unsafe_)?view|resize|resolve_|set_|alias|detach|select|to$|to_copy|"
    r"contiguous|reshape|result_type|local_scalar|fused_sdp_choice|nnpack_available|t$|transpose|"
    r"permute|expand|(un)?squeeze|slice|narrow|item|unbind|zero|fill_|copy_|clone|cat$|type_as)"
)


def shorten(name: str) -> str:
    """Without its namespaces and arguments. One of CUTLASS's is named by its first argument."""
    name = re.sub(r"^void |\(anonymous namespace\)::", "", name)
    name = re.sub(r"^cutlass::\w+<", "", name)
    return re.split(r"[<>(]", name)[0].strip().rpartition("::")[2]


def does_work(event: torch.autograd.profiler_util.FunctionEvent) -> bool:
    return event.name.startswith("aten::") and not BOOKKEEPING.match(event.name)


def kernels_of(call: Call) -> str:
    """On a CPU, or where the profiler cannot see the device, the innermost operators."""
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # silent
    os.environ.setdefault("TEARDOWN_CUPTI", "0")  # that is asynchronous, and has broken graphs
    device = next((kind for kind in ("cuda", "xpu") if getattr(torch, kind).is_initialized()), None)
    with torch.autograd.profiler.profile(use_device=device, use_kineto=True) as profile:
        call()
    events = sorted(profile.function_events, key=lambda event: event.time_range.start)
    kernels = [shorten(each.name) for each in events if each.device_type.name != "CPU"]
    operators = [
        each.name
        for each in events
        if does_work(each) and not any(map(does_work, each.cpu_children))
    ]
    outermost = [each.name for each in events if each.cpu_parent is None]
    return " + ".join(dict.fromkeys(kernels or operators or outermost))
