#include "cuda/cudnn/graph.h"

#include "ops/norm.h"

/* Stands for an operand: the sum before the bias, which exists only on paper. */
enum { CONVOLVED = KS_MAX_OPERANDS };

typedef struct GraphContext {
    Builder *builder;
    const GraphSpec *spec;
    ks_layout layout;
    cudnnDataType_t computed;
} GraphContext;

/* A convolution and its gradients have the same parts, which cuDNN knows by other names. */
typedef struct Names {
    cudnnBackendDescriptorType_t operation;
    cudnnBackendAttributeName_t x, w, y, geometry, alpha, beta;
} Names;

static const Names NAMES[] = {
    [CONV2D] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    [CONV2D_DATA] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    [CONV2D_WEIGHTS] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
};

static int64_t id_of(int operand)
{
    return operand + 1;
}

static Descriptor tensor(const GraphContext *d, int operand, int64_t n, int64_t c, int64_t h,
                         int64_t w)
{
    int64_t id = id_of(operand), extents[] = {n, c, h, w}, alignment_bytes = 32;
    int64_t nchw[] = {c * h * w, h * w, w, 1}, nhwc[] = {h * w * c, 1, w * c, c};
    bool on_paper = operand == CONVOLVED;
    cudnnDataType_t type =
        on_paper ? d->computed : cudnn_type(d->spec->work->operands[operand]->dtype);
    return build(
        d->builder, CUDNN_BACKEND_TENSOR_DESCRIPTOR,
        (Attribute[]){
            {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &id},
            {CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type},
            {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, extents},
            {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, 4, d->layout == KS_NCHW ? nchw : nhwc},
            {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &alignment_bytes},
            {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, 1, &on_paper},
            {0},
        });
}

static Descriptor like_y(const GraphContext *d, int operand)
{
    const ks_conv2d_shape *s = &d->spec->shape;
    return tensor(d, operand, s->batch, s->out_channels, s->out_height, s->out_width);
}

