add_compile_options(-fopenmp-simd -fno-math-errno -fno-trapping-math)

# ksweep-analyze writes calls from the same list.
set(listed ${PROJECT_SOURCE_DIR}/analysis/ksweep_analysis/workload/operators.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${listed})
file(STRINGS ${listed} operators REGEX "^[^#]")
string(REGEX REPLACE "[ ;]+" "\", \"" operators "${operators}")
file(CONFIGURE OUTPUT generated/aten_operators.h
     CONTENT "static const char *const ks_aten_operators[] = {\"@operators@\", 0};\n")
include_directories(${CMAKE_CURRENT_BINARY_DIR}/generated)

ksweep_module(ops SOURCES
  aten.c attention.c collective.c conv2d.c copy.c dot_tolerance.c fft.c gather.c inputs.c matmul.c
  memory_test.c module.c norm.c ops.c roots.c solvers.c spmv.c triad.c wait.c
  references/attention.c references/fft.c references/norms.c references/products.c
  hard/attention.c hard/norms.c hard/peaks.c hard/products.c hard/solvers.c
  checkers/attention.c checkers/butterflies.c checkers/checksums.c checkers/contraction.c
  checkers/conv2d.c checkers/copy.c checkers/dft.c checkers/fft.c checkers/matmul.c
  checkers/matrix.c checkers/norm.c checkers/pieces.c checkers/scalars.c checkers/solvers.c
  checkers/tensor.c checkers/vectors.c
  ../thread_pool.c
  LIBRARIES Threads::Threads)
