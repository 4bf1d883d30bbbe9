/* conv2d and its two gradients. */
#include "ops/conv2d.h"

#include "ops/ops.h"

/* Keeps the arithmetic of one axis within 64 bits. */
#define MAX_WINDOW 2147483647.0
#define MAX_EXTENT 0x1p60

/* Winograd and FFT algorithms lose this many roundoffs: in f32 1e-4, which TF32 cannot meet. */
#define TRANSFORM_ROUNDOFFS 1700

static const ks_param params[] = {
    {"batch", "images in a call", KS_INT, .fallback = {1}, .min = 1},
    {"in_channels", "channels of the input", KS_INT, .required = true, .min = 1},
    {"height", "of the input, unpadded", KS_INT, .required = true, .min = 1, .max = MAX_EXTENT},
    {"width", "of the input, unpadded", KS_INT, .required = true, .min = 1, .max = MAX_EXTENT},
    {"out_channels", "channels of the output", KS_INT, .required = true, .min = 1},
    {"kernel_h", "height of the filter", KS_INT, .required = true, .min = 1, .max = MAX_WINDOW},
    {"kernel_w", "width of the filter", KS_INT, .required = true, .min = 1, .max = MAX_WINDOW},
    {"stride_h", "rows between outputs", KS_INT, .fallback = {1}, .min = 1, .max = MAX_WINDOW},
    {"stride_w", "columns between outputs", KS_INT, .fallback = {1}, .min = 1, .max = MAX_WINDOW},
    {"pad_h", "rows of zeros above and below", KS_INT, .max = MAX_WINDOW},
    {"pad_w", "columns of zeros on each side", KS_INT, .max = MAX_WINDOW},
    {"dilation_h", "rows between taps", KS_INT, .fallback = {1}, .min = 1, .max = MAX_WINDOW},
    {"dilation_w", "columns between taps", KS_INT, .fallback = {1}, .min = 1, .max = MAX_WINDOW},
    {"groups", "independent sets of channels", KS_INT, .fallback = {1}, .min = 1},
    {"bias", "adds a value to each output channel", KS_BOOL},
    {"layout", "of the input and the output", KS_CHOICE, .choices = KS_NAMES("nchw", "nhwc")},
    {0},
};

static const ks_shorthand shorthands[] = {
    {"size", "sets height and width", KS_NAMES("height", "width")},
    {"kernel", "sets kernel_h and kernel_w", KS_NAMES("kernel_h", "kernel_w")},
    {"stride", "sets stride_h and stride_w", KS_NAMES("stride_h", "stride_w")},
    {"pad", "sets pad_h and pad_w", KS_NAMES("pad_h", "pad_w")},
    {"dilation", "sets dilation_h and dilation_w", KS_NAMES("dilation_h", "dilation_w")},
    {0},
};

static const char *const filter_axes[] = {"filter", "channel", "row", "column"};

static ks_status check_problem(const ks_problem *problem, const ks_conv2d_shape *s, ks_message *why)
{
    if (s->in_channels % s->groups || s->out_channels % s->groups)
        return ks_fail(why, KS_ERROR,
                       "groups=%lld must divide in_channels=%lld and out_channels=%lld",
                       (long long)s->groups, (long long)s->in_channels, (long long)s->out_channels);
    if (s->out_height == 0 || s->out_width == 0)
        return ks_fail(why, KS_ERROR,
                       "the %lldx%lld kernel, dilated, does not fit the padded %lldx%lld image",
                       (long long)s->kernel_h, (long long)s->kernel_w, (long long)s->height,
                       (long long)s->width);
    return ks_require_dtype(problem, KS_PRODUCT_FLOATS, why);
}

static ks_operand *add_x(ks_work *work, ks_role role, ks_dtype dtype, const ks_conv2d_shape *s)
{
    return ks_name_axes(ks_add_tensor(work, role, dtype,
                                      KS_DIMS(s->batch, s->in_channels, s->height, s->width),
                                      ks_layout_order(s->layout)),
                        ks_image_axes);
}

static ks_operand *add_w(ks_work *work, ks_role role, ks_dtype dtype, const ks_conv2d_shape *s)
{
    int64_t dims[] = {s->out_channels, s->in_channels / s->groups, s->kernel_h, s->kernel_w};
    return ks_name_axes(ks_add_tensor(work, role, dtype, 4, dims, ks_layout_order(s->layout)),
                        filter_axes);
}

static ks_operand *add_y(ks_work *work, ks_role role, ks_dtype dtype, const ks_conv2d_shape *s)
{
    int64_t dims[] = {s->batch, s->out_channels, s->out_height, s->out_width};
    return ks_name_axes(ks_add_tensor(work, role, dtype, 4, dims, ks_layout_order(s->layout)),
                        ks_image_axes);
}

/* An output sums `runs` runs of `depth` products, of which up to `live_runs` are not padding. */
static void describe_sums(const ks_conv2d_shape *s, ks_dtype dtype, double runs, double live_runs,
                          double depth, ks_work *work)
{
    double taps = (double)s->kernel_h * s->kernel_w;
    int64_t filter_depth = s->in_channels / s->groups;
    work->flop_count =
        2.0 * s->batch * s->out_channels * s->out_height * s->out_width * filter_depth * taps;
    work->byte_count = ks_operands_bytes(work);
    work->expected_rms = sqrt(live_runs * depth) / 3;
    work->tolerance = ks_dot_tolerance(dtype, runs * depth, 2);
    if (taps > 1 && (dtype == KS_F64 || dtype == KS_F32))
        work->tolerance = fmax(work->tolerance, TRANSFORM_ROUNDOFFS * ks_roundoff(dtype));
    work->reference_cost = runs * (2 * depth + 16); /* for making inputs, and finding a run */
}

