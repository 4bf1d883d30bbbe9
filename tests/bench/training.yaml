# For the part `training` of peers.py, which sets the type: shapes of ResNet-50 and Llama 3 8B.
defaults: {backend: cuda, timer: device, cache: cold}
sweeps:
  - &attention
    op: [attention, attention_backward]
    heads: 32
    kv_heads: 8
    head_dim: 128
    causal: true
    shapes: [{batch: 1, seq: 4096}, {batch: 2, seq: 2048}]
  # PyTorch takes cuDNN's attention, and with this variable set FlashAttention.
  - {<<: *attention, impl: torch, env.TORCH_CUDNN_SDPA_DEPRIORITIZED: [0, 1]}
  - &norms {op: [rms_norm, layer_norm_backward], rows: 4096, hidden: [768, 4096]}
  - {<<: *norms, impl: torch}
  # PyTorch admits the engines with a narrow reduction, and has no switch to bar them.
  - {shapes: ../../sweeps/resnet50_train.csv, impl: [cudnn, torch], opt.narrow_reduction: true}
