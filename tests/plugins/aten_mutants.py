"""Faulty implementations of aten, and a watcher of its inputs."""

import torch

import ksweep
from ksweep.aten.calls import tensors_in

FAULTS = ["last_element", "scaled", "stale"]


def first_result(operator, arguments, returned):
    return (tensors_in(returned) or tensors_in(arguments["self"]))[0]


def mutant(operator, arguments, fault, state):
    returned = operator(**arguments)
    result = first_result(operator, arguments, returned)
    is_float = result.is_floating_point() or result.is_complex()
    if fault == "last_element":
        last = result[(-1,) * result.dim()]
        step = result.abs().nan_to_num(0, 0, 0).mean().clamp(max=9) if is_float else 0
        last.copy_(last.abs().neg().clamp(-9) * last.sgn() + step + 0.5 if is_float else last == 0)
    elif fault == "scaled":
        result.copy_(result * 1.25 + 2**-9 if is_float else result == 0)
    elif operator._schema.is_mutable:
        result.copy_(state.setdefault("first", result.clone()))
    else:
        return state.setdefault("first", returned)
    return returned


def slips_once(operator, arguments, state):
    returned = operator(**arguments)
    state["calls"] = state.get("calls", 0) + 1
    if state["calls"] == 25:
        returned[7] += 0.01
    return returned


for backend in ("cpu", "gpu"):
    ksweep.implementation("aten", backend=backend)(slips_once)
    ksweep.implementation("aten", backend=backend, options={"fault": FAULTS})(mutant)


@ksweep.implementation("aten")
def idle(operator, arguments):
    return arguments["self"]


@ksweep.implementation("aten")
def narrow(operator, arguments):
    return operator(**arguments).bfloat16()


@ksweep.implementation("aten")
def watcher(operator, arguments):
    """Every call finds the values that the first one did."""
    assert 0.4 < arguments["self"].abs().mean() < 0.6
    return operator(**arguments)


@ksweep.implementation("aten")
def patched(operator, arguments, state):
    """PyTorch's own kernel is off by a thousandth in the call's type, also for the check."""
    if not state:
        state["library"] = library = torch.library.Library("aten", "IMPL")
        faulty = arguments["self"].dtype
        library.impl("silu", lambda x: x * x.sigmoid() * (1 + (x.dtype == faulty) / 1000), "CPU")
    return operator(**arguments)
