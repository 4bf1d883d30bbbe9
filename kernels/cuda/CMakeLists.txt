# No module here links the driver (libcuda, libnvidia-ml), so one build serves nodes without one.
option(KSWEEP_CUDA "Build the CUDA modules if a toolkit is found" ON)

set(KSWEEP_CUDA_FOUND OFF)
set(KSWEEP_CUDA_MISSING "KSWEEP_CUDA is OFF")
if(KSWEEP_CUDA)
  set(KSWEEP_CUDA_MISSING "no working CUDA toolkit of version 12 or later was found")
  find_package(CUDAToolkit 12 QUIET)
endif()

if(KSWEEP_CUDA AND CUDAToolkit_FOUND)
  # Machine code for each generation from Volta on that the toolkit knows: that of its first chip
  # runs on all of it. A driver compiles the newest one's PTX for later cards.
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-code OUTPUT_VARIABLE known)
    string(REGEX MATCHALL "[0-9]+" known "${known}")
    list(SORT known COMPARE NATURAL)
    set(firsts "")
    set(next 70)
    foreach(chip ${known})
      if(chip GREATER_EQUAL next)
        list(APPEND firsts ${chip})
        math(EXPR next "${chip} / 10 * 10 + 10")
      endif()
    endforeach()
    string(REPLACE ";" "-real;" firsts "${firsts}")
    set(CMAKE_CUDA_ARCHITECTURES "${firsts}" CACHE STRING "CUDA architectures")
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
    include(KsweepFindNvidia)
    ksweep_find_nvidia(cuDNN 9.0 cudnn_version.h 9)
    ksweep_find_nvidia(NCCL 2.16 nccl.h 2)
    set(KSWEEP_CUDA_FOUND ON)
  endif()
endif()

if(KSWEEP_CUDA_FOUND)
  add_library(ksweep_cuda_common STATIC
    common/pointwise.cu common/autotune.c common/timestamp.cu common/timer.c)
  target_include_directories(ksweep_cuda_common PUBLIC ${PROJECT_SOURCE_DIR}/kernels)
  target_link_libraries(ksweep_cuda_common PUBLIC ksweep_plugin CUDA::cudart)
  set_target_properties(ksweep_cuda_common PROPERTIES
    C_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
  # A toolkit can be installed in parts.
  foreach(part cublasLt cufft cusolver cusparse)
    find_file(${part}_header NAMES ${part}.h ${part}Dn.h
              PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH NO_CACHE)
    if(TARGET CUDA::${part} AND ${part}_header)
      set(${part}_FOUND ON)
    endif()
    set(${part}_missing "the CUDA toolkit lacks ${part}")
  endforeach()
else()
  foreach(part cublasLt cufft cusolver cusparse cudnn nccl)
    set(${part}_missing ${KSWEEP_CUDA_MISSING})
  endforeach()
endif()

ksweep_module(cuda
  SOURCES backend/backend.c backend/devices.c backend/kernels.cu backend/module.c
          backend/pool.c check/attention.cu check/check.cu check/fft.cu check/matrices.cu
          check/norm.cu check/product.cu check/solvers.cu check/vectors.cu
  LIBRARIES ksweep_cuda_common ksweep_nvml
  PROVIDES cuda wait/cuda/spin copy/cuda/memcpy
  IF KSWEEP_CUDA_FOUND ELSE ${KSWEEP_CUDA_MISSING})
if(KSWEEP_CUDA_FOUND)
  target_compile_options(module_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
endif()

ksweep_module(cudnn
  SOURCES cudnn/batch_norm.c cudnn/bias_gradient.cu cudnn/descriptor.c cudnn/engines.c cudnn/graph.c
          cudnn/graph_ops.c cudnn/library.c cudnn/module.c
  LIBRARIES ksweep_cuda_common CUDNN::cudnn
  PROVIDES conv2d/cuda/cudnn conv2d_backward_data/cuda/cudnn conv2d_backward_weights/cuda/cudnn
           layer_norm_backward/cuda/cudnn batch_norm/cuda/cudnn batch_norm_backward/cuda/cudnn
  IF CUDNN_FOUND ELSE "${cudnn_missing}")

if(CUDNN_FOUND)
  find_package(CUDNN_FRONTEND 1.16)
  set(cudnn_missing
    "cuDNN's frontend headers, 1.16 or later, were not found; set CUDNN_FRONTEND_ROOT")
endif()
if(CUDNN_FRONTEND_FOUND)
  enable_language(CXX)
endif()
ksweep_module(cudnn_attention
  SOURCES cudnn/attention.cpp cudnn/library.c
  LIBRARIES ksweep_cuda_common CUDNN::cudnn CUDNN::frontend
  PROVIDES attention/cuda/cudnn attention_backward/cuda/cudnn
  IF CUDNN_FRONTEND_FOUND ELSE "${cudnn_missing}")
if(CUDNN_FRONTEND_FOUND)
  set_target_properties(module_cudnn_attention PROPERTIES
    CXX_STANDARD 17 CXX_EXTENSIONS OFF CXX_VISIBILITY_PRESET hidden)
  # The headers are slow to optimise, and only plan and launch the kernels.
  target_compile_options(module_cudnn_attention PRIVATE -O1)
endif()

ksweep_module(cublas
  SOURCES cublas/gemm.c cublas/im2col.c cublas/module.c cublas/unfold.cu
  LIBRARIES ksweep_cuda_common CUDA::cublasLt
  PROVIDES matmul/cuda/cublas matmul_bias_relu/cuda/cublas matmul_bias_relu/cuda/cublas_unfused
           conv2d/cuda/im2col
  IF cublasLt_FOUND ELSE "${cublasLt_missing}")

ksweep_module(cufft
  SOURCES cufft.c
  LIBRARIES CUDA::cufft CUDA::cudart
  PROVIDES fft/cuda/cufft
  IF cufft_FOUND ELSE "${cufft_missing}")

ksweep_module(cusolver
  SOURCES cusolver.c
  LIBRARIES CUDA::cusolver CUDA::cudart
  PROVIDES solve/cuda/cusolver eigh/cuda/cusolver
  IF cusolver_FOUND ELSE "${cusolver_missing}")

ksweep_module(cusparse
  SOURCES cusparse.c
  LIBRARIES CUDA::cusparse CUDA::cudart
  PROVIDES spmv/cuda/cusparse
  IF cusparse_FOUND ELSE "${cusparse_missing}")

ksweep_module(nccl
  SOURCES nccl/communicator.c nccl/module.c nccl/watchdog.c
  LIBRARIES NCCL::nccl CUDA::cudart Threads::Threads
  PROVIDES all_reduce/cuda/nccl all_gather/cuda/nccl reduce_scatter/cuda/nccl broadcast/cuda/nccl
           all_to_all/cuda/nccl send_recv/cuda/nccl
  IF NCCL_FOUND ELSE "${nccl_missing}")

add_subdirectory(native)

# Added from here because the CUDA language is known only below this folder.
if(BUILD_TESTING AND KSWEEP_CUDA_FOUND)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/plugins/cuda ${PROJECT_BINARY_DIR}/tests/plugins/cuda)
endif()
