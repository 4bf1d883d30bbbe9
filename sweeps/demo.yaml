# A first look: each kind of kernel at a few sizes, on whatever devices are present.
defaults: {max_time: 0.3s}
sweeps:
  - name: square
    op: matmul
    size: 128..1024/x2
  - name: batched
    op: fft
    n: [64, 1000, 4096]
    batch: [16, 256]
  - name: layers
    op: conv2d
    shapes:
      - {name: stem, in_channels: 3, size: 224, out_channels: 64, kernel: 7, stride: 2, pad: 3}
      - {name: block, in_channels: 64, size: 56, out_channels: 64, kernel: 3, pad: 1}
      - {name: expand, in_channels: 256, size: 14, out_channels: 1024, kernel: 1}
  - name: memory
    op: copy
    bytes: [1Mi, 512Mi]
  - name: launch
    op: wait
    us: 0
