/* The implementations that need only cuDNN's C interface. */
#pragma once

#include <ksweep/plugin.h>

extern const ks_impl cudnn_conv2d, cudnn_conv2d_backward_data, cudnn_conv2d_backward_weights,
    cudnn_layer_norm_backward, cudnn_batch_norm, cudnn_batch_norm_backward;

/* The members that all of them share. */
#define CUDNN_IMPL(op_name) .name = "cudnn", .op = (op_name), .backend = "cuda"
