# One training step of Llama 3 8B on one sequence of 4096 tokens, in bf16, with no recomputation.
# The optimiser, element-wise work and the norms' gradients are left out.
# llama3_8b.yaml gives the model's dimensions; it has 32 layers.
# llama3_8b_train.csv has the calls of each case: `ksweep-analyze compare A.h5 B.h5 --weights llama3_8b_train`.
{shapes: llama3_8b_train.csv, backend: gpu, timer: device, cache: cold, repeats: 3}
