# Builds the example plugins against an installed ksweep:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX -DCMAKE_BUILD_TYPE=Release && cmake --build build
cmake_minimum_required(VERSION 3.22)
project(ksweep_examples LANGUAGES C)

find_package(ksweep REQUIRED)

foreach(name tiled_matmul axpy)
  add_library(${name} MODULE ${name}.c)
  target_link_libraries(${name} PRIVATE ksweep::plugin)
  set_target_properties(${name} PROPERTIES PREFIX "")
endforeach()
