# For the part `scientific` of peers.py: each op's own implementation beside PyTorch's.
defaults: {backend: cuda, timer: device, dtype: f64, max_time: 0.2s}
sweeps:
  - &products
    op: matmul
    complex: true
    dtype: [f64, f32]
    shapes: [{size: 512}, {size: 4096}, {m: 256, n: 256, k: 30000, trans_b: true}, {m: 30000, n: 256, k: 256}]
  - &solves {op: solve, shapes: [{n: 512}, {n: 4096}, {n: 16384}, {n: 4096, complex: true}, {n: 4096, dtype: f32}]}
  - &eigenpairs {op: eigh, shapes: [{n: 256}, {n: 1024}, {n: 4096}, {n: 1024, complex: true}, {n: 512, dtype: f32}]}
  - &sparse
    op: spmv
    shapes: [{rows: 32768}, {rows: 7077888}, {rows: 2Mi, per_row: 7, dtype: f32}, {rows: 1Mi, pattern: random}]
  - &triads {op: triad, length: [64Ki, 4Mi, 128Mi], dtype: [f64, f32]}
  - &gathers {op: gather, bytes: [64Ki, 16Mi, 256Mi, 4Gi]}
  - {op: copy, bytes: 1Gi}
  - {<<: *products, impl: torch}
  - {<<: *solves, impl: torch}
  - {<<: *eigenpairs, impl: torch}
  - {<<: *sparse, impl: torch}
  - {<<: *triads, impl: torch}
  - {<<: *gathers, impl: torch}
