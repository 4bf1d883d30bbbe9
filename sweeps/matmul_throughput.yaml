# What does f32 matmul deliver with the input uploaded and the output read back on every call, and
# how much of that is the bus? The ratio is the share of a round trip that is left for computing.
show: {by: residency, baseline: resident}
sweeps:
  - name: throughput
    op: matmul
    residency: [resident, roundtrip]
    warmup: 3
    samples: 20
    timeout: 10min  # for the largest on a small CPU
    shapes:
      - {m: 128, k: 128, n: 128}
      - {m: 512, k: 512, n: 512}
      - {m: 1024, k: 1024, n: 1024}
      - {m: 2048, k: 2048, n: 2048}
      - {m: 4096, k: 4096, n: 4096}
      - {m: 8, k: 4096, n: 4096}
      - {m: 1024, k: 4096, n: 4096}
