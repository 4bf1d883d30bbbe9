# The kernels of scientific codes, in f64, for a computing centre's procurement. It takes under five
# minutes a device. docs/hpc.md relates each row to HPL, HPCG, STREAM and OSU.
defaults: {dtype: f64, timer: device, load: sustained, max_time: 1s, repeats: 3, timeout: 5min}
x-chain: &chain {name: latency, op: gather, dependent: true, load: burst, warmup: 1}
sweeps:
  - {name: dgemm, op: matmul, backend: gpu, size: 8192}
  - {name: dgemm, op: matmul, backend: cpu, size: 4096}
  - {name: zgemm, op: matmul, backend: gpu, size: 4096, complex: true}
  - {name: zgemm, op: matmul, backend: cpu, size: 2048, complex: true}
  - {name: overlap, op: matmul, m: 256, n: 256, k: 32768, trans_b: true, complex: true}
  - {name: lu, op: solve, backend: gpu, n: 16384}
  - {name: lu, op: solve, backend: cpu, n: 8192, load: burst, warmup: 1}  # a call is long
  - {name: eigen, op: eigh, backend: gpu, n: 4096, complex: [false, true]}
  - {name: eigen, op: eigh, backend: cpu, n: 1024, complex: [false, true]}
  - {name: bands, op: fft, n: 96, n2: 96, n3: 96, batch: 32}
  - {name: volume, op: fft, n: 256, n2: 256, n3: 256}
  - {name: stencil, op: spmv, rows: 7077888, per_row: 27}  # 192 cubed
  - {name: scattered, op: spmv, rows: 8Mi, per_row: 16, pattern: random}
  - {name: stream, op: triad, length: 128Mi}
  - {name: copy, op: copy, bytes: 1Gi}
  - {name: random, op: gather, bytes: 4Gi}
  - {<<: *chain, backend: gpu, bytes: [16Ki, 1Mi, 16Mi, 256Mi]}
  - {<<: *chain, backend: cpu, bytes: 16Ki..1Gi/x4, threads: 1}
  - {name: network, op: send_recv, bytes: [8, 4Mi], load: burst, max_time: 0.2s}
  - {name: sum, op: all_reduce, bytes: [8, 4Mi], load: burst, timer: sync}
