# One training step of Llama 3 8B on one sequence of 4096 tokens, in bf16, with no recomputation.
# The optimiser, element-wise work and the norms' gradients are left out.
# llama3_8b.yaml gives the model's dimensions; it has 32 layers.
# Give llama3_8b_train.csv, which has the calls of each case, to `ksweep-analyze compare --weights`.
{shapes: llama3_8b_train.csv, backend: gpu, timer: device, cache: cold, repeats: 3}
