# Complex products need no care for infinities here, and would be calls without the second flag.
add_compile_options(-fopenmp-simd $<$<C_COMPILER_ID:GNU>:-fcx-limited-range>)

ksweep_module(ops SOURCES
  collective.c conv2d.c copy.c dft.c fft.c fft_reference.c inputs.c layer_norm.c matmul.c module.c
  ops.c product.c wait.c)
