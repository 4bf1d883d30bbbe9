/* An op as a cuDNN operation graph. */
#pragma once

#include "cuda/cudnn/descriptor.h"
#include "ops/conv2d.h"

typedef enum Kind { CONV2D, CONV2D_DATA, CONV2D_WEIGHTS, LAYER_NORM_BACKWARD } Kind;

typedef struct GraphSpec {
    Kind kind;
    const ks_work *work;
    ks_dtype dtype;
    ks_conv2d_shape shape; /* zero unless it is a convolution */
} GraphSpec;

typedef enum Form {
    FORM_PLAIN, /* without a convolution's bias, or its gradient */
    FORM_BIAS,  /* of CONV2D only */
} Form;

Descriptor build_graph(Builder *builder, cudnnHandle_t handle, const GraphSpec *spec, Form form);

/* Binds a graph's tensors to the op's operands. */
Descriptor build_pack(Builder *builder, const GraphSpec *spec, Form form, void *const *operands,
                      void *workspace);
