include(KsweepModule)

add_subdirectory(ops)
add_subdirectory(cpu)
add_subdirectory(cuda)

ksweep_write_module_list()
