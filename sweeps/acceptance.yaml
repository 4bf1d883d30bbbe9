# Compute, memory, bus and collective cases for a delivered cluster, and then those of `procurement`
# with its settings, so that `ksweep-analyze accept` can hold each device to a contract made of a bid.
# Run it with `--mode replicate --strict`, as slurm/acceptance.sbatch does, so that every device takes
# every case. For a cluster without GPUs, add `--only backend=cpu`. One node has no pairs.
defaults: {timer: device, repeats: 3}
x-as-bid: &bid {load: sustained, cache: cold, max_time: 2s, timeout: 5min}
sweeps:
  - {name: compute, op: matmul, backend: gpu, size: 8192, dtype: [f64, f32, tf32, f16]}
  - {name: heat, op: matmul, backend: gpu, size: 8192, dtype: f16, load: sustained, max_time: 20s}
  - {name: compute, op: matmul, backend: cpu, size: 2048, dtype: [f64, f32]}
  - {name: heat, op: matmul, backend: cpu, size: 2048, load: sustained, max_time: 10s}
  - {name: memory, op: copy, bytes: 1Gi}
  - {name: memory, op: fft, n: 1024, batch: 32768}
  - name: bus
    op: copy
    backend: gpu
    direction: [h2d, d2h]
    bytes: 256Mi
    pinned: true
    timer: sync
  - {name: world, op: [all_reduce, all_to_all], bytes: [4Ki, 256Mi], timer: sync}
  - {name: node, op: all_reduce, group: node, bytes: 256Mi, timer: sync}
  - {name: pairs, op: all_reduce, group: pairs, bytes: 256Mi, timer: sync}

  # The cases of procurement.yaml.
  - name: square
    <<: *bid
    op: matmul
    backend: gpu
    size: [2048, 8192]
    dtype: [f64, f32, tf32, f16, bf16]
  # The 8-bit tensor cores want both operands stored along k.
  - {<<: *bid, name: narrow, op: matmul, backend: gpu, size: [2048, 8192], dtype: [fp8, int8], trans_b: true}
  - name: transformer  # linear layers of width 4096, on 16 tokens and on 4096
    <<: *bid
    op: matmul
    backend: gpu
    dtype: bf16
    trans_b: true
    shapes:
      - {name: decode_up, m: 16, n: 28672, k: 4096}
      - {name: decode_down, m: 16, n: 4096, k: 14336}
      - {name: prefill_up, m: 4096, n: 28672, k: 4096}
      - {name: prefill_down, m: 4096, n: 4096, k: 14336}
  - name: attention  # 32 heads of 128 that share 8 key heads, on 4096 tokens
    <<: *bid
    op: attention
    backend: gpu
    dtype: bf16
    heads: 32
    kv_heads: 8
    head_dim: 128
    seq_kv: 4096
    shapes:
      - {name: decode_attention, batch: 16, seq_q: 1}
      - {name: prefill_attention, batch: 1, seq_q: 4096, causal: true}
  - {<<: *bid, name: norm, op: layer_norm, backend: gpu, dtype: bf16, rows: [1024, 32768], hidden: 4096}
  - name: vision
    <<: *bid
    op: conv2d
    backend: gpu
    dtype: f16
    layout: nhwc
    batch: 128
    shapes:
      - {name: early, in_channels: 64, size: 56, out_channels: 64, kernel: 3, pad: 1}
      - {name: late, in_channels: 512, size: 7, out_channels: 512, kernel: 3, pad: 1}
      - {name: expand, in_channels: 256, size: 14, out_channels: 1024, kernel: 1}
  - {<<: *bid, name: signals, op: fft, backend: gpu, dtype: [f64, f32], n: [1Ki, 1Mi], elements: 32Mi}
  - {<<: *bid, name: volume, op: fft, backend: gpu, dtype: f64, n: 256, n2: 256, n3: 256}
  - name: bus
    <<: *bid
    op: copy
    backend: gpu
    direction: [h2d, d2h]
    bytes: 256Mi
    pinned: true
  - {<<: *bid, name: square, op: matmul, backend: cpu, size: 2048, dtype: [f64, f32]}
  - {<<: *bid, name: signals, op: fft, backend: cpu, dtype: f64, n: [1Ki, 1Mi], elements: 32Mi}
  - {<<: *bid, name: memory, op: copy, bytes: [64Mi, 1Gi]}
  - name: node
    <<: *bid
    op: [all_reduce, all_to_all]
    backend: [gpu, cpu]
    group: node
    bytes: [1Mi, 256Mi]
    cache: hot
    load: burst
  - {<<: *bid, name: launch, op: wait, us: 0, timer: sync, cache: hot, load: burst}
