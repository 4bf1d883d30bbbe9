#include "cuda/cudnn/graph.h"

/* The sum before the bias exists only on paper. */
enum { ID_X = 1, ID_W, ID_Y, ID_BIAS, ID_CONVOLVED };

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
    bool on_paper = id == ID_CONVOLVED;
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
    /* cuDNN reads the factors in the type that it computes in, and does not convert them. */
    static const double doubles[] = {0, 1};
    static const float floats[] = {0, 1};
    bool wide = d->computed == CUDNN_DATA_DOUBLE;
    cudnnBackendAttributeType_t factor = wide ? CUDNN_TYPE_DOUBLE : CUDNN_TYPE_FLOAT;
    const void *zero = wide ? (const void *)&doubles[0] : &floats[0];
    const void *one = wide ? (const void *)&doubles[1] : &floats[1];
    return build(
        d->builder, CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
        (Attribute[]){
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &x},
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &w},
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &y},
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
             &how},
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, factor, 1, one},
            {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, factor, 1, zero},
            {0},
        });
}

static Descriptor add_bias(const Drawing *d, Descriptor x, Descriptor y)
{
    cudnnPointwiseMode_t mode = CUDNN_POINTWISE_ADD;
    Descriptor bias = tensor(d, ID_BIAS, 1, d->shape->out_channels, 1, 1);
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
            {CUDNN_ATTR_OPERATION_POINTWISE_BDESC, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &bias},
            {0},
        });
}

Descriptor build_graph(Builder *builder, cudnnHandle_t handle, const ks_conv2d_shape *shape,
                       ks_dtype dtype, Form form)
{
    Drawing drawing = {builder, shape, TYPES[dtype], TYPES[dtype == KS_F64 ? KS_F64 : KS_F32]};
    Descriptor y = like_output(&drawing, ID_Y);
    Descriptor convolved = form == FORM_BIAS ? like_output(&drawing, ID_CONVOLVED) : y;
    Descriptor operations[2] = {convolve(&drawing, convolved)};
    int64_t count = 1;
    if (form == FORM_BIAS)
        operations[count++] = add_bias(&drawing, convolved, y);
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
    static const int64_t ids[] = {ID_X, ID_W, ID_Y, ID_BIAS};
    int64_t count = form == FORM_BIAS ? 4 : 3;
    void *buffers[] = {operands[KS_CONV2D_X], operands[KS_CONV2D_W], operands[shape->y_operand],
                       operands[KS_CONV2D_BIAS]};
    return build(builder, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
                 (Attribute[]){
                     {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, ids},
                     {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count, buffers},
                     {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &workspace},
                     {0},
                 });
}
