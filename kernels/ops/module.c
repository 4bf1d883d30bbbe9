#include "ops/ops.h"

static const ks_op *const ops[] = {
    &ks_matmul_op,
    &ks_matmul_bias_relu_op,
    &ks_attention_op,
    &ks_attention_backward_op,
    &ks_layer_norm_op,
    &ks_layer_norm_backward_op,
    &ks_rms_norm_op,
    &ks_batch_norm_op,
    &ks_batch_norm_backward_op,
    &ks_fft_op,
    &ks_conv2d_op,
    &ks_conv2d_backward_data_op,
    &ks_conv2d_backward_weights_op,
    &ks_solve_op,
    &ks_eigh_op,
    &ks_spmv_op,
    &ks_triad_op,
    &ks_gather_op,
    &ks_copy_op,
    &ks_memory_test_op,
    &ks_wait_op,
    &ks_all_reduce_op,
    &ks_all_gather_op,
    &ks_reduce_scatter_op,
    &ks_broadcast_op,
    &ks_all_to_all_op,
    &ks_send_recv_op,
    NULL,
};

KS_MODULE(.ops = ops);
