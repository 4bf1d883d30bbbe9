# A mixture of experts writes one token for each of 64 sequences of 4096, in bf16. It needs PyTorch.
# It has 30 billion weights in 48 layers of width 2048, and sends each token to 8 of 128 experts of width 768.
# moe_decode.csv has the calls of each case: `ksweep-analyze compare A.h5 B.h5 --weights moe_decode`.
{shapes: moe_decode.csv, backend: gpu, timer: device, cache: cold, repeats: 3}
