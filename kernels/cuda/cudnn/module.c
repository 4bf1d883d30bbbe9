#include "cuda/cudnn/impls.h"
#include "cuda/cudnn/library.h"

static const ks_impl *const impls[] = {&cudnn_conv2d,
                                       &cudnn_conv2d_backward_data,
                                       &cudnn_conv2d_backward_weights,
                                       &cudnn_layer_norm_backward,
                                       &cudnn_batch_norm,
                                       &cudnn_batch_norm_backward,
                                       NULL};

KS_MODULE(.impls = impls, .library = cudnn_library);
