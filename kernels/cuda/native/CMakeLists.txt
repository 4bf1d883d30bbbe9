ksweep_module(native
  SOURCES module.c fft.cu gather.cu layer_norm.cu memory_test.cu send_recv.cu triad.cu
  LIBRARIES CUDA::cudart ${CMAKE_DL_LIBS}
  PROVIDES fft/cuda/row fft/cuda/packed layer_norm/cuda/onepass rms_norm/cuda/onepass
           memory_test/cuda/patterns send_recv/cuda/peer triad/cuda/vectors gather/cuda/loads
  IF KSWEEP_CUDA_FOUND ELSE "${KSWEEP_CUDA_MISSING}")
