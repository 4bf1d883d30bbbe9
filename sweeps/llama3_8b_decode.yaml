# Llama 3 8B writes one token for each of 16 sequences of 4096, in bf16, with its projections fused as
# servers have them. llama3_8b.yaml gives the model's dimensions; it has 32 layers.
# Give llama3_8b_decode.csv, which has the calls of each case, to `ksweep-analyze compare --weights`.
{shapes: llama3_8b_decode.csv, backend: gpu, timer: device, cache: cold, repeats: 3}
