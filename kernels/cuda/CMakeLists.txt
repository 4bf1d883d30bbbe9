# No module here links the driver (libcuda, libnvidia-ml), so one build serves nodes without one.
option(KSWEEP_CUDA "Build the CUDA modules if a toolkit is found" ON)

set(KSWEEP_CUDA_FOUND OFF)
set(KSWEEP_CUDA_MISSING "KSWEEP_CUDA is OFF")
if(KSWEEP_CUDA)
  set(KSWEEP_CUDA_MISSING "no working CUDA toolkit of version 12 or later was found")
  find_package(CUDAToolkit 12 QUIET)
endif()

if(KSWEEP_CUDA AND CUDAToolkit_FOUND)
  # Machine code for Ampere to Hopper. The driver compiles the PTX for older and newer cards.
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(oldest 75)
    if(CUDAToolkit_VERSION_MAJOR LESS 13)
      set(oldest 70)
    endif()
    set(CMAKE_CUDA_ARCHITECTURES ${oldest}-virtual 80-real 90 CACHE STRING "CUDA architectures")
  endif()

  # A toolkit that is not on the PATH still counts; one that rejects the host compiler does not.
  if(NOT DEFINED ENV{CUDACXX})
    set(ENV{CUDACXX} ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    set(CMAKE_CUDA_STANDARD 17)
    set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
    enable_language(CUDA)
    add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:-Wno-deprecated-gpu-targets>)
    find_package(CUDNN)
    find_package(NCCL)
    set(KSWEEP_CUDA_FOUND ON)
  endif()
endif()

if(KSWEEP_CUDA_FOUND)
  add_library(ksweep_cuda_common STATIC
    common/pointwise.cu common/race.c common/stamp.cu common/timer.c)
  target_include_directories(ksweep_cuda_common PUBLIC ${PROJECT_SOURCE_DIR}/kernels)
  target_link_libraries(ksweep_cuda_common PUBLIC ksweep_plugin CUDA::cudart)
  set_target_properties(ksweep_cuda_common PROPERTIES
    C_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
  set(cudnn_missing "cuDNN 9 or later was not found (CUDNN_ROOT says where it is)")
  set(nccl_missing "NCCL was not found (NCCL_ROOT says where it is)")
else()
  set(cudnn_missing ${KSWEEP_CUDA_MISSING})
  set(nccl_missing ${KSWEEP_CUDA_MISSING})
endif()

ksweep_module(cuda
  SOURCES backend/backend.c backend/devices.c backend/kernels.cu backend/module.c backend/nvml.c
          backend/pool.c
  LIBRARIES ksweep_cuda_common ${CMAKE_DL_LIBS}
  PROVIDES cuda wait/cuda/spin copy/cuda/memcpy
  IF KSWEEP_CUDA_FOUND ELSE ${KSWEEP_CUDA_MISSING})

ksweep_module(cudnn
  SOURCES cudnn/descriptor.c cudnn/engines.c cudnn/graph.c cudnn/module.c
  LIBRARIES ksweep_cuda_common CUDNN::cudnn
  PROVIDES conv2d/cuda/cudnn
  IF CUDNN_FOUND ELSE "${cudnn_missing}")

ksweep_module(cublas
  SOURCES cublas/gemm.c cublas/im2col.c cublas/module.c cublas/unfold.cu
  LIBRARIES ksweep_cuda_common CUDA::cublasLt
  PROVIDES matmul/cuda/cublas matmul_bias_relu/cuda/cublas matmul_bias_relu/cuda/cublas_unfused
           conv2d/cuda/im2col
  IF KSWEEP_CUDA_FOUND ELSE ${KSWEEP_CUDA_MISSING})

ksweep_module(cufft
  SOURCES cufft.c
  LIBRARIES CUDA::cufft CUDA::cudart
  PROVIDES fft/cuda/cufft
  IF KSWEEP_CUDA_FOUND ELSE ${KSWEEP_CUDA_MISSING})

ksweep_module(nccl
  SOURCES nccl/communicator.c nccl/module.c nccl/watch.c
  LIBRARIES NCCL::nccl CUDA::cudart Threads::Threads
  PROVIDES all_reduce/cuda/nccl all_gather/cuda/nccl reduce_scatter/cuda/nccl broadcast/cuda/nccl
           all_to_all/cuda/nccl send_recv/cuda/nccl
  IF NCCL_FOUND ELSE "${nccl_missing}")

add_subdirectory(native)

# Added from here because the CUDA language is known only below this folder.
if(BUILD_TESTING AND KSWEEP_CUDA_FOUND)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/plugins/cuda ${PROJECT_BINARY_DIR}/tests/plugins/cuda)
endif()
