"""impl=boxed: PyTorch's kernel for each op, with a box of one output made wrong.

opt.seed picks the box. Its size, and the extent of each axis that has several, go to a file of
that name in $BOXES. An odd seed takes a single element.
"""

import dataclasses
import inspect
import json
import os
import random
from pathlib import Path

import torch

from ksweep.pytorch import ops

THREE_OUTPUTS = ("batch_norm", "batch_norm_backward", "layer_norm_backward", "attention_backward")


def pick_box(outputs, seed):
    chooser = random.Random(seed)
    output = outputs[seed // 2 % len(outputs)]
    output = torch.view_as_real(output) if output.is_complex() else output
    ends = [sorted(chooser.choices(range(dim), k=2 - seed % 2)) for dim in output.shape]
    box = output[tuple(slice(each[0], each[-1] + 1) for each in ends)]
    extents = [sorted(set(each)) for each, dim in zip(ends, output.shape, strict=True) if dim > 1]
    described = [box.numel(), extents if box.numel() < output.numel() else []]
    Path(os.environ["BOXES"], str(seed)).write_text(json.dumps(described))
    return box


def boxed(impl):
    def bind(*operands, **params):
        count = 3 if impl.op in THREE_OUTPUTS else 1
        outputs = operands[-count - (impl.op == "conv2d_backward_weights" and params["bias"]) :]
        call, box = impl.bind(*operands, **params), pick_box(outputs, params["seed"])

        def call_and_spoil():
            results = call()
            results = results if isinstance(results, tuple | list) else [results]
            for output, result in zip(outputs, results if impl.returns else [], strict=False):
                output.copy_(result.reshape(output.shape))
            box.add_(30000)

        return call_and_spoil

    changes = dict(name="boxed", bind=bind, signature=inspect.signature(bind), path=__file__)
    return dataclasses.replace(
        impl, **changes, options={"seed": 0}, returns=False, name_kernels=None
    )


KSWEEP_IMPLS = [
    boxed(impl)
    for impl in ops.implementations()
    if impl.name == "torch" and impl.op not in ("wait", "memory_test")
]
