/* conv2d: cross-correlation with zero padding on both sides of each axis.
 * X and Y are NCHW or NHWC; W is then OIHW or OHWI, where I is in_channels / groups. */
#pragma once

#include <ksweep/plugin.h>

#include "ops/layout.h"

/* The bias is there only if the shape says so; Y comes last, at ks_conv2d_shape.y_operand. */
enum { KS_CONV2D_X, KS_CONV2D_W, KS_CONV2D_BIAS };

/* conv2d_backward_data and conv2d_backward_weights. The bias's gradient is there only if the shape
 * says so. */
enum { KS_CONV2D_DATA_DY, KS_CONV2D_DATA_W, KS_CONV2D_DATA_DX };
enum { KS_CONV2D_WEIGHTS_X, KS_CONV2D_WEIGHTS_DY, KS_CONV2D_WEIGHTS_DW, KS_CONV2D_WEIGHTS_DBIAS };

typedef struct ks_conv2d_shape {
    int64_t batch, in_channels, height, width, out_channels, groups;
    int64_t kernel_h, kernel_w, stride_h, stride_w, pad_h, pad_w, dilation_h, dilation_w;
    int64_t out_height, out_width;
    ks_layout layout;
    bool bias;
    int y_operand;
} ks_conv2d_shape;

/* 0 where the kernel does not fit. */
static inline int64_t ks_conv2d_out_extent(int64_t extent, int64_t kernel, int64_t stride,
                                           int64_t pad, int64_t dilation)
{
    int64_t room = extent + 2 * pad - dilation * (kernel - 1) - 1;
    return room < 0 ? 0 : room / stride + 1;
}

static inline ks_conv2d_shape ks_conv2d_shape_of(const ks_problem *problem)
{
    const ks_values *params = &problem->params;
    ks_conv2d_shape s;
    s.batch = ks_int(params, "batch");
    s.in_channels = ks_int(params, "in_channels");
    s.height = ks_int(params, "height");
    s.width = ks_int(params, "width");
    s.out_channels = ks_int(params, "out_channels");
    s.groups = ks_int(params, "groups");
    s.kernel_h = ks_int(params, "kernel_h");
    s.kernel_w = ks_int(params, "kernel_w");
    s.stride_h = ks_int(params, "stride_h");
    s.stride_w = ks_int(params, "stride_w");
    s.pad_h = ks_int(params, "pad_h");
    s.pad_w = ks_int(params, "pad_w");
    s.dilation_h = ks_int(params, "dilation_h");
    s.dilation_w = ks_int(params, "dilation_w");
    s.out_height = ks_conv2d_out_extent(s.height, s.kernel_h, s.stride_h, s.pad_h, s.dilation_h);
    s.out_width = ks_conv2d_out_extent(s.width, s.kernel_w, s.stride_w, s.pad_w, s.dilation_w);
    s.layout = (ks_layout)ks_int(params, "layout");
    s.bias = ks_int(params, "bias");
    s.y_operand = s.bias ? 3 : 2;
    return s;
}
