# The cases of native.py. Each copy moves as many bytes as a layer norm's input has.
defaults: {backend: cuda, timer: device}
sweeps:
  - name: fft_small
    op: fft
    impl: [cufft, row, packed]
    n: [8, 32, 128, 256, 512, 1024]
    batch: [16, 64, 256, 512, 1024]
  - name: fft_large
    op: fft
    impl: [cufft, packed]
    n: 2..2048/x2
    elements: 64Mi
  - name: layer_norm
    op: layer_norm
    impl: onepass
    dtype: [f32, f16]
    shapes:
      - {name: 32768x768, rows: 32768, hidden: 768}
      - {name: 16384x4096, rows: 16384, hidden: 4096}
      - {name: 8192x8192, rows: 8192, hidden: 8192}
  - name: layer_norm_awkward
    op: layer_norm
    impl: onepass
    dtype: [f32, f16]
    shapes:
      - {name: 4194304x16, rows: 4Mi, hidden: 16}
      - {name: 16384x4095, rows: 16384, hidden: 4095}
      - {name: 2048x32768, rows: 2048, hidden: 32768}
      - {name: 1024x65536, rows: 1024, hidden: 65536}
  - name: copy
    op: copy
    direction: d2d
    bytes: [48Mi, 96Mi, 128Mi, 256Mi]
