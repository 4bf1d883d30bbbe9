/* ksweep's own CUDA kernels, which need no library but the runtime. */
#pragma once

#include <ksweep/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

extern const ks_impl native_fft_row, native_fft_packed, native_layer_norm, native_rms_norm,
    native_memory_test, native_send_recv, native_triad, native_gather;

#ifdef __cplusplus
}
#endif
