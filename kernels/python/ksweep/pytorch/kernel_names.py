"""Says which kernels a call launches.

PyTorch's profiler could tell, but once it has watched a GPU it slows every later launch. So on
NVIDIA's the names come from a graph of the call, which is never run.
"""

import ctypes
import os
import re
import tempfile
import warnings

import torch

from ksweep.declaring import Call

BOOKKEEPING = re.compile(
    r"aten::_?(empty|as_strided|(unsafe_)?view|resize|resolve_|set_|alias|detach|select|to$|to_copy|"
    r"contiguous|reshape|result_type|local_scalar|fused_sdp_choice|nnpack_available|t$|transpose|"
    r"permute|expand|(un)?squeeze|slice|narrow|item|unbind|zero|fill_|copy_|clone|cat$|type_as|"
    r"any$|is_nonzero|linalg_check_errors|mT$)"
)
# In the driver's drawing of a graph.
NODE = re.compile(r"\| ([^|\s]+?)\\<\\<\\<|\b(MEMCPY|MEMSET)\b")
RELAXED_CAPTURE, VERBOSE_DRAWING = 2, 1


def shorten(name: str) -> str:
    """Without its namespaces and arguments. One of CUTLASS's is named by its first argument."""
    name = torch._C._demangle(name) if name.startswith("_Z") else name
    name = re.sub(r"^void |\(anonymous namespace\)::", "", name)
    name = re.sub(r"^cutlass\w*::\w+<", "", name)
    return re.split(r"[<>(]", name)[0].strip().rpartition("::")[2]


def names_in(drawing: str) -> list[str]:
    return [shorten(kernel) or other.title() for kernel, other in NODE.findall(drawing)]


def recorded_kernels(call: Call) -> list[str]:
    """Empty for a call that cannot be recorded."""
    driver, graph = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
    if driver.cuStreamBeginCapture_v2(stream, RELAXED_CAPTURE):
        return []
    try:
        call()
        is_whole = True
    except Exception:
        is_whole = False
    if driver.cuStreamEndCapture(stream, ctypes.byref(graph)):
        return []
    with tempfile.NamedTemporaryFile("r") as drawing:
        driver.cuGraphDebugDotPrint(graph, os.fsencode(drawing.name), VERBOSE_DRAWING)
        driver.cuGraphDestroy(graph)
        return names_in(drawing.read()) if is_whole else []


def does_work(event: torch.autograd.profiler_util.FunctionEvent) -> bool:
    return event.name.startswith("aten::") and not BOOKKEEPING.match(event.name)


def operators_of(call: Call) -> str:
    """The innermost. Only the legacy profiler leaves a GPU alone when told to watch the host."""
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # silent
    profiler = getattr(torch.autograd, "profiler_legacy", torch.autograd.profiler)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that it is deprecated
        with profiler.profile() as profile:
            call()
    events = sorted(profile.function_events, key=lambda event: event.time_range.start)
    operators = [
        each.name
        for each in events
        if does_work(each) and not any(map(does_work, each.cpu_children))
    ]
    outermost = [each.name for each in events if each.cpu_parent is None]
    return " + ".join(dict.fromkeys(operators or outermost))


def kernels_of(call: Call) -> str:
    is_nvidia = torch.version.cuda and torch.cuda.is_initialized()
    kernels = recorded_kernels(call) if is_nvidia else []
    return " + ".join(dict.fromkeys(kernels)) or operators_of(call)
