# Every op of impl=torch, on shapes that tell its axes apart. In f64 it also holds each op's
# reference to PyTorch's result.
defaults: {impl: torch, dtype: [f64, f32, bf16], verify: full, warmup: 1, samples: 3}
sweeps:
  - {op: matmul, m: 35, n: 17, k: 129, trans_a: [false, true], trans_b: [false, true], batch: [1, 3]}
  - {op: matmul, m: 48, n: 32, k: 144, trans_b: true, dtype: [tf32, f16, fp8, int8]}
  - {op: matmul_bias_relu, m: 35, n: 17, k: 129}
  - {op: [layer_norm, rms_norm, layer_norm_backward], rows: 70, hidden: 131}
  - {op: fft, n: 12, n2: [1, 5], batch: 3, kind: [c2c, r2c, c2r], inverse: [false, true], dtype: f32}
  - {op: fft, n: 16, dtype: [f64, f16, bf16]}
  - op: [conv2d, conv2d_backward_data, conv2d_backward_weights]
    batch: 2
    in_channels: 4
    out_channels: 6
    shapes:
      - {height: 20, width: 31, kernel_h: 3, kernel_w: 5, stride_h: 2, stride_w: 3, pad_w: 2}
      - {size: 9, kernel: 2, dilation_h: 2, groups: 2, bias: true, layout: nhwc}
  - {op: [batch_norm, batch_norm_backward], batch: 9, channels: 10, height: 7, width: 11, layout: [nchw, nhwc]}
  - op: [attention, attention_backward]
    batch: 2
    heads: 4
    head_dim: 64
    seq_kv: 128
    shapes:
      - {seq_q: 128, kv_heads: 2, causal: true}
      - {seq_q: 32, kv_heads: 4, causal: [false, true]}
  - {op: matmul, m: 35, n: 17, k: 129, trans_a: [false, true], batch: 3, complex: true, dtype: [f64, f32]}
  - {op: [solve, eigh], n: 67, complex: [false, true], dtype: [f64, f32]}
  - {op: spmv, rows: 3001, pattern: [grid, random], dtype: [f64, f32]}
  - {op: triad, length: 1001, dtype: [f64, f32]}
  - {op: gather, bytes: 4Ki, reads: 1001, dtype: [f64, f32]}
  - {op: copy, bytes: 4Ki}
  - {op: wait, dtype: f32}
