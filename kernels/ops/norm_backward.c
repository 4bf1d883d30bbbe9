/* layer_norm_backward and batch_norm_backward. */
#include "ops/norm.h"
#include "ops/norm_parts.h"

/* Without the first two, the means in dX would vanish on long lines, and a kernel could skip them.
 */
#define DY_OFFSET 0.25
#define SCALE_OFFSET 0.5
#define RSTD_OFFSET 2.0

/* What these offsets lead to. */
#define DX_RMS 1.3
#define DY_N_RMS 1.07     /* of dY * N */
#define CHANNEL_N_RMS 1.2 /* of a channel's mean of N */

/* Part of a vector that varies along a line, or else its one value for that line, which is written
 * only for the line's first part. */
static void read_vector(const ks_operand *vector, bool varies, int64_t line, int64_t first,
                        int64_t count, double *values)
{
    if (varies || first == 0)
        ks_spaced_inputs(vector, varies ? first : line, varies, count, values);
}

/* The means of G and of G * N over a normalised line, or of dY and of dY * N over a scaled one.
 * Rows and columns cross, so what has one value for either varies along the other. */
KS_VECTORISED static ks_means gradient_means(const ks_work *work, ks_lines lines, int64_t line,
                                             bool normalised)
{
    ks_operand *const *in = work->operands;
    bool crossing = in[KS_NORM_X]->axes == 2;
    double dy[KS_LINE_RUN], x[KS_LINE_RUN], scale[KS_LINE_RUN], mean[KS_LINE_RUN],
        rstd[KS_LINE_RUN];
    ks_means totals = {0};
    for (int64_t done = 0; done < lines.length; done += KS_LINE_RUN) {
        int64_t count = ks_min(KS_LINE_RUN, lines.length - done);
        ks_line_inputs(in[KS_NORM_DY], lines, line, done, count, dy);
        ks_line_inputs(in[KS_NORM_X], lines, line, done, count, x);
        read_vector(in[KS_NORM_SCALE], crossing && normalised, line, done, count, scale);
        read_vector(in[KS_NORM_MEAN], crossing && !normalised, line, done, count, mean);
        read_vector(in[KS_NORM_RSTD], crossing && !normalised, line, done, count, rstd);
        double plain = 0, weighted = 0;
#pragma omp simd reduction(+ : plain, weighted)
        for (int64_t i = 0; i < count; i++) {
            double g = dy[i] * (normalised ? scale[i] : 1);
            plain += g;
            weighted += g * (x[i] - mean[i]) * rstd[i];
        }
        totals.first += plain / lines.length;
        totals.second += weighted / lines.length;
    }
    return totals;
}

static ks_means dx_means(const ks_work *work, ks_lines lines, int64_t line)
{
    return gradient_means(work, lines, line, true);
}

static double dx_element(const ks_work *work, ks_means means, int64_t index)
{
    ks_operand *const *in = work->operands;
    const ks_operand *x = in[KS_NORM_X];
    int64_t line = ks_line_at(ks_normalised_lines(x), index);
    double rstd = ks_input(in[KS_NORM_RSTD], line);
    double n = (ks_input(x, index) - ks_input(in[KS_NORM_MEAN], line)) * rstd;
    double g = ks_input(in[KS_NORM_DY], index) *
               ks_input(in[KS_NORM_SCALE], ks_line_at(ks_lines_of(x, 1), index));
    return rstd * (g - means.first - n * means.second);
}

static ks_status dx_reference(const ks_problem *problem, const ks_work *work,
                              const int64_t *indices, int64_t count, double *expected,
                              ks_message *why)
{
    ks_lines lines = ks_normalised_lines(work->operands[KS_NORM_X]);
    return ks_linewise_reference((ks_linewise){work, lines, dx_means, dx_element}, indices, count,
                                 expected, why);
}

static ks_status dscale_reference(const ks_problem *problem, const ks_work *work,
                                  const int64_t *indices, int64_t count, double *expected,
                                  ks_message *why)
{
    ks_lines lines = ks_lines_of(work->operands[KS_NORM_X], 1);
    for (int64_t i = 0; i < count; i++)
        expected[i] = gradient_means(work, lines, indices[i], false).second * lines.length;
    return KS_OK;
}

