# Each file in plugins/ is a plugin for the tests, each in unit/ a g_test program, and each in bench/
# a program that a script there runs.
file(GLOB plugins CONFIGURE_DEPENDS plugins/*.c)
foreach(source ${plugins})
  get_filename_component(name ${source} NAME_WE)
  add_library(plugin_${name} MODULE ${source})
  target_link_libraries(plugin_${name} PRIVATE ksweep_plugin Threads::Threads)
  set_target_properties(plugin_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/plugins)
endforeach()

target_link_libraries(plugin_fleet PRIVATE ksweep_nvml)
add_library(nvml_stand_in MODULE stand_ins/nvml.c)
target_compile_options(nvml_stand_in PRIVATE -Wno-missing-prototypes)
set_target_properties(nvml_stand_in PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/stand_ins)

get_property(rooms GLOBAL PROPERTY KSWEEP_ROOMS)
file(GLOB programs CONFIGURE_DEPENDS unit/*.c bench/*.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${rooms})
  target_compile_definitions(${name} PRIVATE
    KS_TEST_MODULE_DIR="${PROJECT_BINARY_DIR}/${KSWEEP_MODULE_DIR}"
    KS_TEST_PLUGIN_DIR="${CMAKE_CURRENT_BINARY_DIR}/plugins")
  if(name MATCHES "^test_")
    add_test(NAME ${name} COMMAND ${name})
  endif()
endforeach()

option(KSWEEP_FUZZ "Build the libFuzzer targets in fuzz/" OFF)
if(KSWEEP_FUZZ)
  add_subdirectory(fuzz)
endif()
