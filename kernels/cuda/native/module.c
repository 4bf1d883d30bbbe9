#include "cuda/native/native.h"

static const ks_impl *const impls[] = {&native_fft_row,  &native_fft_packed,  &native_layer_norm,
                                       &native_rms_norm, &native_memory_test, &native_send_recv,
                                       &native_triad,    &native_gather,      NULL};

KS_MODULE(.impls = impls);
