/* The cpu module: the backend, and the implementations that need no library. */
#pragma once

#include <ksweep/plugin.h>

extern const ks_backend ks_cpu_backend;
extern const ks_impl ks_wait_spin, ks_wait_sleep, ks_copy_stream, ks_layer_norm_simd,
    ks_rms_norm_simd, ks_memory_test_patterns, ks_triad_stream, ks_spmv_csr, ks_gather_loads;
