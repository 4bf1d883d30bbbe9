# Llama 3 8B reads a prompt of 4096 tokens, in bf16, with its projections fused as servers have them.
# Only the last token reaches lm_head. llama3_8b.yaml gives the model's dimensions; it has 32 layers.
# Give llama3_8b_prefill.csv, which has the calls of each case, to `ksweep-analyze compare --weights`.
{shapes: llama3_8b_prefill.csv, backend: gpu, timer: device, cache: cold, repeats: 3}
