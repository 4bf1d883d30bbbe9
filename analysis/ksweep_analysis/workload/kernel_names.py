"""What the name of a GPU's kernel says of its work."""

import re
from functools import cache

from .problems import ARITHMETIC, MEMORY

# Tensile's MX stands for AMD's TF32, and 1688 is NVIDIA's instruction.
TF32 = re.compile("tf32|[sc]1688|xf32|_S_MX_", re.IGNORECASE)
MULTIPLIES = re.compile(
    "gemm|nvjet|Cijk_|(?<!ga|su)mma|cutlass|matmul|_mm|conv(?!ert|1d)|[dw]grad|flash|fmha"
    "|att(entio)?n|_tem_",
    re.IGNORECASE,
)
MAY_STREAM = re.compile("paged|decod|splitkv|gemv", re.IGNORECASE)  # its keys or its weights
MOVES = re.compile(
    "elementwise|triton_(poi|red|per|for)_|reduce_kernel|Memset|DtoD|multi_tensor|CatArray|::cat$"
)


@cache
def is_tf32(kernel: str) -> bool:
    return bool(TF32.search(kernel))


@cache
def limit_of(kernel: str) -> str:
    """A compiled kernel's name lists what it was fused from, which may be a product's output."""
    multiplies = MULTIPLIES.search(kernel) and not MAY_STREAM.search(short(kernel))
    return MEMORY if MOVES.search(kernel) else ARITHMETIC if multiplies else ""


@cache
def short(kernel: str) -> str:
    """Without its return type, and the arguments of its template and function."""
    plain = kernel.removeprefix("void ").replace("(anonymous namespace)::", "")
    return re.split(r"<|(?<! )\(", plain, maxsplit=1)[0] or kernel
