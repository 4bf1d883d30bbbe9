"""Says which kernels a call launches, from PyTorch's profiler."""

import os
import re
import warnings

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
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        activities = [torch.profiler.ProfilerActivity.CPU]
        apis = {"CUDA": torch.cuda, "XPU": torch.xpu}
        in_use = {name: api for name, api in apis.items() if api.is_initialized()}
        activities += [getattr(torch.profiler.ProfilerActivity, name) for name in in_use]
        with torch.profiler.profile(activities=activities) as profile:
            call()
            for api in in_use.values():
                api.synchronize()
        events = sorted(profile.events(), key=lambda event: event.time_range.start)
    kernels = [shorten(each.name) for each in events if each.device_type.name != "CPU"]
    operators = [
        each.name
        for each in events
        if does_work(each) and not any(map(does_work, each.cpu_children))
    ]
    outermost = [each.name for each in events if each.cpu_parent is None]
    return " + ".join(dict.fromkeys(kernels or operators or outermost))
