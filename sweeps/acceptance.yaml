# A few minutes of compute, memory, bus and collective cases for a delivered cluster. Run it with
# `--mode replicate --strict`, as slurm/acceptance.sbatch does, so that every device takes every
# case. For a cluster without GPUs, add `--only backend=cpu`. The pairs need two nodes.
defaults: {timer: device, repeats: 3}
sweeps:
  - {name: compute, op: matmul, backend: cuda, size: 8192, dtype: [f64, f32, tf32, f16]}
  - {name: heat, op: matmul, backend: cuda, size: 8192, dtype: f16, load: sustained, max_time: 20s}
  - {name: compute, op: matmul, backend: cpu, size: 2048, dtype: [f64, f32]}
  - {name: heat, op: matmul, backend: cpu, size: 2048, load: sustained, max_time: 10s}
  - {name: memory, op: copy, bytes: 1Gi}
  - {name: memory, op: fft, n: 1024, batch: 32768}
  - name: bus
    op: copy
    backend: cuda
    direction: [h2d, d2h]
    bytes: 256Mi
    pinned: true
    timer: sync
  - {name: world, op: [all_reduce, all_to_all], bytes: [4Ki, 256Mi], timer: sync}
  - {name: node, op: all_reduce, group: node, bytes: 256Mi, timer: sync}
  - {name: pairs, op: all_reduce, group: pairs, bytes: 256Mi, timer: sync}
