#include "ops/conv2d.h"

#include "ops/ops.h"
#include "ops/product.h"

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

static ks_status check_shape(const ks_conv2d_shape *s, ks_message *why)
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
    return KS_OK;
}

static void describe_check(const ks_conv2d_shape *s, ks_dtype dtype, ks_work *work)
{
    bool nhwc = s->layout == KS_NHWC;
    work->dims[0] = s->batch;
    work->dims[nhwc ? 3 : 1] = s->out_channels;
    work->dims[nhwc ? 1 : 2] = s->out_height;
    work->dims[nhwc ? 2 : 3] = s->out_width;

    int64_t depth = s->in_channels / s->groups;
    double taps = (double)s->kernel_h * s->kernel_w;
    double taps_on_image = (double)ks_min(s->kernel_h, (s->height - 1) / s->dilation_h + 1) *
                           ks_min(s->kernel_w, (s->width - 1) / s->dilation_w + 1);
    work->expected_rms = sqrt(taps_on_image * depth / 9 + s->bias / 3.0);
    work->tolerance = ks_dot_tolerance(dtype, taps * depth, 2);
    if (taps > 1 && (dtype == KS_F64 || dtype == KS_F32))
        work->tolerance = fmax(work->tolerance, TRANSFORM_ROUNDOFFS * ks_roundoff(dtype));
    work->reference_cost = taps * (2.0 * depth + 16); /* for making inputs, and finding a tap */
}

static ks_status describe(const ks_problem *problem, ks_work *work, ks_message *why)
{
    ks_conv2d_shape s = ks_conv2d_shape_of(problem);
    KS_TRY(check_shape(&s, why));
    KS_TRY(ks_require_dtype(problem, KS_PRODUCT_FLOATS, why));
    ks_dtype dtype = problem->dtype;
    int64_t depth = s.in_channels / s.groups;
    const int *order = s.layout == KS_NHWC ? (int[]){0, 2, 3, 1} : NULL;
    ks_add_tensor(work, KS_ACTIVATION, dtype, KS_DIMS(s.batch, s.in_channels, s.height, s.width),
                  order);
    ks_add_tensor(work, KS_WEIGHT, dtype, KS_DIMS(s.out_channels, depth, s.kernel_h, s.kernel_w),
                  order);
    if (s.bias)
        ks_add_tensor(work, KS_WEIGHT, dtype, KS_DIMS(s.out_channels), NULL);
    int64_t outputs =
        ks_add_tensor(work, KS_OUTPUT, dtype,
                      KS_DIMS(s.batch, s.out_channels, s.out_height, s.out_width), order)
            ->count;
    work->flop_count = 2.0 * outputs * depth * s.kernel_h * s.kernel_w;
    work->byte_count = ks_operands_bytes(work);
    describe_check(&s, dtype, work);
    return KS_OK;
}

/* As a product, each image has a matrix per channel group, with a row per filter and a column
 * per output pixel. A run goes along the input channels. */

static int64_t filter_start(const void *shape, int64_t group, int64_t row, int64_t tap)
{
    const ks_conv2d_shape *s = shape;
    int64_t filter = group % s->groups * (s->out_channels / s->groups) + row;
    int64_t depth = s->in_channels / s->groups, taps = s->kernel_h * s->kernel_w;
    return filter * depth * taps + tap * (s->layout == KS_NHWC ? depth : 1);
}

static int64_t patch_start(const void *shape, int64_t group, int64_t pixel, int64_t tap)
{
    const ks_conv2d_shape *s = shape;
    int64_t y = pixel / s->out_width * s->stride_h - s->pad_h + tap / s->kernel_w * s->dilation_h;
    int64_t x = pixel % s->out_width * s->stride_w - s->pad_w + tap % s->kernel_w * s->dilation_w;
    if (y < 0 || y >= s->height || x < 0 || x >= s->width)
        return KS_PADDING;
    int64_t image = group / s->groups, channel = group % s->groups * (s->in_channels / s->groups);
    if (s->layout == KS_NHWC)
        return ((image * s->height + y) * s->width + x) * s->in_channels + channel;
    return ((image * s->in_channels + channel) * s->height + y) * s->width + x;
}

static int64_t index_of(const void *shape, ks_place place)
{
    const ks_conv2d_shape *s = shape;
    int64_t image = place.group / s->groups, pixels = s->out_height * s->out_width;
    int64_t channel = place.group % s->groups * (s->out_channels / s->groups) + place.row;
    if (s->layout == KS_NHWC)
        return (image * pixels + place.column) * s->out_channels + channel;
    return (image * s->out_channels + channel) * pixels + place.column;
}

static int64_t channel_of(const ks_conv2d_shape *s, int64_t index)
{
    int64_t pixels = s->out_height * s->out_width;
    return (s->layout == KS_NHWC ? index : index / pixels) % s->out_channels;
}

static ks_place place_of(const void *shape, int64_t index)
{
    const ks_conv2d_shape *s = shape;
    int64_t pixels = s->out_height * s->out_width, filters = s->out_channels / s->groups;
    int64_t image = index / pixels / s->out_channels, channel = channel_of(s, index);
    int64_t pixel = (s->layout == KS_NHWC ? index / s->out_channels : index) % pixels;
    return (ks_place){image * s->groups + channel / filters, channel % filters, pixel};
}

static ks_status reference(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                           int64_t count, double *expected, ks_message *why)
{
    ks_conv2d_shape s = ks_conv2d_shape_of(problem);
    bool nhwc = s.layout == KS_NHWC;
    ks_product product = {
        .shape = &s,
        .groups = s.batch * s.groups,
        .rows = s.out_channels / s.groups,
        .columns = s.out_height * s.out_width,
        .taps = s.kernel_h * s.kernel_w,
        .depth = s.in_channels / s.groups,
        .left = {work->operands[KS_CONV2D_W], nhwc ? 1 : s.kernel_h * s.kernel_w, filter_start},
        .right = {work->operands[KS_CONV2D_X], nhwc ? 1 : s.height * s.width, patch_start},
        .index_of = index_of,
        .place_of = place_of,
    };
    KS_TRY(ks_product_reference(&product, indices, count, expected, why));
    for (int64_t i = 0; s.bias && i < count; i++)
        expected[i] += ks_input(work->operands[KS_CONV2D_BIAS], channel_of(&s, indices[i]));
    return KS_OK;
}

const ks_op ks_conv2d_op = {
    .size = sizeof(ks_op),
    .name = "conv2d",
    .help = "2-D convolution as neural networks use it, forward",
    .tier = 1,
    .params = params,
    .shorthands = shorthands,
    .describe = describe,
    .reference = reference,
};
