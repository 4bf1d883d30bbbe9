"""The implementations that an op gets from its own function."""

import functools
import inspect
from collections.abc import Sequence
from typing import Any

from ksweep.declaring import Call, Implementation
from ksweep.defining import Definition
from ksweep.precision import Array, listed
from ksweep.pytorch.compiling import compiled


def plain_call(op: Definition, operands: Sequence[Array], offer: dict[str, Any]) -> Call:
    """The function as it is, unless it needs its arrays made on the device, or returns something
    that is not yet the op's output: a view of an input, say, which took no work."""
    numbers, state = op.numbers(), op.state
    inputs, outputs = operands[: len(op.inputs)], operands[len(op.inputs) :]
    params = {name: offer[name] for name in (*op.axis_names, *op.defaults)}
    bare = functools.partial(op.function, *inputs, **op.keywords(params))

    def on_device() -> Any:
        with inputs[0].device:
            return bare()

    if "copies" not in state:
        try:
            results = listed(bare())
        except RuntimeError as error:
            if "device" not in str(error):
                raise
            results, state["is_placed"] = listed(on_device()), True
        arrays = [numbers.array(each) for each in results]
        op.require_agreement(numbers, arrays, outputs)
        kept = [each for i, each in enumerate(inputs) if not state["consumed"][i]]
        state["copies"] = [
            any(numbers.overlap(array, other) for other in kept + arrays[:i])
            for i, array in enumerate(arrays)
        ]
        state["is_output"] = not any(state["copies"]) and all(
            numbers.dense(each, out.dtype) is each
            for each, out in zip(results, outputs, strict=True)
        )
    call = on_device if "is_placed" in state else bare
    forms = [(out.dtype, copy) for out, copy in zip(outputs, state["copies"], strict=True)]

    def finished() -> list[Array]:
        return [numbers.dense(each, *forms[i]) for i, each in enumerate(listed(call()))]

    return call if state["is_output"] else finished


def rival_on(op: Definition, backend: str, **more: Any) -> Implementation:
    def bind(*operands: Array, **offer: Any) -> Call:
        if offer["dtype"] == "tf32":  # NumPy's arrays have refused it by now
            from ksweep.pytorch.ops import require_tf32

            require_tf32(backend)
        return (op.bind and op.bind(*operands, **offer)) or plain_call(op, operands, offer)

    return Implementation(
        *(op.name, backend, op.arrays, bind, inspect.signature(bind), op.path),
        help="the op's own function",
        arrays=op.arrays,
        returns=True,
        **more,
    )


def rivals_of(op: Definition) -> list[Implementation]:
    if op.arrays == "numpy":
        return [rival_on(op, "cpu")]
    from ksweep.pytorch.kernel_names import kernels_of
    from ksweep.pytorch.ops import REFUSALS

    backends = ("cpu", "cuda", "torch")
    eager = [rival_on(op, each, name_kernels=kernels_of, refusals=REFUSALS) for each in backends]
    return eager + [compiled(each) for each in eager]
