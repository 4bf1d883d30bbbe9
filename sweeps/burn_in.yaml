# Loads every device and checks every result. A pass takes about 170 s on GPUs and a minute on CPUs:
#
#     ksweep run burn_in --mode replicate --duration 8h
#
# Each library takes its first choice of algorithm, so like devices must give the very same bits.
defaults: {load: sustained, verify: every}
sweeps:
  - name: heat
    op: matmul
    backend: gpu
    size: 8192
    trans_b: true
    dtype: [f64, f32, tf32, f16, bf16, fp8, int8]
    max_time: 12s
  - {name: heat, op: matmul, backend: cpu, size: 2048, dtype: [f64, f32], max_time: 15s}

  # Some chips go wrong only outside a product: in exponentials, roots, reductions or their caches.
  - name: variety
    op: attention
    backend: gpu
    dtype: bf16
    heads: 32
    kv_heads: 8
    head_dim: 128
    seq_q: 4096
    seq_kv: 4096
    batch: 2
    causal: true
    max_time: 8s
  - name: variety
    op: conv2d
    backend: gpu
    dtype: f16
    layout: nhwc
    batch: 128
    in_channels: 256
    height: 28
    width: 28
    out_channels: 256
    kernel: 3
    pad: 1
    opt: {deterministic: true}
    max_time: 8s
  - {name: variety, op: fft, backend: gpu, dtype: [f64, f32], n: 4Ki, elements: 32Mi, max_time: 4s}
  - {name: variety, op: layer_norm, backend: gpu, dtype: bf16, rows: 32768, hidden: 4096, max_time: 6s}

  # The links within each node, whose error counters move only under traffic.
  - {name: node, op: all_reduce, backend: gpu, group: node, dtype: bf16, bytes: 256Mi, max_time: 8s}

  # All devices start and stop together, as in training. That tries the power supplies.
  - name: pulse
    op: matmul
    backend: gpu
    m: 8192
    n: 8192
    k: [4096, 6144, 8192]
    dtype: [f16, bf16]
    neighbours: same
    max_time: 2s
  - name: pulse
    op: matmul
    backend: cpu
    size: 2048
    trans_b: [false, true]
    neighbours: same
    max_time: 2s

  # The op checks every word itself. Touching all of a large host's memory takes minutes.
  - {name: memory, op: memory_test, verify: sample, max_time: 15s, timeout: 10min}
