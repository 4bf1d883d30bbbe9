/* layer_norm, rms_norm and batch_norm. */
#include "ops/norm.h"

#include "ops/norm_parts.h"

#define BATCH_MEAN 1.0 /* of batch_norm's input, so that a kernel cannot do without the mean */

static const ks_param layer_params[] = {
    {"rows", "rows, each normalised by itself", KS_INT, .required = true, .min = 1},
    {"hidden", "length of a row", KS_INT, .required = true, .min = 1},
    {"input_mean", "added to the input, whose spread stays 1", KS_INT, .max = 1e6},
    {0},
};

/* One short line in 10^8 is nearly constant. */
static double largest_rstd(double length)
{
    double least_deviation = KS_INPUT_RMS * pow(1e-8, 1 / fmax(length - 1, 1));
    return 1 / fmax(least_deviation, sqrt(KS_NORM_EPS));
}

/* An error in the mean is divided by the line's deviation. It grows with input_mean; its square,
 * which is what a variance from E[x^2] - E[x]^2 loses, is not allowed for. */
static double tolerance(ks_dtype dtype, double length, double input_mean)
{
    double of_mean = ks_roundoff(ks_sum_dtype(dtype)) * (1 + input_mean) * (8 + sqrt(length) / 2) *
                     largest_rstd(length);
    return fmin(KS_MAX_TOLERANCE,
                10 * ks_roundoff(dtype) + of_mean + ks_long_sum_error(dtype, length));
}

static ks_status describe_layer(const ks_problem *problem, ks_work *work, ks_message *why)
{
    KS_TRY(ks_require_dtype(problem, KS_FLOATS, why));
    ks_layer_norm_shape s = ks_layer_norm_shape_of(problem);
    ks_dtype dtype = problem->dtype;
    int64_t input_mean = ks_int(&problem->params, "input_mean");
    if (dtype == KS_F16 && input_mean > KS_MAX_F16)
        return ks_fail(why, KS_UNSUPPORTED, "f16 holds no input_mean above %d", KS_MAX_F16);
    ks_add_rows(work, KS_ACTIVATION, problem)->offset = input_mean;
    ks_add_tensor(work, KS_WEIGHT, dtype, KS_DIMS(s.hidden), NULL);
    ks_add_tensor(work, KS_WEIGHT, dtype, KS_DIMS(s.hidden), NULL);
    ks_add_rows(work, KS_OUTPUT, problem);
    work->byte_count = ks_operands_bytes(work);
    work->expected_rms = sqrt(2) * KS_INPUT_RMS;
    work->tolerance = tolerance(dtype, s.hidden, input_mean);
    work->reference_cost = s.hidden;
    return KS_OK;
}

static ks_status describe_rms(const ks_problem *problem, ks_work *work, ks_message *why)
{
    KS_TRY(ks_require_dtype(problem, KS_FLOATS, why));
    int64_t hidden = ks_add_rows(work, KS_ACTIVATION, problem)->dims[1];
    ks_add_tensor(work, KS_WEIGHT, problem->dtype, KS_DIMS(hidden), NULL);
    ks_add_rows(work, KS_OUTPUT, problem);
    work->byte_count = ks_operands_bytes(work);
    work->expected_rms = KS_INPUT_RMS;
    work->tolerance = fmin(KS_MAX_TOLERANCE, 10 * ks_roundoff(problem->dtype) +
                                                 ks_long_sum_error(problem->dtype, hidden));
    work->reference_cost = hidden;
    return KS_OK;
}

static ks_means central_means(const ks_work *work, ks_lines lines, int64_t line)
{
    const ks_operand *x = work->operands[KS_LAYER_NORM_X];
    ks_means plain = ks_line_means(x, lines, line, 0);
    return ks_needs_centring(x) ? ks_line_means(x, lines, line, plain.first) : plain;
}

static double rstd_of(ks_means means)
{
    return 1 / sqrt(fmax(0, means.second - means.first * means.first) + KS_NORM_EPS);
}

static double normalised(const ks_work *work, ks_means means, int64_t index)
{
    const ks_operand *x = work->operands[KS_LAYER_NORM_X];
    int64_t feature = ks_line_at(ks_lines_of(x, 1), index);
    return (ks_input(x, index) - means.centre - means.first) * rstd_of(means) *
               ks_input(work->operands[KS_LAYER_NORM_SCALE], feature) +
           ks_input(work->operands[KS_LAYER_NORM_SHIFT], feature);
}

static ks_status reference(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                           int64_t count, double *expected, ks_message *why)
{
    ks_lines lines = ks_normalised_lines(work->operands[KS_LAYER_NORM_X]);
    return ks_linewise_reference((ks_linewise){work, lines, central_means, normalised}, indices,
                                 count, expected, why);
}

