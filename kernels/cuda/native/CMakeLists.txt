ksweep_module(native
  SOURCES module.c fft.cu layer_norm.cu
  LIBRARIES CUDA::cudart
  PROVIDES fft/cuda/row fft/cuda/packed layer_norm/cuda/onepass
  IF KSWEEP_CUDA_FOUND ELSE "${KSWEEP_CUDA_MISSING}")
