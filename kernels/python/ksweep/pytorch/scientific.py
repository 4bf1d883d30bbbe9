"""impl=torch for the ops of scientific codes, in the manner of ops.py."""

import warnings
from functools import partial

import torch
from torch import Tensor

from ksweep.declaring import Call
from ksweep.failures import Unsupported


def triad(b: Tensor, c: Tensor, a: Tensor) -> Call:
    return partial(torch.add, b, c, alpha=3, out=a)


def gather(table: Tensor, places: Tensor, out: Tensor, *, dependent: bool) -> Call:
    if dependent:
        raise Unsupported("PyTorch has no kernel that follows a chain of reads")
    return partial(torch.index_select, table, 0, places, out=out)


def spmv(starts: Tensor, columns: Tensor, values: Tensor, x: Tensor, y: Tensor) -> Call:
    warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")
    shape = len(y), len(x)
    matrix = torch.sparse_csr_tensor(starts, columns, values, shape, check_invariants=False)
    return partial(torch.mv, matrix, x, out=y)


def solve(a: Tensor, b: Tensor, x: Tensor) -> Call:
    """linalg.solve would wait for the device, to learn whether A is singular."""
    return lambda: torch.linalg.solve_ex(a, b)[0]


def eigh(a: Tensor, w: Tensor, v: Tensor) -> Call:
    return partial(torch.linalg.eigh, a)
