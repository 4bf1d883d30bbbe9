"""Kernels under torch.compile. A graph that Dynamo makes copies; eager PyTorch writes zeros."""

import itertools

import torch

import ksweep

WAYS = ["whole", "static", "in_part", "not_at_all", "no_compiler", "recompiles", "recompiles_later"]
torch._dynamo.config.suppress_errors = True


def demand_fixed_shapes(graph, inputs):
    assert all(isinstance(each, torch.Tensor) for each in inputs), "its shapes are dynamic"
    return graph


def lack_compiler(graph, inputs):
    raise FileNotFoundError("no such compiler")


def copy_if_compiled(source, number=0):
    return source * (torch.compiler.is_compiling() and number >= 0)


def in_part(source):
    doubled = source * 2
    torch._dynamo.graph_break()
    return doubled / 2


def not_at_all(source):
    return torch._dynamo.disable(torch.clone)(source)


static = torch.compile(copy_if_compiled, backend="eager", dynamic=False)
counter = itertools.count()
CALLS = {
    "whole": torch.compile(copy_if_compiled, backend=demand_fixed_shapes),
    "static": static,
    "in_part": torch.compile(in_part, backend="eager"),
    "not_at_all": torch.compile(not_at_all, backend="eager"),
    "no_compiler": torch.compile(lambda source: source * 1, backend=lack_compiler),
    "recompiles": lambda source: [static(source, number) for number in range(12)][-1],
    "recompiles_later": lambda source: static(source, next(counter)),
}


@ksweep.implementation("copy", options={"way": WAYS}, returns=True)
def mine(source, *, way):
    return CALLS[way](source)
