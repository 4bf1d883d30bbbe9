# A mixture of experts reads a prompt of 4096 tokens, in bf16. It needs PyTorch.
# It has 30 billion weights in 48 layers of width 2048, and sends each token to 8 of 128 experts of width 768.
# moe_prefill.csv has the calls of each case: `ksweep-analyze compare A.h5 B.h5 --weights moe_prefill`.
{shapes: moe_prefill.csv, backend: gpu, timer: device, cache: cold, repeats: 3}
