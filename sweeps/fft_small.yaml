# For short FFTs, does packing many rows into a thread block beat one block a row, and does either
# beat cuFFT? A launch takes longer than most of these transforms, so the device's clock times them.
show: {by: impl, baseline: cufft}
sweeps:
  - name: small
    op: fft
    impl: all
    n: [8, 32, 128, 256, 512, 1024]
    batch: [16, 64, 256, 512, 1024]
    timer: device
    warmup: 5
    samples: 25
