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
    find_package(CUDNN)
    find_package(NCCL)
    set(KSWEEP_CUDA_FOUND ON)
  endif()
endif()

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/native/CMakeLists.txt)
  add_subdirectory(native)
endif()
