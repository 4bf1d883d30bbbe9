add_compile_options(-fopenmp-simd)

ksweep_module(ops SOURCES
  collective.c conv2d.c copy.c dft.c fft.c fft_reference.c inputs.c layer_norm.c matmul.c
  memory_test.c module.c ops.c product.c wait.c)
