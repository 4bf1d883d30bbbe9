pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0>=2.68)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

add_library(ksweep_plugin INTERFACE)
target_include_directories(ksweep_plugin INTERFACE include)
target_link_libraries(ksweep_plugin INTERFACE m)

# A room is a static library of every file in its folder, linked to what it may use.
function(ksweep_room name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.c)
  add_library(ksweep_${name} STATIC ${sources})
  target_include_directories(ksweep_${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(ksweep_${name} PUBLIC ${ARGN})
  set_property(GLOBAL APPEND PROPERTY KSWEEP_ROOMS ksweep_${name})
endfunction()

ksweep_room(model ksweep_plugin PkgConfig::GLIB)
ksweep_room(registry ksweep_model ${CMAKE_DL_LIBS})
ksweep_room(sweep ksweep_registry PkgConfig::YAML ${CSV_LIBRARY})
target_include_directories(ksweep_sweep PRIVATE ${CSV_INCLUDE_DIR})
