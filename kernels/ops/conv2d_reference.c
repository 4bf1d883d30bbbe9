#include "ops/conv2d_reference.h"

#include "ops/product.h"

/* A pixel of an image, or a tap of a filter, is counted along its rows. */
static int64_t locate(const ks_operand *tensor, int64_t outer, int64_t channel, int64_t pixel)
{
    const int64_t *strides = tensor->strides;
    return outer * strides[0] + channel * strides[1] + pixel * strides[3];
}

static int64_t area_of(const ks_operand *tensor)
{
    return tensor->dims[2] * tensor->dims[3];
}

static int64_t channels_of(const ks_convolution *c, const ks_operand *images)
{
    return images->dims[1] / c->groups;
}

/* The pixel of X that a tap joins to this one of Y, or the reverse. KS_PADDING if there is none. */
static int64_t join(const ks_convolution *c, int64_t pixel, int64_t tap, bool from_y)
{
    const ks_operand *from = from_y ? c->y : c->x, *to = from_y ? c->x : c->y;
    int64_t at[2] = {pixel / from->dims[3], pixel % from->dims[3]};
    int64_t taps[2] = {tap / c->w->dims[3], tap % c->w->dims[3]};
    for (int axis = 0; axis < 2; axis++) {
        int64_t shift = taps[axis] * c->dilation[axis] - c->pad[axis], stride = c->stride[axis];
        if (!from_y && (at[axis] - shift) % stride)
            return KS_PADDING;
        at[axis] = from_y ? at[axis] * stride + shift : (at[axis] - shift) / stride;
        if (at[axis] < 0 || at[axis] >= to->dims[2 + axis])
            return KS_PADDING;
    }
    return at[0] * to->dims[3] + at[1];
}

/* Y or dX has a matrix for each group of channels of each image, with a row for each channel and a
 * column for each pixel. A run goes along the other side's channels. */

static bool makes_y(const ks_convolution *c)
{
    return c->y->role == KS_OUTPUT;
}

static int64_t filter_start(const void *shape, int64_t matrix, int64_t row, int64_t tap)
{
    const ks_convolution *c = shape;
    int64_t filter = matrix % c->groups * channels_of(c, c->y);
    return makes_y(c) ? locate(c->w, filter + row, 0, tap) : locate(c->w, filter, row, tap);
}

static int64_t patch_start(const void *shape, int64_t matrix, int64_t column, int64_t tap)
{
    const ks_convolution *c = shape;
    const ks_operand *input = makes_y(c) ? c->x : c->y;
    int64_t pixel = join(c, column, tap, makes_y(c));
    if (pixel == KS_PADDING)
        return KS_PADDING;
    return locate(input, matrix / c->groups, matrix % c->groups * channels_of(c, input), pixel);
}

static int64_t image_index(const void *shape, ks_place place)
{
    const ks_convolution *c = shape;
    const ks_operand *output = makes_y(c) ? c->y : c->x;
    int64_t channel = place.group % c->groups * channels_of(c, output) + place.row;
    return locate(output, place.group / c->groups, channel, place.column);
}

static ks_place image_place(const void *shape, int64_t index)
{
    const ks_convolution *c = shape;
    const ks_operand *output = makes_y(c) ? c->y : c->x;
    int64_t channel = index / output->strides[1] % output->dims[1], rows = channels_of(c, output);
    return (ks_place){index / output->strides[0] * c->groups + channel / rows, channel % rows,
                      index / output->strides[3] % area_of(output)};
}

static ks_product image_product(const ks_convolution *c)
{
    const ks_operand *input = makes_y(c) ? c->x : c->y, *output = makes_y(c) ? c->y : c->x;
    return (ks_product){
        .shape = c,
        .groups = output->dims[0] * c->groups,
        .rows = channels_of(c, output),
        .columns = area_of(output),
        .taps = area_of(c->w),
        .depth = channels_of(c, input),
        .left = {c->w, c->w->strides[makes_y(c) ? 1 : 0], filter_start},
        .right = {input, input->strides[1], patch_start},
        .index_of = image_index,
        .place_of = image_place,
    };
}

/* dW has a matrix for each group, with a row for each filter, as it lies in memory. A run goes
 * through the images, at one pixel of dY. */

static int64_t dy_start(const void *shape, int64_t group, int64_t row, int64_t pixel)
{
    const ks_convolution *c = shape;
    return locate(c->y, 0, group * channels_of(c, c->y) + row, pixel);
}

static int64_t x_start(const void *shape, int64_t group, int64_t column, int64_t y_pixel)
{
    const ks_convolution *c = shape;
    int64_t channel = column / c->w->strides[1] % c->w->dims[1];
    int64_t pixel = join(c, y_pixel, column / c->w->strides[3] % area_of(c->w), true);
    if (pixel == KS_PADDING)
        return KS_PADDING;
    return locate(c->x, 0, group * c->w->dims[1] + channel, pixel);
}

static int64_t filter_index(const void *shape, ks_place place)
{
    const ks_convolution *c = shape;
    return (place.group * channels_of(c, c->y) + place.row) * c->w->strides[0] + place.column;
}

static ks_place filter_place(const void *shape, int64_t index)
{
    const ks_convolution *c = shape;
    int64_t filter = index / c->w->strides[0], rows = channels_of(c, c->y);
    return (ks_place){filter / rows, filter % rows, index % c->w->strides[0]};
}

static ks_product filter_product(const ks_convolution *c)
{
    return (ks_product){
        .shape = c,
        .groups = c->groups,
        .rows = channels_of(c, c->y),
        .columns = c->w->strides[0],
        .taps = area_of(c->y),
        .depth = c->y->dims[0],
        .left = {c->y, c->y->strides[0], dy_start},
        .right = {c->x, c->x->strides[0], x_start},
        .index_of = filter_index,
        .place_of = filter_place,
    };
}

ks_status ks_convolution_reference(const ks_convolution *c, const int64_t *indices, int64_t count,
                                   double *expected, ks_message *why)
{
    ks_product product = c->w->role == KS_OUTPUT ? filter_product(c) : image_product(c);
    return ks_product_reference(&product, indices, count, expected, why);
}
