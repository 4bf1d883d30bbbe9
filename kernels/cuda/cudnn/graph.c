#include "cuda/cudnn/graph.h"

/* A form's own tensors come first, in this order. Those from CONVOLVED on exist only on paper. */
enum { ID_X = 1, ID_W, ID_Y, ID_BIAS, ID_SIDE, ID_CONVOLVED, ID_SUMMED, ID_BIASED };

typedef struct Drawing {
    Builder *builder;
    const ks_conv2d_shape *shape;
    cudnnDataType_t stored, computed;
} Drawing;

/* tf32 is f32 on the engines that use tensor cores. */
static const cudnnDataType_t TYPES[KS_INT32 + 1] = {
    [KS_F64] = CUDNN_DATA_DOUBLE, [KS_F32] = CUDNN_DATA_FLOAT,     [KS_TF32] = CUDNN_DATA_FLOAT,
    [KS_F16] = CUDNN_DATA_HALF,   [KS_BF16] = CUDNN_DATA_BFLOAT16,
};

static Descriptor tensor(const Drawing *d, int64_t id, int64_t n, int64_t c, int64_t h, int64_t w)
{
    int64_t extents[] = {n, c, h, w}, alignment_bytes = 32;
    int64_t nchw[] = {c * h * w, h * w, w, 1}, nhwc[] = {h * w * c, 1, w * c, c};
    bool on_paper = id >= ID_CONVOLVED;
    return build(d->builder, CUDNN_BACKEND_TENSOR_DESCRIPTOR,
                 (Attribute[]){
                     {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &id},
                     {CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1,
                      on_paper ? &d->computed : &d->stored},
                     {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, extents},
                     {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, 4,
                      d->shape->layout == KS_NCHW ? nchw : nhwc},
                     {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &alignment_bytes},
                     {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, 1, &on_paper},
                     {0},
                 });
}

static Descriptor like_output(const Drawing *d, int64_t id)
{
    const ks_conv2d_shape *s = d->shape;
    return tensor(d, id, s->batch, s->out_channels, s->out_height, s->out_width);
}

static Descriptor geometry(const Drawing *d)
{
    const ks_conv2d_shape *s = d->shape;
    int64_t axes = 2, pads[] = {s->pad_h, s->pad_w}, strides[] = {s->stride_h, s->stride_w};
    int64_t dilations[] = {s->dilation_h, s->dilation_w};
    cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    return build(d->builder, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
                 (Attribute[]){
                     {CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &d->computed},
                     {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1, &mode},
                     {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, 1, &axes},
                     {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, 2, pads},
                     {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, 2, pads},
                     {CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, 2, dilations},
                     {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, 2, strides},
                     {0},
                 });
}

/* cuDNN infers the groups from the channels of X and W. */
static Descriptor convolve(const Drawing *d, Descriptor y)
{
    const ks_conv2d_shape *s = d->shape;
    Descriptor x = tensor(d, ID_X, s->batch, s->in_channels, s->height, s->width);
    Descriptor w =
        tensor(d, ID_W, s->out_channels, s->in_channels / s->groups, s->kernel_h, s->kernel_w);
    Descriptor how = geometry(d);
    double one = 1, zero = 0;
    return build(
        d->builder, CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
        (Attribute[]){
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &x},
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &w},
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &y},
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
             &how},
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_DOUBLE, 1, &one},
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_DOUBLE, 1, &zero},
            {0},
        });
}

/* y = x + scale * b; or y = x where there is no b. */
static Descriptor add(const Drawing *d, Descriptor x, double scale, Descriptor b, Descriptor y)
{
    cudnnPointwiseMode_t mode = b ? CUDNN_POINTWISE_ADD : CUDNN_POINTWISE_IDENTITY;
    Descriptor how =
        build(d->builder, CUDNN_BACKEND_POINTWISE_DESCRIPTOR,
              (Attribute[]){
                  {CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, 1, &mode},
                  {CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, 1, &d->computed},
                  {0},
              });
    return build(
        d->builder, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR,
        (Attribute[]){
            {CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &how},
            {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &x},
            {CUDNN_ATTR_OPERATION_POINTWISE_YDESC, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &y},
            {CUDNN_ATTR_OPERATION_POINTWISE_BDESC, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, b ? &b : NULL},
            {CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, CUDNN_TYPE_DOUBLE, 1, &scale},
            {0},
        });
}

static int64_t draw(const Drawing *d, Form form, Descriptor operations[4])
{
    Descriptor y = like_output(d, ID_Y);
    if (form == FORM_PLAIN) {
        operations[0] = convolve(d, y);
        return 1;
    }
    Descriptor bias = tensor(d, ID_BIAS, 1, d->shape->out_channels, 1, 1);
    Descriptor convolved = like_output(d, ID_CONVOLVED);
    operations[0] = convolve(d, convolved);
    if (form == FORM_BIAS) {
        operations[1] = add(d, convolved, 1, bias, y);
        return 2;
    }
    Descriptor summed = like_output(d, ID_SUMMED), biased = like_output(d, ID_BIASED);
    operations[1] = add(d, convolved, 0, like_output(d, ID_SIDE), summed);
    operations[2] = add(d, summed, 1, bias, biased);
    operations[3] = add(d, biased, 1, NULL, y);
    return 4;
}

Descriptor build_graph(Builder *builder, cudnnHandle_t handle, const ks_conv2d_shape *shape,
                       ks_dtype dtype, Form form)
{
    Drawing drawing = {builder, shape, TYPES[dtype], TYPES[dtype == KS_F64 ? KS_F64 : KS_F32]};
    Descriptor operations[4];
    int64_t count = draw(&drawing, form, operations);
    return build(
        builder, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
        (Attribute[]){
            {CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, count, operations},
            {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1, &handle},
            {0},
        });
}

Descriptor build_pack(Builder *builder, const ks_conv2d_shape *shape, Form form,
                      void *const *operands, void *workspace)
{
    static const int64_t ids[] = {ID_X, ID_W, ID_Y, ID_BIAS, ID_SIDE};
    static const int64_t counts[] = {[FORM_PLAIN] = 3, [FORM_BIAS] = 4, [FORM_SIDE_BIAS] = 5};
    void *y = operands[shape->y_operand];
    void *buffers[] = {operands[KS_CONV2D_X], operands[KS_CONV2D_W], y, operands[KS_CONV2D_BIAS],
                       y};
    return build(
        builder, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
        (Attribute[]){
            {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, counts[form], ids},
            {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, counts[form], buffers},
            {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &workspace},
            {0},
        });
}
