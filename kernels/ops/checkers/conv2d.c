/* A convolution and its gradients as contractions, with a matrix for each group of channels. */
#include "ops/conv2d.h"

#include "ops/checkers/checkers.h"
#include "ops/checkers/contraction.h"

enum { OUTER, CHANNELS, DOWN }; /* the axes of images and of filters; DOWN + 1 is across */

/* `count` points along the height or the width. */
typedef struct points {
    int64_t count, first, step;
} points;

/* Filter taps, and the pixels of a padded image that each joins to the pixels of a plain one. */
typedef struct window {
    points taps[2], pixels[2];
    int64_t tap_steps[2], pixel_steps[2], corner[2]; /* in the padded image */
} window;

/* An operand and its tensor. */
typedef struct part {
    const ks_operand *shape;
    ks_tensor tensor;
} part;

/* `grouped` is the axis that the groups divide. */
static part part_of(const ks_check *check, int operand, int grouped)
{
    part p = {check->work->operands[operand], ks_tensor_of(check, operand)};
    int64_t groups = ks_int(&check->problem->params, "groups");
    int64_t span = p.shape->dims[grouped] * p.shape->strides[grouped];
    if (groups > 1)
        ks_add_axis(&p.tensor.matrices, groups, (ks_offset){span / groups});
    return p;
}

static void add_plain_axis(const part *p, ks_axes *axes, int axis, int64_t extent)
{
    ks_add_axis(axes, extent, (ks_offset){p->shape->strides[axis]});
}

static void add_points(part *p, ks_axes *axes, const points along[2])
{
    for (int i = 0; i < 2; i++) {
        int64_t stride = p->shape->strides[DOWN + i];
        p->tensor.origin.index += along[i].first * stride;
        ks_add_axis(axes, along[i].count, (ks_offset){along[i].step * stride});
    }
}

static void add_padded_points(const part *p, ks_axes *axes, const points along[2],
                              const int64_t steps[2])
{
    for (int i = 0; i < 2; i++) {
        ks_offset step = {steps[i] * p->shape->strides[DOWN + i]};
        step.pixel[i] = p->tensor.image[0] ? steps[i] : 0;
        ks_add_axis(axes, along[i].count, step);
    }
}

/* An image that the window never leaves needs no padding, and is read in longer runs. */
static void place_window(part *p, const window *w)
{
    for (int i = 0; i < 2; i++) {
        int64_t far = w->corner[i] + (w->taps[i].count - 1) * w->tap_steps[i] +
                      (w->pixels[i].count - 1) * w->pixel_steps[i];
        p->tensor.origin.index += w->corner[i] * p->shape->strides[DOWN + i];
        p->tensor.origin.pixel[i] = w->corner[i];
        if (w->corner[i] < 0 || far >= p->shape->dims[DOWN + i])
            memcpy(p->tensor.image, p->shape->dims + DOWN, sizeof p->tensor.image);
    }
}

/* A patch runs over `channels` channels and the window's taps, in the order of the layout. */
static void add_patches(part *filters, ks_axes *filter_axes, int channel_axis, part *images,
                        ks_axes *image_axes, int64_t channels, const window *w)
{
    bool channels_last = images->shape->strides[CHANNELS] == 1;
    for (int turn = 0; turn < 2; turn++) {
        if (turn == channels_last) {
            add_plain_axis(filters, filter_axes, channel_axis, channels);
            add_plain_axis(images, image_axes, CHANNELS, channels);
        } else {
            add_points(filters, filter_axes, w->taps);
            add_padded_points(images, image_axes, w->taps, w->tap_steps);
        }
    }
}

/* The window's pixels in all images. */
static void add_pixels(part *plain, ks_axes *plain_axes, part *padded, ks_axes *padded_axes,
                       const window *w)
{
    add_plain_axis(plain, plain_axes, OUTER, plain->shape->dims[OUTER]);
    add_points(plain, plain_axes, w->pixels);
    add_plain_axis(padded, padded_axes, OUTER, plain->shape->dims[OUTER]);
    add_padded_points(padded, padded_axes, w->pixels, w->pixel_steps);
}

static window forward_window(const ks_conv2d_shape *s)
{
    return (window){.taps = {{s->kernel_h, 0, 1}, {s->kernel_w, 0, 1}},
                    .pixels = {{s->out_height, 0, 1}, {s->out_width, 0, 1}},
                    .tap_steps = {s->dilation_h, s->dilation_w},
                    .pixel_steps = {s->stride_h, s->stride_w},
                    .corner = {-s->pad_h, -s->pad_w}};
}

/* Y or dX: a row for each channel, and a column for each pixel. The filters' axis `row_axis` goes
 * with the output's channels. */
