pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0>=2.68)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
# hwloc's pkg-config file can ask for the headers of libraries that only hwloc itself uses.
find_path(HWLOC_INCLUDE_DIR hwloc/cpukinds.h REQUIRED)
find_library(HWLOC_LIBRARY hwloc REQUIRED)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)
find_package(ZLIB REQUIRED)

add_library(ksweep_plugin INTERFACE)
target_include_directories(ksweep_plugin INTERFACE
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
set_target_properties(ksweep_plugin PROPERTIES EXPORT_NAME plugin)
target_link_libraries(ksweep_plugin INTERFACE m)

# A room is a static library of every file in its folder, linked to what it may use. Its include
# path holds a link to each of those rooms and to no other, so using another does not compile.
function(ksweep_room name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.c)
  list(FILTER sources EXCLUDE REGEX "/main.c$")
  add_library(ksweep_${name} STATIC ${sources})
  set(door ${CMAKE_CURRENT_BINARY_DIR}/doors/${name})
  file(MAKE_DIRECTORY ${door})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${name} ${door}/${name} SYMBOLIC)
  target_include_directories(ksweep_${name} PUBLIC ${door})
  target_link_libraries(ksweep_${name} PUBLIC ${ARGN})
  set_property(GLOBAL APPEND PROPERTY KSWEEP_ROOMS ksweep_${name})
endfunction()

ksweep_room(model ksweep_plugin PkgConfig::GLIB)
ksweep_room(registry ksweep_model ${CMAKE_DL_LIBS})
ksweep_room(keys ksweep_registry PkgConfig::YAML)
ksweep_room(shapes ksweep_keys)
ksweep_room(filter ksweep_keys)
ksweep_room(sweep ksweep_shapes ksweep_filter)
ksweep_room(measure ksweep_registry)
ksweep_room(check ksweep_measure)
ksweep_room(executor ksweep_check)
ksweep_room(placement ksweep_model ${HWLOC_LIBRARY})
target_include_directories(ksweep_placement PUBLIC ${HWLOC_INCLUDE_DIR})
ksweep_room(schedule ksweep_model)
ksweep_room(store ksweep_model HDF5::HDF5 ZLIB::ZLIB)
if(HDF5_IS_PARALLEL) # its header includes MPI's
  target_link_libraries(ksweep_store PUBLIC MPI::MPI_C)
endif()
ksweep_room(view ksweep_filter)
ksweep_room(recorder ksweep_store ksweep_view)
ksweep_room(cluster ksweep_executor ksweep_placement ksweep_schedule ksweep_recorder MPI::MPI_C)
ksweep_room(run ksweep_sweep ksweep_cluster)
target_compile_definitions(ksweep_run PUBLIC KS_VERSION="${PROJECT_VERSION}")
ksweep_room(cli ksweep_run)
target_compile_definitions(ksweep_cli PUBLIC
                           KS_MODULE_DIR="${KSWEEP_MODULE_DIR}" KS_DATA_DIR="${KSWEEP_DATA_DIR}")

add_executable(ksweep cli/main.c)
target_link_libraries(ksweep PRIVATE ksweep_cli)
set_target_properties(ksweep PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
file(CREATE_LINK bin/ksweep ${PROJECT_BINARY_DIR}/ksweep SYMBOLIC)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${KSWEEP_DATA_DIR})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/sweeps ${PROJECT_BINARY_DIR}/${KSWEEP_DATA_DIR}/sweeps SYMBOLIC)

add_executable(ksweep-executor executor/main.c)
target_link_libraries(ksweep-executor PRIVATE ksweep_executor)
set_target_properties(ksweep-executor PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${KSWEEP_MODULE_DIR})

# The same executor as a library, which the user's Python loads.
add_library(ksweep-executor-library MODULE executor/serve.c)
target_link_libraries(ksweep-executor-library PRIVATE ksweep_executor)
set_target_properties(ksweep-executor-library PROPERTIES PREFIX "" OUTPUT_NAME executor
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${KSWEEP_MODULE_DIR})
add_dependencies(ksweep ksweep-executor ksweep-executor-library)
