# The linear layers of Llama 3 8B, derived from its published dimensions: width 4096, 32 query and 8
# key-value heads of 128, a feed-forward width of 14336, and 128256 tokens. `m` counts tokens, and
# weights are stored n x k. A model's weights do not stay in cache between tokens.
defaults:
  op: matmul
  trans_b: true
  timer: device
  cache: cold
  shapes:
    - {name: qkv, k: 4096, n: 6144}  # (32 + 8 + 8) x 128
    - {name: attention_out, k: 4096, n: 4096}
    - {name: gate_up, k: 4096, n: 28672}  # 2 x 14336
    - {name: down, k: 14336, n: 4096}
    - {name: lm_head, k: 4096, n: 128256}
sweeps:
  - {name: gpu, backend: gpu, dtype: bf16, m: [1, 16, 512, 4096]}
  - {name: cpu, backend: cpu, dtype: f32, m: [1, 16, 128]}
