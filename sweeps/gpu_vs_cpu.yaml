# From which size does an f16 GPU beat an f32 CPU BLAS, and how much depends on keeping data on the
# device? Matmul, then a linear layer with bias and ReLU, fused and as three dispatches.
show: {by: impl, baseline: openblas}
defaults: {size: [128, 256, 512, 1024]}
sweeps:
  - {name: matmul, op: matmul, impl: [openblas, mkl]}
  - {name: matmul, op: matmul, impl: cublas, dtype: f16, residency: [upload, alloc, resident]}
  - {name: linear, op: matmul_bias_relu, impl: [openblas, openblas_unfused]}
  - name: linear
    op: matmul_bias_relu
    impl: [cublas, cublas_unfused]
    dtype: f16
    residency: [upload, alloc, resident]
