/* How a batch of images lies in memory. Its axes are N, C, H, W either way. */
#pragma once

#include <stddef.h>

typedef enum ks_layout { KS_NCHW, KS_NHWC } ks_layout;

/* For ks_add_tensor(). */
static inline const int *ks_layout_order(ks_layout layout)
{
    static const int channels_last[] = {0, 2, 3, 1};
    return layout == KS_NHWC ? channels_last : NULL;
}
