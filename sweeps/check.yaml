# Is this node still as it was accepted? Half a minute on a node of GPUs: a few cases of
# `procurement`, under the same ids, and a short test of the memory.
#
#     mpirun -n 8 ksweep run check --mode replicate -o check.h5
#     ksweep-analyze accept contract.yaml check.h5 --partial
defaults: {timer: device, load: sustained, cache: cold, max_time: 1s, timeout: 1min}
sweeps:
  - {name: square, op: matmul, backend: gpu, size: 8192, dtype: [f64, bf16]}
  # It stays clear of the power cap, so a contract holds it tightly.
  - {name: norm, op: layer_norm, backend: gpu, dtype: bf16, rows: 1024, hidden: 4096}
  - {name: bus, op: copy, backend: gpu, direction: [h2d, d2h], bytes: 256Mi, pinned: true}
  - {name: square, op: matmul, backend: cpu, size: 2048, dtype: f64}
  - {name: memory, op: copy, bytes: 1Gi}
  - {name: node, op: all_reduce, backend: gpu, group: node, bytes: 256Mi, cache: hot, load: burst}

  # Two calls try each bit both ways. All of a host's memory would take minutes.
  - {name: memory_test, op: memory_test, backend: gpu, load: burst, cache: hot, samples: 4}
  - {name: memory_test, op: memory_test, backend: cpu, bytes: 1Gi, load: burst, cache: hot, samples: 4}
