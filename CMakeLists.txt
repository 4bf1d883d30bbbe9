cmake_minimum_required(VERSION 3.22)
project(ksweep VERSION 0.3.0 LANGUAGES C
        DESCRIPTION "Measures compute kernels over parameter grids on every device of an MPI job")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON) # clusters keep libraries outside the system's folders
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)

option(BUILD_TESTING "Build the tests" ON)
option(KSWEEP_WERROR "Treat compiler warnings as errors" OFF)
set(KSWEEP_SANITIZE "" CACHE STRING "Sanitizers for the C code, such as address,undefined")

add_compile_definitions(_GNU_SOURCE)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Wno-unused-parameter>"
                    "$<$<COMPILE_LANGUAGE:C>:-Wno-missing-field-initializers>"
                    "$<$<AND:$<COMPILE_LANGUAGE:C>,$<BOOL:${KSWEEP_WERROR}>>:-Werror>")
if(KSWEEP_SANITIZE)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:C>:-g;-fsanitize=${KSWEEP_SANITIZE};-fno-sanitize-recover=all>")
  add_link_options("$<$<LINK_LANGUAGE:C>:-fsanitize=${KSWEEP_SANITIZE}>")
endif()

# The build tree has the layout of an installed one, so the program finds its parts in one way.
set(KSWEEP_MODULE_DIR lib/ksweep)
set(KSWEEP_DATA_DIR share/ksweep)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(MPI REQUIRED COMPONENTS C)

add_subdirectory(src)
add_subdirectory(kernels)
include(KsweepInstall)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
