/* What the files of the ops module share. Implementations include the header of their op. */
#pragma once

#include "integers.h"
#include "ops/checkers/checkers.h"
#include "ops/hard/hard.h"
#include "ops/inputs.h"
#include "ops/references/references.h"

#define KS_INPUT_RMS 0.57735026918962576 /* of the uniform inputs: 1 / sqrt(3) */

/* Past this, an output that is plainly wrong could pass. */
#define KS_MAX_TOLERANCE 0.25

#define KS_MAX_F16 65504
#define KS_MAX_HEAD_DIM 1024

#define KS_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Sets of types. */
enum {
    KS_WIDE_FLOATS = 1 << KS_F64 | 1 << KS_F32,
    KS_FLOATS = KS_WIDE_FLOATS | 1 << KS_F16 | 1 << KS_BF16,
    KS_STORED_TYPES = KS_FLOATS | 1 << KS_FP8 | 1 << KS_INT8,
    KS_PRODUCT_FLOATS = KS_FLOATS | 1 << KS_TF32,
};

extern const ks_op ks_matmul_op, ks_matmul_bias_relu_op, ks_layer_norm_op, ks_fft_op, ks_conv2d_op,
    ks_copy_op, ks_wait_op, ks_all_reduce_op, ks_all_gather_op, ks_reduce_scatter_op,
    ks_broadcast_op, ks_all_to_all_op, ks_send_recv_op, ks_memory_test_op, ks_attention_op,
    ks_attention_backward_op, ks_conv2d_backward_data_op, ks_conv2d_backward_weights_op,
    ks_rms_norm_op, ks_layer_norm_backward_op, ks_batch_norm_op, ks_batch_norm_backward_op,
    ks_solve_op, ks_eigh_op, ks_spmv_op, ks_triad_op, ks_gather_op, ks_aten_op;

extern const char *const ks_image_axes[4];

/* KS_UNSUPPORTED unless the problem's type is in the set `types`. */
ks_status ks_require_dtype(const ks_problem *problem, int types, ks_message *why);

/* The extents of a transform as three axes, with leading ones of 1, so that the halved axis is
 * always the last. */
void ks_fft_three_axes(const ks_problem *problem, int64_t extents[3]);

/* `names` must outlast the call, so it is static. */
static inline ks_operand *ks_name_axes(ks_operand *operand, const char *const *names)
{
    operand->axis_names = names;
    return operand;
}

/* Of all operands together: each read or written once. */
static inline double ks_operands_bytes(const ks_work *work)
{
    double bytes = 0;
    for (int i = 0; i < work->operand_count; i++)
        bytes += (double)work->operands[i]->count * ks_dtype_bytes(work->operands[i]->dtype);
    return bytes;
}

/* The largest relative error of rounding to a floating-point type. */
double ks_roundoff(ks_dtype dtype);

/* Uniform from 0 to `limit` - 1, for a limit of up to 2^32. */
static inline int64_t ks_draw_below(uint64_t seed, int64_t index, int64_t limit)
{
    return (int64_t)((ks_uniform(seed, index, true) + 1) / 2 * (double)limit);
}

/* For sums of `length` products whose result is rounded to the output's type `roundings` times. */
double ks_dot_tolerance(ks_dtype dtype, double length, int roundings);

/* The type of a product's output, for inputs of `dtype`. */
static inline ks_dtype ks_product_dtype(ks_dtype dtype)
{
    return dtype == KS_FP8 ? KS_BF16 : dtype == KS_INT8 ? KS_INT32 : dtype;
}

/* The type that sums are kept in. */
static inline ks_dtype ks_sum_dtype(ks_dtype dtype)
{
    return dtype == KS_F64 ? KS_F64 : KS_F32;
}