static ks_means plain_means(const ks_work *work, ks_lines lines, int64_t line)
{
    return ks_line_means(work->operands[KS_RMS_NORM_X], lines, line, 0);
}

static double over_rms(const ks_work *work, ks_means means, int64_t index)
{
    const ks_operand *scale = work->operands[KS_RMS_NORM_SCALE];
    return ks_input(work->operands[KS_RMS_NORM_X], index) / sqrt(means.second + KS_NORM_EPS) *
           ks_input(scale, index % scale->count);
}

static ks_status rms_reference(const ks_problem *problem, const ks_work *work,
                               const int64_t *indices, int64_t count, double *expected,
                               ks_message *why)
{
    ks_lines lines = ks_normalised_lines(work->operands[KS_RMS_NORM_X]);
    return ks_linewise_reference((ks_linewise){work, lines, plain_means, over_rms}, indices, count,
                                 expected, why);
}

static ks_status mean_reference(const ks_problem *problem, const ks_work *work,
                                const int64_t *indices, int64_t count, double *expected,
                                ks_message *why)
{
    const ks_operand *x = work->operands[KS_LAYER_NORM_X];
    for (int64_t i = 0; i < count; i++)
        expected[i] = ks_line_means(x, ks_normalised_lines(x), indices[i], 0).first;
    return KS_OK;
}

static ks_status rstd_reference(const ks_problem *problem, const ks_work *work,
                                const int64_t *indices, int64_t count, double *expected,
                                ks_message *why)
{
    ks_lines lines = ks_normalised_lines(work->operands[KS_LAYER_NORM_X]);
    for (int64_t i = 0; i < count; i++)
        expected[i] = rstd_of(central_means(work, lines, indices[i]));
    return KS_OK;
}

static ks_status describe_batch(const ks_problem *problem, ks_work *work, ks_message *why)
{
    KS_TRY(ks_require_dtype(problem, KS_FLOATS, why));
    ks_dtype wide = ks_sum_dtype(problem->dtype);
    ks_operand *x = ks_add_images(work, KS_ACTIVATION, problem);
    x->offset = BATCH_MEAN;
    ks_lines channels = ks_normalised_lines(x);
    ks_add_tensor(work, KS_WEIGHT, wide, KS_DIMS(channels.count), NULL);
    ks_add_tensor(work, KS_WEIGHT, wide, KS_DIMS(channels.count), NULL);
    ks_operand *y = ks_add_images(work, KS_OUTPUT, problem);
    y->expected_rms = sqrt(2) * KS_INPUT_RMS;
    y->tolerance = tolerance(problem->dtype, channels.length, BATCH_MEAN);

    ks_operand *mean = ks_add_tensor(work, KS_OUTPUT, wide, KS_DIMS(channels.count), NULL);
    mean->reference = mean_reference;
    mean->expected_rms = BATCH_MEAN;
    mean->tolerance = fmin(KS_MAX_TOLERANCE, ks_long_sum_error(wide, channels.length));
    ks_operand *rstd = ks_add_tensor(work, KS_OUTPUT, wide, KS_DIMS(channels.count), NULL);
    rstd->reference = rstd_reference;
    rstd->expected_rms = 1 / KS_INPUT_RMS;
    rstd->tolerance = fmin(KS_MAX_TOLERANCE, tolerance(wide, channels.length, BATCH_MEAN) *
                                                 largest_rstd(channels.length) * KS_INPUT_RMS);
    work->byte_count = ks_operands_bytes(work);
    work->reference_cost = channels.length;
    return KS_OK;
}

const ks_op ks_layer_norm_op = {
    .name = "layer_norm",
    .help = "normalises each row, then scales and shifts it",
    .tier = 1,
    .params = layer_params,
    .describe = describe_layer,
    .reference = reference,
    .check = ks_check_norm,
    .harden = ks_harden_norm,
};

const ks_op ks_rms_norm_op = {
    .name = "rms_norm",
    .help = "divides each row by its root mean square, then scales it",
    .tier = 1,
    .params = ks_row_params,
    .describe = describe_rms,
    .reference = rms_reference,
    .check = ks_check_rms_norm,
    .harden = ks_harden_norm,
};

const ks_op ks_batch_norm_op = {
    .name = "batch_norm",
    .help = "normalises each channel by the batch's own statistics, as in training",
    .tier = 1,
    .params = ks_image_params,
    .shorthands = ks_image_shorthands,
    .describe = describe_batch,
    .reference = reference,
    .check = ks_check_norm,
    .harden = ks_harden_norm,
};
