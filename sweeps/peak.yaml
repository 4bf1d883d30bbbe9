# What is the best matmul rate of each device, in each type?
#
#   ksweep run sweeps/peak.yaml -o peak.h5
#
# On a GPU a product runs fastest when its tiles fill every multiprocessor in every wave, so n is
# 64 times the count of several cards: 108 (A100), 128, 132 (H100, H200) and 148 (B200). These are
# burst rates; add load=sustained for what is left under the power cap.
defaults:
  op: matmul
  timer: device
  trans_b: true # the layout that the 8-bit kernels need
sweeps:
  - name: tensor
    backend: gpu
    opt: {candidates: 8}
    dtype: [bf16, f16, fp8, int8]
    m: [2048, 4096]
    n: [6912, 8192, 8448, 9472]
    k: [8192, 16384]
  - name: wide
    backend: gpu
    opt: {candidates: 8}
    dtype: [tf32, f32, f64]
    m: 4096
    n: [6912, 8192, 8448, 9472]
    k: 4096
  - name: cpu
    backend: cpu
    dtype: [f32, f64]
    size: [1536, 3072]
