#include "cuda/native/native.h"

static const ks_impl *const impls[] = {&native_fft_row, &native_fft_packed, &native_layer_norm,
                                       NULL};

KS_MODULE(.impls = impls);
