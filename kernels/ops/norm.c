/* layer_norm, rms_norm and batch_norm, and the gradients of two of them. */
#include "ops/norm.h"

#include "ops/layout.h"
#include "ops/lines.h"
#include "ops/ops.h"

#define BATCH_MEAN 1.0 /* of batch_norm's input, so that a kernel cannot do without the mean */

/* Of the backward ops' inputs. Without the first two, the means in dX would vanish on long lines,
 * and a kernel could skip them.
 */
#define DY_OFFSET 0.25
#define SCALE_OFFSET 0.5
#define RSTD_OFFSET 2.0

/* What these offsets lead to. */
#define DX_RMS 1.3
#define DY_N_RMS 1.07     /* of dY * N */
#define CHANNEL_N_RMS 1.2 /* of a channel's mean of N */

static const ks_param layer_params[] = {
    {"rows", "rows, each normalised by itself", KS_INT, .required = true, .min = 1},
    {"hidden", "length of a row", KS_INT, .required = true, .min = 1},
    {"input_mean", "added to the input, whose spread stays 1", KS_INT, .max = 1e6},
    {0},
};

static const ks_param row_params[] = {
    {"rows", "rows, each normalised by itself", KS_INT, .required = true, .min = 1},
    {"hidden", "length of a row", KS_INT, .required = true, .min = 1},
    {0},
};

static const ks_param image_params[] = {
    {"batch", "images in a call", KS_INT, .fallback = {1}, .min = 1},
    {"channels", "channels, each normalised by itself", KS_INT, .required = true, .min = 1},
    {"height", "of an image", KS_INT, .fallback = {1}, .min = 1},
    {"width", "of an image", KS_INT, .fallback = {1}, .min = 1},
    {"layout", "of the images", KS_CHOICE, .choices = KS_NAMES("nchw", "nhwc")},
    {0},
};

static const ks_shorthand image_shorthands[] = {
    {"size", "sets height and width", KS_NAMES("height", "width")},
    {0},
};

static const char *const row_axes[] = {"row", "column"};

static ks_operand *add_rows(ks_work *work, ks_role role, const ks_problem *problem)
{
    const ks_values *given = &problem->params;
    return ks_name_axes(ks_add_tensor(work, role, problem->dtype,
                                      KS_DIMS(ks_int(given, "rows"), ks_int(given, "hidden")),
                                      NULL),
                        row_axes);
}

static ks_operand *add_images(ks_work *work, ks_role role, const ks_problem *problem)
{
    const ks_values *given = &problem->params;
    int64_t dims[] = {ks_int(given, "batch"), ks_int(given, "channels"), ks_int(given, "height"),
                      ks_int(given, "width")};
    return ks_name_axes(ks_add_tensor(work, role, problem->dtype, 4, dims,
                                      ks_layout_order((ks_layout)ks_int(given, "layout"))),
                        ks_image_axes);
}

/* The relative error of a sum of terms that do not cancel. Added one by one, they err like a random
 * walk, until the sum is so large that the small ones are lost. */
static double long_sum_error(ks_dtype dtype, double length)
{
    double roundoff = ks_roundoff(ks_sum_dtype(dtype));
    return 8 * sqrt(length) * roundoff + 0.1 * pow(length * roundoff, 1.5);
}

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
                10 * ks_roundoff(dtype) + of_mean + long_sum_error(dtype, length));
}

static ks_status describe_layer(const ks_problem *problem, ks_work *work, ks_message *why)
{
    KS_TRY(ks_require_dtype(problem, KS_FLOATS, why));
    ks_layer_norm_shape s = ks_layer_norm_shape_of(problem);
    ks_dtype dtype = problem->dtype;
    int64_t input_mean = ks_int(&problem->params, "input_mean");
    if (dtype == KS_F16 && input_mean > KS_MAX_F16)
        return ks_fail(why, KS_UNSUPPORTED, "f16 holds no input_mean above %d", KS_MAX_F16);
    add_rows(work, KS_ACTIVATION, problem)->offset = input_mean;
    ks_add_tensor(work, KS_WEIGHT, dtype, KS_DIMS(s.hidden), NULL);
    ks_add_tensor(work, KS_WEIGHT, dtype, KS_DIMS(s.hidden), NULL);
    add_rows(work, KS_OUTPUT, problem);
    work->byte_count = ks_operands_bytes(work);
    work->expected_rms = sqrt(2) * KS_INPUT_RMS;
    work->tolerance = tolerance(dtype, s.hidden, input_mean);
    work->reference_cost = s.hidden;
    return KS_OK;
}

static ks_status describe_rms(const ks_problem *problem, ks_work *work, ks_message *why)
{
    KS_TRY(ks_require_dtype(problem, KS_FLOATS, why));
    int64_t hidden = add_rows(work, KS_ACTIVATION, problem)->dims[1];
    ks_add_tensor(work, KS_WEIGHT, problem->dtype, KS_DIMS(hidden), NULL);
    add_rows(work, KS_OUTPUT, problem);
    work->byte_count = ks_operands_bytes(work);
    work->expected_rms = KS_INPUT_RMS;
    work->tolerance = fmin(KS_MAX_TOLERANCE, 10 * ks_roundoff(problem->dtype) +
                                                 long_sum_error(problem->dtype, hidden));
    work->reference_cost = hidden;
    return KS_OK;
}

