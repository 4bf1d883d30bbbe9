# A mixture of experts reads a prompt of 4096 tokens, in bf16. It needs PyTorch.
# It has 30 billion weights in 48 layers of width 2048, and sends each token to 8 of 128 experts of width 768.
# Give moe_prefill.csv, which has the calls of each case, to `ksweep-analyze compare --weights`.
{shapes: moe_prefill.csv, backend: gpu, timer: device, cache: cold, repeats: 3}
