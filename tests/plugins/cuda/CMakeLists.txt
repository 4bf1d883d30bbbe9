foreach(name faults glu unsound)
  add_library(plugin_cuda_${name} MODULE ${name}.cu)
  target_link_libraries(plugin_cuda_${name} PRIVATE ksweep_plugin)
  set_target_properties(plugin_cuda_${name} PROPERTIES PREFIX "" OUTPUT_NAME cuda_${name}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/plugins)
endforeach()
