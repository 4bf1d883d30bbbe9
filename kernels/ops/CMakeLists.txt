add_compile_options(-fopenmp-simd)

ksweep_module(ops SOURCES
  attention.c attention_reference.c collective.c conv2d.c conv2d_reference.c copy.c dft.c fft.c
  fft_reference.c inputs.c lines.c matmul.c memory_test.c module.c norm.c norm_backward.c
  norm_parts.c ops.c product.c wait.c)
