# Which convolution strategy wins, by the host's clock and by the device's?
show: {by: impl, baseline: im2col}
defaults:
  op: conv2d
  impl: all
  batch: 16
  bias: true
  layout: [nchw, nhwc]
  timer: [sync, device]
  shapes:
    - {name: kernel11, in_channels: 3, size: 227, out_channels: 96, kernel: 11, stride: 4}
    - {name: kernel8, in_channels: 4, size: 256, out_channels: 64, kernel: 8}
sweeps:
  - {name: f16, dtype: f16}
  # Few CPUs compute in f16, and a CPU has one clock.
  - {name: f32, backend: cpu, timer: sync}
