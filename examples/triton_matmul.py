"""A Triton kernel beside the vendor's library:

ksweep run --plugin triton_matmul.py op=matmul size=4096 dtype=f16 timer=device \
    backend=gpu impl=cublas,triton opt.block_n=128,256 --by impl
"""

import triton
import triton.language as tl

import ksweep

BAND_HEIGHT = tl.constexpr(16)  # in tiles


@triton.jit
def multiply(
    a, b, c, m, n, k,
    a_batch, a_row, a_column, b_batch, b_row, b_column,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    """One program for each tile of C. They cross it in bands, column by column, so that those which
    run together find most of A and B in the cache."""
    band_tiles = BAND_HEIGHT * tl.cdiv(n, BLOCK_N)
    top, place = tl.program_id(0) // band_tiles * BAND_HEIGHT, tl.program_id(0) % band_tiles
    height = tl.minimum(tl.cdiv(m, BLOCK_M) - top, BAND_HEIGHT)
    rows = ((top + place % height) * BLOCK_M + tl.arange(0, BLOCK_M))[:, None]
    columns = (place // height * BLOCK_N + tl.arange(0, BLOCK_N))[None, :]
    depth = tl.arange(0, BLOCK_K)
    batch = tl.program_id(1)
    a += batch * a_batch + rows * a_row + depth[None, :] * a_column
    b += batch * b_batch + depth[:, None] * b_row + columns * b_column
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for done in range(0, k, BLOCK_K):
        left = tl.load(a, (rows < m) & (depth[None, :] < k - done), other=0.0)
        right = tl.load(b, (depth[:, None] < k - done) & (columns < n), other=0.0)
        total = tl.dot(left, right, total, input_precision=PRECISION)
        a += BLOCK_K * a_column
        b += BLOCK_K * b_row
    c += batch * m * n + rows * n + columns
    tl.store(c, total.to(c.dtype.element_ty), (rows < m) & (columns < n))


OPTIONS = {"block_m": 128, "block_n": 128, "block_k": 64, "warps": 8, "stages": 3}


@ksweep.implementation("matmul", backend="gpu", name="triton", options=OPTIONS)
def matmul(a, b, c, *, batch, m, n, k, dtype, block_m, block_n, block_k, warps, stages):
    """a tiled product in Triton"""
    if dtype not in ("f32", "tf32", "f16", "bf16"):
        raise ksweep.Unsupported(f"it has no {dtype}")
    if batch * max(m * k, k * n, m * n) >= 2**31 or batch >= 2**16:
        raise ksweep.Unsupported("its indices have 32 bits, and its batches 16")
    grid = triton.cdiv(m, block_m) * triton.cdiv(n, block_n), batch
    precision = "tf32" if dtype == "tf32" else "ieee"  # Triton's default would make f32 `wrong`
    multiply[grid](
        *(a, b, c, m, n, k, *a.stride(), *b.stride(), block_m, block_n, block_k, precision),
        num_warps=warps,
        num_stages=stages,
    )
