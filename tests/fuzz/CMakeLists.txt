# libFuzzer targets for the readers. They need clang, and a build folder of their own:
#
#   CC=clang cmake -B build-fuzz -DKSWEEP_FUZZ=ON -DKSWEEP_CUDA=OFF \
#     -DKSWEEP_SANITIZE=fuzzer-no-link,address,undefined
#   cmake --build build-fuzz --target fuzz_sweep
#   mkdir corpus && build-fuzz/tests/fuzz/fuzz_sweep -max_total_time=600 corpus tests/fuzz/seeds/sweep
if(NOT KSWEEP_SANITIZE MATCHES "fuzzer-no-link")
  message(FATAL_ERROR "KSWEEP_FUZZ needs -DKSWEEP_SANITIZE=fuzzer-no-link,address,undefined")
endif()

function(ksweep_fuzzer name room)
  add_executable(fuzz_${name} fuzz_${name}.c ${ARGN})
  target_link_libraries(fuzz_${name} PRIVATE ksweep_${room})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_compile_definitions(fuzz_${name} PRIVATE
    KS_TEST_MODULE_DIR="${PROJECT_BINARY_DIR}/${KSWEEP_MODULE_DIR}"
    KS_TEST_PLUGIN="$<TARGET_FILE:plugin_tunable>")
  add_dependencies(fuzz_${name} module_ops plugin_tunable)
endfunction()

ksweep_fuzzer(sweep sweep plan.c)
ksweep_fuzzer(shapes sweep plan.c)
ksweep_fuzzer(journal store)
