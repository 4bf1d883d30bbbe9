# Llama 3 8B writes one token for each of 16 sequences of 4096, in bf16, with its projections fused as
# servers have them. llama3_8b.yaml gives the model's dimensions; it has 32 layers.
# llama3_8b_decode.csv has the calls of each case: `ksweep-analyze compare A.h5 B.h5 --weights llama3_8b_decode`.
{shapes: llama3_8b_decode.csv, backend: gpu, timer: device, cache: cold, repeats: 3}
