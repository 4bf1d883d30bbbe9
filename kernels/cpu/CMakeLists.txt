add_compile_options(-fopenmp-simd -fno-math-errno -fno-trapping-math)

ksweep_module(cpu
  SOURCES host/backend.c host/cache.c host/copy.c host/elements.c host/gather.c
          host/layer_norm.c host/memory_test.c host/module.c host/sensors.c host/shares.c
          host/spmv.c host/sysfs.c host/triad.c host/wait.c ../thread_pool.c ../ops/inputs.c
  LIBRARIES Threads::Threads
  PROVIDES cpu wait/cpu/spin wait/cpu/sleep copy/cpu/stream layer_norm/cpu/simd
           rms_norm/cpu/simd memory_test/cpu/patterns triad/cpu/stream spmv/cpu/csr
           gather/cpu/loads)
# Its loops are vectorised by hand, and the compiler's versions of them are slower on short rows.
set_source_files_properties(host/spmv.c PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)

pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET openblas)
add_library(ksweep_openblas OBJECT
            blas/epilogue.c blas/gemm.c blas/openblas_setup.c openmp.c ../thread_pool.c)
target_include_directories(ksweep_openblas PRIVATE ..)
target_link_libraries(ksweep_openblas
  PUBLIC ksweep_plugin PkgConfig::OPENBLAS Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(ksweep_openblas PROPERTIES C_VISIBILITY_PRESET hidden)
ksweep_module(openblas
  SOURCES blas/lapack.c blas/openblas.c
  LIBRARIES ksweep_openblas
  PROVIDES matmul/cpu/openblas matmul_bias_relu/cpu/openblas matmul_bias_relu/cpu/openblas_unfused
           solve/cpu/openblas eigh/cpu/openblas)

pkg_check_modules(FFTW REQUIRED IMPORTED_TARGET fftw3 fftw3f)
find_library(FFTW_THREADS_LIBRARY fftw3_threads HINTS ${FFTW_LIBRARY_DIRS} REQUIRED)
find_library(FFTWF_THREADS_LIBRARY fftw3f_threads HINTS ${FFTW_LIBRARY_DIRS} REQUIRED)
ksweep_module(fftw
  SOURCES fftw.c
  LIBRARIES ${FFTW_THREADS_LIBRARY} ${FFTWF_THREADS_LIBRARY} PkgConfig::FFTW ${CMAKE_DL_LIBS}
  PROVIDES fft/cpu/fftw)

# Intel's PyPI packages have the library under its versioned name only.
set(MKL_ROOT "$ENV{MKLROOT}" CACHE PATH "The folder that holds MKL's include/ and lib/")
find_path(MKL_INCLUDE_DIR mkl_dfti.h HINTS ${MKL_ROOT} PATH_SUFFIXES include mkl)
find_library(MKL_LIBRARY NAMES mkl_rt libmkl_rt.so.3 libmkl_rt.so.2 NAMES_PER_DIR
             HINTS ${MKL_ROOT} PATH_SUFFIXES lib lib/intel64)
if(MKL_INCLUDE_DIR AND MKL_LIBRARY)
  add_library(ksweep_mkl INTERFACE)
  target_include_directories(ksweep_mkl SYSTEM INTERFACE ${MKL_INCLUDE_DIR})
  # The newer names for an FFT's strides are missing from the releases that clusters have.
  target_compile_options(ksweep_mkl INTERFACE -Wno-deprecated-declarations)
  target_link_libraries(ksweep_mkl INTERFACE ${MKL_LIBRARY} ${CMAKE_DL_LIBS})
  set(HAVE_MKL TRUE)
endif()
ksweep_module(mkl IF HAVE_MKL ELSE "MKL was not found; set MKL_ROOT"
  SOURCES blas/gemm.c blas/lapack.c blas/mkl.c openmp.c ../thread_pool.c
  LIBRARIES ksweep_mkl Threads::Threads
  PROVIDES matmul/cpu/mkl fft/cpu/mkl solve/cpu/mkl eigh/cpu/mkl)
ksweep_module(mkl_sparse IF HAVE_MKL ELSE "MKL was not found; set MKL_ROOT"
  SOURCES blas/mkl_sparse.c openmp.c ../thread_pool.c
  LIBRARIES ksweep_mkl Threads::Threads
  PROVIDES spmv/cpu/mkl)
if(HAVE_MKL)
  target_compile_definitions(module_mkl PRIVATE MKL_ILP64)
  # scripts/setup puts MKL inside the build tree, whose folders CMake would drop on installing.
  get_filename_component(mkl_dir ${MKL_LIBRARY} DIRECTORY)
  set_target_properties(module_mkl module_mkl_sparse PROPERTIES INSTALL_RPATH ${mkl_dir})
endif()

# oneDNN's own CMake package asks for OpenCL's headers. No OpenMP runtime is linked here, so that
# the thread count goes to the one that oneDNN brings.
set(DNNL_ROOT "$ENV{DNNLROOT}" CACHE PATH "The folder that holds oneDNN's include/ and lib/")
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl_types.h HINTS ${DNNL_ROOT} PATH_SUFFIXES include)
find_library(DNNL_LIBRARY dnnl HINTS ${DNNL_ROOT} PATH_SUFFIXES lib)
if(DNNL_INCLUDE_DIR AND DNNL_LIBRARY)
  add_library(ksweep_onednn INTERFACE)
  target_include_directories(ksweep_onednn SYSTEM INTERFACE ${DNNL_INCLUDE_DIR})
  target_link_libraries(ksweep_onednn INTERFACE ${DNNL_LIBRARY})
  file(STRINGS ${DNNL_INCLUDE_DIR}/oneapi/dnnl/dnnl.h HAVE_ONEDNN
       REGEX dnnl_primitive_attr_set_fpmath_mode LIMIT_COUNT 1)
endif()
ksweep_module(onednn IF HAVE_ONEDNN ELSE "oneDNN 2.5 or later was not found; set DNNL_ROOT"
  SOURCES onednn/module.c onednn/primitive.c onednn/versions.c openmp.c ../thread_pool.c
  LIBRARIES ksweep_onednn Threads::Threads ${CMAKE_DL_LIBS}
  PROVIDES matmul/cpu/onednn matmul_bias_relu/cpu/onednn layer_norm/cpu/onednn conv2d/cpu/onednn
           layer_norm_backward/cpu/onednn batch_norm/cpu/onednn batch_norm_backward/cpu/onednn
           conv2d_backward_data/cpu/onednn conv2d_backward_weights/cpu/onednn)

ksweep_module(im2col
  SOURCES blas/im2col.c blas/patches.c
  LIBRARIES ksweep_openblas
  PROVIDES conv2d/cpu/im2col)

ksweep_module(attention
  SOURCES blas/attention.c
  LIBRARIES ksweep_openblas
  PROVIDES attention/cpu/openblas attention_backward/cpu/openblas)

ksweep_module(mpi
  SOURCES mpi.c
  LIBRARIES MPI::MPI_C
  PROVIDES all_reduce/cpu/mpi all_gather/cpu/mpi reduce_scatter/cpu/mpi broadcast/cpu/mpi
           all_to_all/cpu/mpi send_recv/cpu/mpi)
