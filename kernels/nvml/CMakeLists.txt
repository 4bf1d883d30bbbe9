# Needs no toolkit. The backend cuda links it, and the backend torch loads it as nvml.so.
add_library(ksweep_nvml STATIC nvml.c)
target_link_libraries(ksweep_nvml PUBLIC ksweep_plugin ${CMAKE_DL_LIBS})
target_include_directories(ksweep_nvml PUBLIC ${PROJECT_SOURCE_DIR}/kernels)
set_target_properties(ksweep_nvml PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

add_library(nvml MODULE exports.c)
target_link_libraries(nvml PRIVATE ksweep_nvml)
set_target_properties(nvml PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${KSWEEP_MODULE_DIR})
set_property(GLOBAL APPEND PROPERTY KSWEEP_MODULES nvml)