static ks_status describe_batch(const ks_problem *problem, ks_work *work, ks_message *why)
{
    KS_TRY(ks_require_dtype(problem, KS_FLOATS, why));
    ks_dtype wide = ks_sum_dtype(problem->dtype);
    ks_operand *x = add_images(work, KS_ACTIVATION, problem);
    x->offset = BATCH_MEAN;
    ks_lines channels = ks_normalised_lines(x);
    ks_add_tensor(work, KS_WEIGHT, wide, KS_DIMS(channels.count), NULL);
    ks_add_tensor(work, KS_WEIGHT, wide, KS_DIMS(channels.count), NULL);
    ks_operand *y = add_images(work, KS_OUTPUT, problem);
    y->expected_rms = sqrt(2) * KS_INPUT_RMS;
    y->tolerance = tolerance(problem->dtype, channels.length, BATCH_MEAN);

    ks_operand *mean = ks_add_tensor(work, KS_OUTPUT, wide, KS_DIMS(channels.count), NULL);
    mean->reference = ks_norm_mean;
    mean->expected_rms = BATCH_MEAN;
    mean->tolerance = fmin(KS_MAX_TOLERANCE, long_sum_error(wide, channels.length));
    ks_operand *rstd = ks_add_tensor(work, KS_OUTPUT, wide, KS_DIMS(channels.count), NULL);
    rstd->reference = ks_norm_rstd;
    rstd->expected_rms = 1 / KS_INPUT_RMS;
    rstd->tolerance = fmin(KS_MAX_TOLERANCE, tolerance(wide, channels.length, BATCH_MEAN) *
                                                 largest_rstd(channels.length) * KS_INPUT_RMS);
    work->byte_count = ks_operands_bytes(work);
    work->reference_cost = channels.length;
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
                                                 long_sum_error(dtype, lines.length));
}

typedef ks_operand *(*adder)(ks_work *work, ks_role role, const ks_problem *problem);

static ks_status describe_backward(const ks_problem *problem, ks_work *work, adder add_like_x,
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
                                               4 * long_sum_error(dtype, normalised.length));
    add_sums(work, scale_dtype, scaled, ks_norm_dscale, DY_OFFSET * mean_n, DY_N_RMS);
    add_sums(work, scale_dtype, scaled, ks_norm_dshift, DY_OFFSET, KS_INPUT_RMS);
    work->byte_count = ks_operands_bytes(work);
    return KS_OK;
}

static ks_status describe_layer_backward(const ks_problem *problem, ks_work *work, ks_message *why)
{
    return describe_backward(problem, work, add_rows, problem->dtype, 0, why);
}

static ks_status describe_batch_backward(const ks_problem *problem, ks_work *work, ks_message *why)
{
    return describe_backward(problem, work, add_images, ks_sum_dtype(problem->dtype), CHANNEL_N_RMS,
                             why);
}

const ks_op ks_layer_norm_op = {
    .name = "layer_norm",
    .help = "normalises each row, then scales and shifts it",
    .tier = 1,
    .params = layer_params,
    .describe = describe_layer,
    .reference = ks_norm_y,
    .check = ks_check_norm,
    .harden = ks_harden_norm,
};

const ks_op ks_rms_norm_op = {
    .name = "rms_norm",
    .help = "divides each row by its root mean square, then scales it",
    .tier = 1,
    .params = row_params,
    .describe = describe_rms,
    .reference = ks_norm_y,
    .check = ks_check_rms_norm,
    .harden = ks_harden_norm,
};

const ks_op ks_batch_norm_op = {
    .name = "batch_norm",
    .help = "normalises each channel by the batch's own statistics, as in training",
    .tier = 1,
    .params = image_params,
    .shorthands = image_shorthands,
    .describe = describe_batch,
    .reference = ks_norm_y,
    .check = ks_check_norm,
    .harden = ks_harden_norm,
};

const ks_op ks_layer_norm_backward_op = {
    .name = "layer_norm_backward",
    .help = "the gradients of layer_norm's input, scale and shift",
    .tier = 1,
    .params = row_params,
    .describe = describe_layer_backward,
    .reference = ks_norm_dx,
    .check = ks_check_norm_backward,
    .harden = ks_harden_norm_backward,
};

const ks_op ks_batch_norm_backward_op = {
    .name = "batch_norm_backward",
    .help = "the gradients of batch_norm's input, scale and shift",
    .tier = 1,
    .params = image_params,
    .shorthands = image_shorthands,
    .describe = describe_batch_backward,
    .reference = ks_norm_dx,
    .check = ks_check_norm_backward,
    .harden = ks_harden_norm_backward,
};