static Descriptor geometry(const GraphContext *d)
{
    const ks_conv2d_shape *s = &d->spec->shape;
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
static Descriptor convolve(const GraphContext *d, int x_operand, int w_operand, Descriptor y)
{
    const ks_conv2d_shape *s = &d->spec->shape;
    const Names *names = &NAMES[d->spec->kind];
    Descriptor x = tensor(d, x_operand, s->batch, s->in_channels, s->height, s->width);
    Descriptor w =
        tensor(d, w_operand, s->out_channels, s->in_channels / s->groups, s->kernel_h, s->kernel_w);
    Descriptor how = geometry(d);
    ks_dtype dtype = d->spec->dtype;
    cudnnBackendAttributeType_t factor = dtype == KS_F64 ? CUDNN_TYPE_DOUBLE : CUDNN_TYPE_FLOAT;
    return build(d->builder, names->operation,
                 (Attribute[]){
                     {names->x, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &x},
                     {names->w, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &w},
                     {names->y, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &y},
                     {names->geometry, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &how},
                     {names->alpha, factor, 1, cudnn_factor(dtype, 1)},
                     {names->beta, factor, 1, cudnn_factor(dtype, 0)},
                     {0},
                 });
}

static Descriptor add_bias(const GraphContext *d, Descriptor x, Descriptor y)
{
    cudnnPointwiseMode_t mode = CUDNN_POINTWISE_ADD;
    Descriptor bias = tensor(d, KS_CONV2D_BIAS, 1, d->spec->shape.out_channels, 1, 1);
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

/* cuDNN normalises along the axes that the scale has. */
static Descriptor layer_norm_backward(const GraphContext *d)
{
    const int64_t *dims = d->spec->work->operands[KS_NORM_X]->dims;
    Descriptor tensors[KS_NORM_DSHIFT + 1];
    for (int i = 0; i <= KS_NORM_DSHIFT; i++) {
        bool has_rows = i != KS_NORM_SCALE && i != KS_NORM_DSCALE && i != KS_NORM_DSHIFT;
        bool has_columns = i != KS_NORM_MEAN && i != KS_NORM_RSTD;
        tensors[i] = tensor(d, i, has_rows ? dims[0] : 1, has_columns ? dims[1] : 1, 1, 1);
    }
    cudnnBackendNormMode_t mode = CUDNN_LAYER_NORM;
    cudnnBackendAttributeType_t type = CUDNN_TYPE_BACKEND_DESCRIPTOR;
    return build(
        d->builder, CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR,
        (Attribute[]){
            {CUDNN_ATTR_OPERATION_NORM_BWD_MODE, CUDNN_TYPE_NORM_MODE, 1, &mode},
            {CUDNN_ATTR_OPERATION_NORM_BWD_DYDESC, type, 1, &tensors[KS_NORM_DY]},
            {CUDNN_ATTR_OPERATION_NORM_BWD_XDESC, type, 1, &tensors[KS_NORM_X]},
            {CUDNN_ATTR_OPERATION_NORM_BWD_SCALE_DESC, type, 1, &tensors[KS_NORM_SCALE]},
            {CUDNN_ATTR_OPERATION_NORM_BWD_MEAN_DESC, type, 1, &tensors[KS_NORM_MEAN]},
            {CUDNN_ATTR_OPERATION_NORM_BWD_INV_VARIANCE_DESC, type, 1, &tensors[KS_NORM_RSTD]},
            {CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC, type, 1, &tensors[KS_NORM_DX]},
            {CUDNN_ATTR_OPERATION_NORM_BWD_DSCALE_DESC, type, 1, &tensors[KS_NORM_DSCALE]},
            {CUDNN_ATTR_OPERATION_NORM_BWD_DBIAS_DESC, type, 1, &tensors[KS_NORM_DSHIFT]},
            {0},
        });
}

/* Gives the number of operations. */
static int64_t add_operations(const GraphContext *d, Form form, Descriptor operations[2])
{
    switch (d->spec->kind) {
    case CONV2D: {
        Descriptor y = like_y(d, d->spec->shape.y_operand);
        Descriptor convolved = form == FORM_BIAS ? like_y(d, CONVOLVED) : y;
        operations[0] = convolve(d, KS_CONV2D_X, KS_CONV2D_W, convolved);
        if (form == FORM_BIAS)
            operations[1] = add_bias(d, convolved, y);
        break;
    }
    case CONV2D_DATA:
        operations[0] =
            convolve(d, KS_CONV2D_DATA_DX, KS_CONV2D_DATA_W, like_y(d, KS_CONV2D_DATA_DY));
        break;
    case CONV2D_WEIGHTS:
        operations[0] =
            convolve(d, KS_CONV2D_WEIGHTS_X, KS_CONV2D_WEIGHTS_DW, like_y(d, KS_CONV2D_WEIGHTS_DY));
        break;
    case LAYER_NORM_BACKWARD:
        operations[0] = layer_norm_backward(d);
        break;
    }
    return form == FORM_BIAS ? 2 : 1;
}

Descriptor build_graph(Builder *builder, cudnnHandle_t handle, const GraphSpec *spec, Form form)
{
    GraphContext context = {builder, spec,
                            spec->kind == LAYER_NORM_BACKWARD ? KS_NHWC : spec->shape.layout,
                            cudnn_type(spec->dtype == KS_F64 ? KS_F64 : KS_F32)};
    Descriptor operations[2];
    int64_t count = add_operations(&context, form, operations);
    return build(
        builder, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
        (Attribute[]){
            {CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, count, operations},
            {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1, &handle},
            {0},
        });
}

Descriptor build_pack(Builder *builder, const GraphSpec *spec, Form form, void *const *operands,
                      void *workspace)
{
    int bias = spec->kind == CONV2D ? KS_CONV2D_BIAS : KS_CONV2D_WEIGHTS_DBIAS;
    int left_out = spec->shape.bias && form == FORM_PLAIN ? bias : -1;
    int64_t ids[KS_MAX_OPERANDS], count = 0;
    void *buffers[KS_MAX_OPERANDS];
    for (int i = 0; i < spec->work->operand_count; i++) {
        if (i != left_out) {
            ids[count] = id_of(i);
            buffers[count++] = operands[i];
        }
    }
    return build(builder, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
                 (Attribute[]){
                     {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, ids},
                     {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count, buffers},
                     {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &workspace},
                     {0},
                 });
}