static ks_contraction images_from(const ks_check *check, int input, int filters, int output,
                                  int row_axis, const window *w)
{
    int64_t groups = ks_int(&check->problem->params, "groups");
    part left = part_of(check, filters, OUTER), right = part_of(check, input, CHANNELS);
    part result = part_of(check, output, CHANNELS);
    int64_t rows = result.shape->dims[CHANNELS] / groups;
    place_window(&right, w);
    add_plain_axis(&left, &left.tensor.rows, row_axis, rows);
    add_plain_axis(&result, &result.tensor.rows, CHANNELS, rows);
    add_patches(&left, &left.tensor.columns, row_axis == OUTER ? CHANNELS : OUTER, &right,
                &right.tensor.rows, right.shape->dims[CHANNELS] / groups, w);
    add_pixels(&result, &result.tensor.columns, &right, &right.tensor.columns, w);
    return (ks_contraction){output, left.tensor, right.tensor, .result = result.tensor};
}

/* One value for each of a group's filters. */
static ks_tensor bias_of(const ks_check *check, int operand, const ks_conv2d_shape *s)
{
    part bias = part_of(check, operand, OUTER);
    add_plain_axis(&bias, &bias.tensor.rows, OUTER, s->out_channels / s->groups);
    return bias.tensor;
}

ks_status ks_check_conv2d(ks_check *check)
{
    ks_conv2d_shape s = ks_conv2d_shape_of(check->problem);
    window w = forward_window(&s);
    ks_contraction c = images_from(check, KS_CONV2D_X, KS_CONV2D_W, s.y_operand, OUTER, &w);
    if (s.bias)
        c.bias = bias_of(check, KS_CONV2D_BIAS, &s);
    return ks_check_contraction(check, &c);
}

/* Along axis `i`, the pixels of dX that are a stride apart from `phase` on are all reached by the
 * same taps, from neighbouring pixels of dY. The last tap comes first, so that dY's pixels rise. */
static void reverse_window(const window *forward, int i, int64_t extent, int64_t phase, window *w)
{
    int64_t stride = forward->pixel_steps[i], dilation = forward->tap_steps[i];
    int64_t shift = phase - forward->corner[i];
    points taps = {0};
    for (int64_t tap = forward->taps[i].count - 1; tap >= 0; tap--) {
        if ((shift - tap * dilation) % stride)
            continue;
        if (taps.count == 0)
            taps.first = tap;
        if (taps.count++ == 1)
            taps.step = tap - taps.first;
    }
    w->taps[i] = taps;
    w->pixels[i] = (points){ks_divide_up(extent - phase, stride), phase, stride};
    w->tap_steps[i] = -taps.step * dilation / stride;
    w->pixel_steps[i] = 1;
    w->corner[i] = (shift - taps.first * dilation) / stride;
}

ks_status ks_check_conv2d_backward_data(ks_check *check)
{
    ks_conv2d_shape s = ks_conv2d_shape_of(check->problem);
    window forward = forward_window(&s), w;
    for (int64_t down = 0; down < ks_min(s.stride_h, s.height); down++) {
        reverse_window(&forward, 0, s.height, down, &w);
        for (int64_t across = 0; across < ks_min(s.stride_w, s.width); across++) {
            reverse_window(&forward, 1, s.width, across, &w);
            ks_contraction c = images_from(check, KS_CONV2D_DATA_DY, KS_CONV2D_DATA_W,
                                           KS_CONV2D_DATA_DX, CHANNELS, &w);
            KS_TRY(ks_check_contraction(check, &c));
        }
    }
    return KS_OK;
}

/* dW has a row for each filter. The bias's gradient is the same product with an image of ones. */
ks_status ks_check_conv2d_backward_weights(ks_check *check)
{
    static const double one = 1;
    ks_conv2d_shape s = ks_conv2d_shape_of(check->problem);
    window w = forward_window(&s);
    part dy = part_of(check, KS_CONV2D_WEIGHTS_DY, CHANNELS);
    part x = part_of(check, KS_CONV2D_WEIGHTS_X, CHANNELS);
    part dw = part_of(check, KS_CONV2D_WEIGHTS_DW, OUTER);
    place_window(&x, &w);
    add_plain_axis(&dy, &dy.tensor.rows, CHANNELS, s.out_channels / s.groups);
    add_plain_axis(&dw, &dw.tensor.rows, OUTER, s.out_channels / s.groups);
    add_pixels(&dy, &dy.tensor.columns, &x, &x.tensor.rows, &w);
    add_patches(&dw, &dw.tensor.columns, CHANNELS, &x, &x.tensor.columns, s.in_channels / s.groups,
                &w);
    KS_TRY(ks_check_contraction(
        check, &(ks_contraction){KS_CONV2D_WEIGHTS_DW, dy.tensor, x.tensor, .result = dw.tensor}));
    if (!s.bias)
        return KS_OK;
    return ks_check_contraction(
        check, &(ks_contraction){KS_CONV2D_WEIGHTS_DBIAS,
                                 dy.tensor,
                                 {KS_F64, &one},
                                 .result = bias_of(check, KS_CONV2D_WEIGHTS_DBIAS, &s)});
}