static ks_status dshift_reference(const ks_problem *problem, const ks_work *work,
                                  const int64_t *indices, int64_t count, double *expected,
                                  ks_message *why)
{
    ks_line_sums(work->operands[KS_NORM_DY], indices, count, expected);
    return KS_OK;
}

/* Each term has this mean and this deviation. PyTorch rounds partial sums to X's type, even where
 * the result is wider. */
static void add_sums(ks_work *work, ks_dtype dtype, ks_lines lines, ks_reference reference,
                     double mean, double deviation)
{
    ks_operand *sums = ks_add_tensor(work, KS_OUTPUT, dtype, KS_DIMS(lines.count), NULL);
    sums->reference = reference;
    sums->reference_cost = 2.0 * lines.length;
    sums->expected_rms = hypot(mean * lines.length, deviation * sqrt(lines.length));
    sums->tolerance = fmin(KS_MAX_TOLERANCE, 16 * ks_roundoff(work->operands[KS_NORM_X]->dtype) +
                                                 ks_long_sum_error(dtype, lines.length));
}

typedef ks_operand *(*adder)(ks_work *work, ks_role role, const ks_problem *problem);

static ks_status describe(const ks_problem *problem, ks_work *work, adder add_like_x,
                          ks_dtype scale_dtype, double mean_n, ks_message *why)
{
    KS_TRY(ks_require_dtype(problem, KS_FLOATS, why));
    ks_dtype dtype = problem->dtype, wide = ks_sum_dtype(dtype);
    add_like_x(work, KS_ACTIVATION, problem)->offset = DY_OFFSET;
    const ks_operand *x = add_like_x(work, KS_ACTIVATION, problem);
    ks_lines normalised = ks_normalised_lines(x), scaled = ks_lines_of(x, 1);
    if (scale_dtype == KS_F16 && 1.05 * DY_OFFSET * scaled.length > KS_MAX_F16)
        return ks_fail(why, KS_UNSUPPORTED, "dshift, a sum over so many rows, would overflow f16");
    ks_add_tensor(work, KS_WEIGHT, scale_dtype, KS_DIMS(scaled.count), NULL)->offset = SCALE_OFFSET;
    ks_add_tensor(work, KS_ACTIVATION, wide, KS_DIMS(normalised.count), NULL);
    ks_add_tensor(work, KS_ACTIVATION, wide, KS_DIMS(normalised.count), NULL)->offset = RSTD_OFFSET;

    /* The largest element sets the error, and short lines have larger ones. */
    ks_operand *dx = add_like_x(work, KS_OUTPUT, problem);
    double peak = 20 + 160 / sqrt(normalised.length);
    dx->reference_cost = 2.0 * normalised.length;
    dx->expected_rms = DX_RMS;
    dx->tolerance = fmin(KS_MAX_TOLERANCE, peak * (ks_roundoff(dtype) + 4 * ks_roundoff(wide)) +
                                               4 * ks_long_sum_error(dtype, normalised.length));
    add_sums(work, scale_dtype, scaled, dscale_reference, DY_OFFSET * mean_n, DY_N_RMS);
    add_sums(work, scale_dtype, scaled, dshift_reference, DY_OFFSET, KS_INPUT_RMS);
    work->byte_count = ks_operands_bytes(work);
    return KS_OK;
}

static ks_status describe_layer(const ks_problem *problem, ks_work *work, ks_message *why)
{
    return describe(problem, work, ks_add_rows, problem->dtype, 0, why);
}

static ks_status describe_batch(const ks_problem *problem, ks_work *work, ks_message *why)
{
    return describe(problem, work, ks_add_images, ks_sum_dtype(problem->dtype), CHANNEL_N_RMS, why);
}

const ks_op ks_layer_norm_backward_op = {
    .name = "layer_norm_backward",
    .help = "the gradients of layer_norm's input, scale and shift",
    .tier = 1,
    .params = ks_row_params,
    .describe = describe_layer,
    .reference = dx_reference,
    .check = ks_check_norm_backward,
    .harden = ks_harden_norm_backward,
};

const ks_op ks_batch_norm_backward_op = {
    .name = "batch_norm_backward",
    .help = "the gradients of batch_norm's input, scale and shift",
    .tier = 1,
    .params = ks_image_params,
    .shorthands = ks_image_shorthands,
    .describe = describe_batch,
    .reference = dx_reference,
    .check = ks_check_norm_backward,
    .harden = ks_harden_norm_backward,
};
