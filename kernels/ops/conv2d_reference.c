#include "ops/conv2d_reference.h"

#include "ops/product.h"

#define PADDING (-1)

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

/* The pixel of X that a tap joins to this one of Y, or the reverse. PADDING if there is none. */
static int64_t joined_pixel(const ks_convolution *c, int64_t pixel, int64_t tap, bool from_y)
{
    const ks_operand *from = from_y ? c->y : c->x, *to = from_y ? c->x : c->y;
    int64_t at[2] = {pixel / from->dims[3], pixel % from->dims[3]};
    int64_t taps[2] = {tap / c->w->dims[3], tap % c->w->dims[3]};
    for (int axis = 0; axis < 2; axis++) {
        int64_t shift = taps[axis] * c->dilation[axis] - c->pad[axis], stride = c->stride[axis];
        if (!from_y && (at[axis] - shift) % stride)
            return PADDING;
        at[axis] = from_y ? at[axis] * stride + shift : (at[axis] - shift) / stride;
        if (at[axis] < 0 || at[axis] >= to->dims[2 + axis])
            return PADDING;
    }
    return at[0] * to->dims[3] + at[1];
}

static int64_t coordinate(const ks_operand *tensor, int axis, int64_t index)
{
    return index / tensor->strides[axis] % tensor->dims[axis];
}

static int64_t pixel_at(const ks_operand *tensor, int64_t index)
{
    return index / tensor->strides[3] % area_of(tensor);
}

/* Of Y or dX: for each tap, a dot product along the other side's channels. */
static double image_element(const ks_convolution *c, int64_t index)
{
    bool makes_y = c->y->role == KS_OUTPUT;
    const ks_operand *input = makes_y ? c->x : c->y, *output = makes_y ? c->y : c->x;
    int64_t image = coordinate(output, 0, index), channel = coordinate(output, 1, index);
    int64_t group = channel / channels_of(c, output), depth = channels_of(c, input);
    int64_t filter = makes_y ? channel : group * depth;
    int64_t within = makes_y ? 0 : channel % channels_of(c, output);
    double sum = 0;
    for (int64_t tap = 0; tap < area_of(c->w); tap++) {
        int64_t pixel = joined_pixel(c, pixel_at(output, index), tap, makes_y);
        if (pixel == PADDING)
            continue;
        ks_factor weights = {c->w, locate(c->w, filter, within, tap), c->w->strides[makes_y]};
        ks_factor values = {input, locate(input, image, group * depth, pixel), input->strides[1]};
        sum += ks_dot_product(weights, values, depth);
    }
    return sum;
}

/* Of dW: for each pixel of dY, a dot product through the images. */
static double filter_element(const ks_convolution *c, int64_t index)
{
    int64_t filter = coordinate(c->w, 0, index), tap = pixel_at(c->w, index);
    int64_t channel = filter / channels_of(c, c->y) * c->w->dims[1] + coordinate(c->w, 1, index);
    double sum = 0;
    for (int64_t y_pixel = 0; y_pixel < area_of(c->y); y_pixel++) {
        int64_t x_pixel = joined_pixel(c, y_pixel, tap, true);
        if (x_pixel == PADDING)
            continue;
        ks_factor dy = {c->y, locate(c->y, 0, filter, y_pixel), c->y->strides[0]};
        ks_factor x = {c->x, locate(c->x, 0, channel, x_pixel), c->x->strides[0]};
        sum += ks_dot_product(dy, x, c->y->dims[0]);
    }
    return sum;
}

void ks_convolution_reference(const ks_convolution *c, const int64_t *indices, int64_t count,
                              double *expected)
{
    for (int64_t i = 0; i < count; i++)
        expected[i] = (c->w->role == KS_OUTPUT ? filter_element : image_element)(c, indices[i]);
}
