/* The host's checkers, each a ks_op.check.
 *
 * A checker has a twin: the op in plain f64. Where an op is linear, the twin first runs on
 * checksums of the input, which cost a fraction. Checksums only clear elements. Those that they do
 * not clear are computed one by one, so every bad element that is reported is beyond its limit. */
#pragma once

#include <ksweep/plugin.h>

ks_status ks_check_matmul(ks_check *check); /* and matmul_bias_relu */
ks_status ks_check_conv2d(ks_check *check);
ks_status ks_check_conv2d_backward_data(ks_check *check);
ks_status ks_check_conv2d_backward_weights(ks_check *check);
ks_status ks_check_attention(ks_check *check); /* and its backward */
ks_status ks_check_norm(ks_check *check);      /* layer_norm and batch_norm */
ks_status ks_check_rms_norm(ks_check *check);
ks_status ks_check_norm_backward(ks_check *check);
ks_status ks_check_fft(ks_check *check);
ks_status ks_check_solve(ks_check *check);
ks_status ks_check_eigh(ks_check *check);
ks_status ks_check_spmv(ks_check *check);
ks_status ks_check_triad(ks_check *check);
ks_status ks_check_gather(ks_check *check);
ks_status ks_check_copy(ks_check *check);
ks_status ks_check_collective(ks_check *check);
