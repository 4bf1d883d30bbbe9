/* Matrix products, and convolutions with their gradients. Each element is a few dot products. */
#include "ops/conv2d.h"
#include "ops/matmul_bias_relu.h"
#include "ops/ops.h"

#define RUN 512 /* scalars that are made at a time */
#define PADDING (-1)

/* Evenly spaced scalars of an input. */
typedef struct factor {
    const ks_operand *operand;
    int64_t first, stride;
} factor;

KS_VECTORISED static double sum_products(const double *left, const double *right, int64_t count)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += left[i] * right[i];
    return sum;
}

static double dot_product(factor left, factor right, int64_t length)
{
    double lefts[RUN], rights[RUN], total = 0;
    for (int64_t done = 0; done < length; done += RUN) {
        int64_t count = ks_min(RUN, length - done);
        ks_spaced_inputs(left.operand, left.first + done * left.stride, left.stride, count, lefts);
        ks_spaced_inputs(right.operand, right.first + done * right.stride, right.stride, count,
                         rights);
        total += sum_products(lefts, rights, count);
    }
    return total;
}

static int64_t coordinate(const ks_operand *tensor, int axis, int64_t index)
{
    return index / tensor->strides[axis] % tensor->dims[axis];
}

/* Of one part of A and one of B, for the element of C at `index`. A linear layer has no batch. */
static double dot_of_parts(const ks_work *work, int64_t index, int a_part, int b_part)
{
    const ks_operand *a = work->operands[KS_MATMUL_A], *b = work->operands[KS_MATMUL_B];
    const ks_operand *c = work->operands[work->operand_count - 1];
    int row = c->axes - 2 - c->is_complex, column = row + 1;
    int64_t matrix = row > 0 ? coordinate(c, 0, index) : 0;
    int64_t a_first = matrix * a->strides[0] + coordinate(c, row, index) * a->strides[row];
    int64_t b_first = matrix * b->strides[0] + coordinate(c, column, index) * b->strides[column];
    return dot_product((factor){a, a_first + a_part, a->strides[column]},
                       (factor){b, b_first + b_part, b->strides[row]}, a->dims[column]);
}

static double product_element(const ks_work *work, int64_t index)
{
    if (!work->operands[KS_MATMUL_A]->is_complex)
        return dot_of_parts(work, index, 0, 0);
    if (index % 2)
        return dot_of_parts(work, index, 0, 1) + dot_of_parts(work, index, 1, 0);
    return dot_of_parts(work, index, 0, 0) - dot_of_parts(work, index, 1, 1);
}

ks_status ks_matmul_reference(const ks_problem *problem, const ks_work *work,
                              const int64_t *indices, int64_t count, double *expected,
                              ks_message *why)
{
    const ks_operand *bias = work->operands[KS_LINEAR_BIAS];
    for (int64_t i = 0; i < count; i++) {
        expected[i] = product_element(work, indices[i]);
        if (work->operand_count > KS_LINEAR_Y)
            expected[i] = fmax(0, expected[i] + ks_input(bias, indices[i] % bias->count));
    }
    return KS_OK;
}

/* Any one of X, W and Y, or its gradient, is the output. */
typedef struct convolution {
    ks_conv2d_shape shape;
    const ks_operand *x, *w, *y;
} convolution;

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

static int64_t channels_of(const convolution *c, const ks_operand *images)
{
    return images->dims[1] / c->shape.groups;
}

/* The pixel of X that a tap joins to this one of Y, or the reverse. PADDING if there is none. */
static int64_t joined_pixel(const convolution *c, int64_t pixel, int64_t tap, bool from_y)
{
    const ks_operand *from = from_y ? c->y : c->x, *to = from_y ? c->x : c->y;
    int64_t at[2] = {pixel / from->dims[3], pixel % from->dims[3]};
    const ks_conv2d_shape *s = &c->shape;
    int64_t shifts[2] = {tap / s->kernel_w * s->dilation_h - s->pad_h,
                         tap % s->kernel_w * s->dilation_w - s->pad_w};
    for (int axis = 0; axis < 2; axis++) {
        int64_t shift = shifts[axis], stride = axis ? s->stride_w : s->stride_h;
        if (!from_y && (at[axis] - shift) % stride)
            return PADDING;
        at[axis] = from_y ? at[axis] * stride + shift : (at[axis] - shift) / stride;
        if (at[axis] < 0 || at[axis] >= to->dims[2 + axis])
            return PADDING;
    }
    return at[0] * to->dims[3] + at[1];
}

static int64_t pixel_at(const ks_operand *tensor, int64_t index)
{
    return index / tensor->strides[3] % area_of(tensor);
}

/* Of Y or dX: for each tap, a dot product along the other side's channels. */
static double image_element(const convolution *c, int64_t index)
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
        factor weights = {c->w, locate(c->w, filter, within, tap), c->w->strides[makes_y]};
        factor values = {input, locate(input, image, group * depth, pixel), input->strides[1]};
        sum += dot_product(weights, values, depth);
    }
    return sum;
}

/* Of dW: for each pixel of dY, a dot product through the images. */
static double filter_element(const convolution *c, int64_t index)
{
    int64_t filter = coordinate(c->w, 0, index), tap = pixel_at(c->w, index);
    int64_t channel = filter / channels_of(c, c->y) * c->w->dims[1] + coordinate(c->w, 1, index);
    double sum = 0;
    for (int64_t y_pixel = 0; y_pixel < area_of(c->y); y_pixel++) {
        int64_t x_pixel = joined_pixel(c, y_pixel, tap, true);
        if (x_pixel == PADDING)
            continue;
        factor dy = {c->y, locate(c->y, 0, filter, y_pixel), c->y->strides[0]};
        factor x = {c->x, locate(c->x, 0, channel, x_pixel), c->x->strides[0]};
        sum += dot_product(dy, x, c->y->dims[0]);
    }
    return sum;
}

ks_status ks_conv2d_reference(const ks_problem *problem, const ks_work *work,
                              const int64_t *indices, int64_t count, double *expected,
                              ks_message *why)
{
    const ks_conv2d_places *at = problem->data;
    ks_operand *const *operands = work->operands;
    ks_conv2d_shape s = ks_conv2d_shape_of(problem);
    bool makes_w = operands[at->w]->role == KS_OUTPUT, adds_bias = s.bias && !makes_w;
    convolution c = {s, operands[at->x], operands[at->w], operands[at->y + adds_bias]};
    for (int64_t i = 0; i < count; i++) {
        expected[i] = (makes_w ? filter_element : image_element)(&c, indices[i]);
        if (adds_bias)
            expected[i] += ks_input(operands[KS_CONV2D_BIAS], coordinate(c.y, 1, indices[i]));
    }
    return KS_OK;
}
