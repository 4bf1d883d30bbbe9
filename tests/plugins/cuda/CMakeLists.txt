add_library(plugin_cuda_faults MODULE faults.cu)
target_link_libraries(plugin_cuda_faults PRIVATE ksweep_plugin)
set_target_properties(plugin_cuda_faults PROPERTIES PREFIX "" OUTPUT_NAME cuda_faults
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/plugins)
