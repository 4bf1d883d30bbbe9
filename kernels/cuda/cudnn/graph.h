/* A convolution as a cuDNN operation graph. */
#pragma once

#include "cuda/cudnn/descriptor.h"
#include "ops/conv2d.h"

typedef enum Form {
    FORM_PLAIN, /* the convolution alone */
    FORM_BIAS,
} Form;

Descriptor build_graph(Builder *builder, cudnnHandle_t handle, const ks_conv2d_shape *shape,
                       ks_dtype dtype, Form form);

/* Binds a graph's tensors to conv2d's operands. */
Descriptor build_pack(Builder *builder, const ks_conv2d_shape *shape, Form form,
                      void *const *operands, void *workspace);