/* How many of `count` points, `step` apart, fit in `extent`. */
static double fitting(int64_t count, int64_t step, int64_t extent)
{
    return ks_min(count, ks_divide_up(extent, step));
}

static ks_status describe(const ks_problem *problem, ks_work *work, ks_message *why)
{
    ks_conv2d_shape s = ks_conv2d_shape_of(problem);
    KS_TRY(check_problem(problem, &s, why));
    ks_dtype dtype = problem->dtype;
    add_x(work, KS_ACTIVATION, dtype, &s);
    int64_t depth = add_w(work, KS_WEIGHT, dtype, &s)->dims[1];
    if (s.bias)
        ks_add_tensor(work, KS_WEIGHT, dtype, KS_DIMS(s.out_channels), NULL);
    add_y(work, KS_OUTPUT, dtype, &s);
    double live =
        fitting(s.kernel_h, s.dilation_h, s.height) * fitting(s.kernel_w, s.dilation_w, s.width);
    describe_sums(&s, dtype, (double)s.kernel_h * s.kernel_w, live, depth, work);
    work->expected_rms = hypot(work->expected_rms, s.bias * KS_INPUT_RMS);
    return KS_OK;
}

/* The most taps along an axis that reach one pixel of X. */
static double taps_reaching(int64_t kernel, int64_t stride, int64_t dilation, int64_t outputs)
{
    return fitting(outputs, stride / ks_gcd(stride, dilation), kernel);
}

static ks_status describe_data(const ks_problem *problem, ks_work *work, ks_message *why)
{
    ks_conv2d_shape s = ks_conv2d_shape_of(problem);
    KS_TRY(check_problem(problem, &s, why));
    int64_t depth = add_y(work, KS_ACTIVATION, problem->dtype, &s)->dims[1] / s.groups;
    add_w(work, KS_WEIGHT, problem->dtype, &s);
    add_x(work, KS_OUTPUT, problem->dtype, &s);
    double live = taps_reaching(s.kernel_h, s.stride_h, s.dilation_h, s.out_height) *
                  taps_reaching(s.kernel_w, s.stride_w, s.dilation_w, s.out_width);
    describe_sums(&s, problem->dtype, (double)s.kernel_h * s.kernel_w, live, depth, work);
    return KS_OK;
}

static ks_status describe_weights(const ks_problem *problem, ks_work *work, ks_message *why)
{
    ks_conv2d_shape s = ks_conv2d_shape_of(problem);
    KS_TRY(check_problem(problem, &s, why));
    add_x(work, KS_ACTIVATION, problem->dtype, &s);
    add_y(work, KS_ACTIVATION, problem->dtype, &s);
    add_w(work, KS_OUTPUT, problem->dtype, &s);
    double pixels = (double)s.out_height * s.out_width;
    if (s.bias) {
        ks_operand *bias =
            ks_add_tensor(work, KS_OUTPUT, problem->dtype, KS_DIMS(s.out_channels), NULL);
        bias->axis_names = filter_axes;
        bias->reference = ks_conv2d_dbias;
        bias->expected_rms = sqrt(pixels * s.batch) * KS_INPUT_RMS;
    }
    double live =
        fitting(s.out_height, s.stride_h, s.height) * fitting(s.out_width, s.stride_w, s.width);
    describe_sums(&s, problem->dtype, pixels, live, s.batch, work);
    return KS_OK;
}

static void drop_bias(const ks_values *given, ks_value *values)
{
    values[ks_index(given, "bias")].integer = false;
}

const ks_op ks_conv2d_op = {
    .name = "conv2d",
    .help = "2-D convolution as neural networks use it, forward",
    .tier = 1,
    .params = params,
    .shorthands = shorthands,
    .describe = describe,
    .reference = ks_conv2d_reference,
    .data = &(ks_conv2d_places){KS_CONV2D_X, KS_CONV2D_W, KS_CONV2D_BIAS},
    .check = ks_check_conv2d,
    .harden = ks_harden_conv2d,
};

const ks_op ks_conv2d_backward_data_op = {
    .name = "conv2d_backward_data",
    .help = "the gradient of conv2d's input",
    .tier = 1,
    .params = params,
    .shorthands = shorthands,
    .normalise = drop_bias,
    .describe = describe_data,
    .reference = ks_conv2d_reference,
    .data = &(ks_conv2d_places){KS_CONV2D_DATA_DX, KS_CONV2D_DATA_W, KS_CONV2D_DATA_DY},
    .check = ks_check_conv2d_backward_data,
    .harden = ks_harden_conv2d_data,
};

const ks_op ks_conv2d_backward_weights_op = {
    .name = "conv2d_backward_weights",
    .help = "the gradient of conv2d's filters, and of its bias",
    .tier = 1,
    .params = params,
    .shorthands = shorthands,
    .describe = describe_weights,
    .reference = ks_conv2d_reference,
    .data = &(ks_conv2d_places){KS_CONV2D_WEIGHTS_X, KS_CONV2D_WEIGHTS_DW, KS_CONV2D_WEIGHTS_DY},
    .check = ks_check_conv2d_backward_weights,
    .harden = ks_harden_conv2d_weights,
};
