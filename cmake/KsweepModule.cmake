# ksweep_module(NAME SOURCES ... [LIBRARIES ...] [PROVIDES ...] [IF variable ELSE reason])
#
# Builds NAME.so as target module_NAME, and lists it in modules.ini. PROVIDES names each BACKEND
# and OP/BACKEND/IMPL inside, so that ksweep knows them without opening the module, and can give
# the reason when the variable is false and the module is not built. Calls are in order of
# preference: the first implementation of an op that is built is its default.
function(ksweep_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "IF;ELSE" "SOURCES;LIBRARIES;PROVIDES")
  set(entry "[${name}]\nprovides=${arg_PROVIDES}\n")
  if(arg_IF AND NOT ${arg_IF})
    message(STATUS "Leaving out module ${name}: ${arg_ELSE}")
    string(APPEND entry "missing=not built: ${arg_ELSE}\n")
  else()
    add_library(module_${name} MODULE ${arg_SOURCES})
    target_link_libraries(module_${name} PRIVATE ksweep_plugin ${arg_LIBRARIES})
    target_include_directories(module_${name} PRIVATE ${PROJECT_SOURCE_DIR}/kernels)
    set_target_properties(module_${name} PROPERTIES
      PREFIX "" OUTPUT_NAME ${name} C_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden
      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${KSWEEP_MODULE_DIR})
    set_property(GLOBAL APPEND PROPERTY KSWEEP_MODULES module_${name})
  endif()
  set_property(GLOBAL APPEND_STRING PROPERTY KSWEEP_MODULE_LIST "${entry}\n")
endfunction()

function(ksweep_write_module_list)
  get_property(list GLOBAL PROPERTY KSWEEP_MODULE_LIST)
  file(WRITE ${PROJECT_BINARY_DIR}/${KSWEEP_MODULE_DIR}/modules.ini "${list}")
endfunction()
