# Every op at a few sizes. `--only tier=L1` picks a tier: L0 calibrates, L1 is single kernels and
# collectives, L2 is fused sequences.
defaults: {timer: device, max_time: 0.5s}
sweeps:
  - {name: launch, op: wait, us: [0, 10, 1000]}
  - {name: memory, op: copy, bytes: [64Ki, 16Mi, 512Mi]}
  - {name: bus, op: copy, bytes: [64Ki, 256Mi], direction: [h2d, d2h], pinned: true, timer: sync}
  - {name: square, op: matmul, size: [256, 1024, 2048], dtype: [f64, f32, tf32, f16, bf16]}
  - {name: narrow, op: matmul, size: 2048, trans_b: true, dtype: [fp8, int8]}
  - {name: norm, op: layer_norm, rows: 8192, hidden: [768, 4096]}
  - {name: batched, op: fft, n: [64, 1000, 64Ki], elements: 4Mi, kind: [c2c, r2c, c2r]}
  - {name: planes, op: fft, n: 512, n2: 512}
  - {name: volumes, op: fft, n: 64, n2: 64, n3: 64}
  - name: block
    op: conv2d
    shapes: [{batch: 8, in_channels: 64, size: 56, out_channels: 64, kernel: 3, pad: 1}]
    layout: [nchw, nhwc]
  - {name: ranks, op: [all_reduce, all_gather, reduce_scatter, broadcast, all_to_all], bytes: 16Mi}
  - {name: linear, op: matmul_bias_relu, size: [256, 2048], impl: all}
