#include "cpu/host/host.h"

static const ks_backend *const backends[] = {&ks_cpu_backend, NULL};

static const ks_impl *const impls[] = {&ks_wait_spin,     &ks_wait_sleep,
                                       &ks_copy_stream,   &ks_layer_norm_simd,
                                       &ks_rms_norm_simd, &ks_memory_test_patterns,
                                       &ks_triad_stream,  &ks_spmv_csr,
                                       &ks_gather_loads,  NULL};

KS_MODULE(.backends = backends, .impls = impls);
