"""impl=compiled, and torch.compile in any kernel as a process of the case's own would have it."""

import dataclasses
import functools
import sys
from typing import Any

from ksweep.declaring import Call, Implementation
from ksweep.failures import Unsupported


def traced(call: Call) -> Any:
    if not sys.modules["torch"].compiler.is_compiling():
        raise Unsupported("torch.compile is switched off, or has left the call to eager PyTorch")
    return call()


@functools.cache
def compiler() -> Any:
    import torch

    return torch.compile(traced)


def compiled(impl: Implementation) -> Implementation:
    """The twin of an impl=torch. Only the call that `bind` gives is traced."""

    def bind(*operands: Any, **keywords: Any) -> Call:
        return functools.partial(compiler(), impl.bind(*operands, **keywords))

    return dataclasses.replace(impl, name="compiled", bind=bind, help="under torch.compile")


def start_afresh(dynamo: Any) -> None:
    """Earlier cases would make the shapes dynamic, and use up the limit of recompilations."""
    if any(dynamo.utils.counters.values()):
        dynamo.reset()
        dynamo.utils.counters.clear()
    dynamo.config.suppress_errors = False
    dynamo.config.fail_on_cache_limit_hit = True  # from PyTorch 2.7 on, an alias


def first_call(call: Call) -> str:
    """Makes it, and tells what torch.compile left to eager PyTorch. Dynamo takes seconds to import,
    so that is left to the kernel."""
    if "torch._dynamo" not in sys.modules:
        call()
    dynamo = sys.modules.get("torch._dynamo")
    if dynamo is None:
        return ""
    start_afresh(dynamo)
    call()
    counters = dynamo.utils.counters
    reasons = [*counters["graph_break"], *counters["unimplemented"]]
    if not reasons and counters["frames"]["ok"] == counters["frames"]["total"]:
        return ""
    reason = reasons[0].partition("\n")[0] if reasons else "an error that it suppressed"
    if not counters["stats"]["unique_graphs"]:
        raise Unsupported(f"torch.compile left all of the call to eager PyTorch: {reason}")
    return f"torch.compile left part of the call to eager PyTorch: {reason}"
