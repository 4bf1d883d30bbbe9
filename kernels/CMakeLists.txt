include(KsweepModule)

add_subdirectory(ops)
add_subdirectory(cpu)
add_subdirectory(nvml)
add_subdirectory(cuda)
add_subdirectory(python)

ksweep_write_module_list()
