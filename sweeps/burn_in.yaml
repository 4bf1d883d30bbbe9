# Loads every device and checks every result. A pass takes about 140 s on GPUs and a minute on CPUs:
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
    dtype: [f64, f32, tf32, f16, bf16, fp8]
    max_time: 15s
  - {name: heat, op: matmul, backend: cpu, size: 2048, dtype: [f64, f32], max_time: 15s}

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
