# Llama 3 8B reads a prompt of 4096 tokens, in bf16, with its projections fused as servers have them.
# Only the last token reaches lm_head. llama3_8b.yaml gives the model's dimensions; it has 32 layers.
# llama3_8b_prefill.csv has the calls of each case: `ksweep-analyze compare A.h5 B.h5 --weights llama3_8b_prefill`.
{shapes: llama3_8b_prefill.csv, backend: gpu, timer: device, cache: cold, repeats: 3}
