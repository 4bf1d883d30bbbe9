# The installed tree, which can be moved, and the packages made of it.
include(CMakePackageConfigHelpers)

get_property(modules GLOBAL PROPERTY KSWEEP_MODULES)
install(TARGETS ksweep DESTINATION bin)
install(TARGETS ksweep-executor ksweep-executor-library ${modules} DESTINATION ${KSWEEP_MODULE_DIR})
install(FILES ${PROJECT_BINARY_DIR}/${KSWEEP_MODULE_DIR}/modules.ini DESTINATION ${KSWEEP_MODULE_DIR})
install(DIRECTORY src/include/ksweep DESTINATION include)
install(DIRECTORY sweeps slurm examples DESTINATION ${KSWEEP_DATA_DIR} USE_SOURCE_PERMISSIONS)
install(DIRECTORY docs examples DESTINATION share/doc/ksweep) # the pages link to the examples
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/ksweep)
install(FILES packaging/ksweep.1 DESTINATION share/man/man1)
install(FILES packaging/ksweep.bash DESTINATION share/bash-completion/completions RENAME ksweep)

install(TARGETS ksweep_plugin EXPORT ksweep INCLUDES DESTINATION include)
install(EXPORT ksweep NAMESPACE ksweep:: DESTINATION lib/cmake/ksweep FILE ksweep-config.cmake)
write_basic_package_version_file(ksweep-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES ${PROJECT_BINARY_DIR}/ksweep-config-version.cmake DESTINATION lib/cmake/ksweep)
configure_file(packaging/ksweep.pc.in ksweep.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ksweep.pc DESTINATION lib/pkgconfig)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "the ksweep authors")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
