/* Products, normalisations and convolutions on oneDNN. */
#include "cpu/onednn/primitive.h"
#include "ops/conv2d.h"
#include "ops/matmul_bias_relu.h"
#include "ops/norm.h"

#ifdef __x86_64__
static bool has_isa(dnnl_cpu_isa_t isa)
{
    return (dnnl_get_effective_cpu_isa() & isa) == isa;
}

/* Without these instructions, oneDNN computes the narrow floats in f32, and lets sums of int8
 * products saturate at 16 bits. */
static bool cpu_computes(ks_dtype dtype)
{
    if (dtype == KS_INT8)
        return has_isa(dnnl_cpu_isa_avx512_core_vnni) || has_isa(dnnl_cpu_isa_avx2_vnni);
#if DNNL_VERSION_MAJOR >= 3
    if (dtype == KS_F16)
        return has_isa(dnnl_cpu_isa_avx512_core_amx_fp16);
#endif
    return dtype == KS_BF16 && has_isa(dnnl_cpu_isa_avx512_core_bf16);
}
#else
/* Here oneDNN itself refuses the types that the CPU lacks. */
static bool cpu_computes(ks_dtype dtype)
{
    return true;
}
#endif

static ks_status supports_product(ks_task *task)
{
    ks_dtype dtype = task->problem->dtype;
    if (dtype == KS_F64 || dtype == KS_TF32 || dtype == KS_FP8)
        return ks_fail(&task->why, KS_UNSUPPORTED, "onednn has f32, f16, bf16 and int8, not %s",
                       ks_dtype_name(dtype));
    if (dtype != KS_F32 && !cpu_computes(dtype))
        return ks_fail(&task->why, KS_UNSUPPORTED, "oneDNN finds no %s instructions on this CPU",
                       ks_dtype_name(dtype));
    return KS_OK;
}

static ks_status supports_layer_norm(ks_task *task)
{
    if (task->problem->dtype != KS_F32)
        return ks_fail(&task->why, KS_UNSUPPORTED, "onednn takes scale and shift in f32 only");
    return KS_OK;
}

static ks_dnnl_tensor matrices(int argument, int64_t batch, int64_t rows, int64_t columns,
                               bool transposed)
{
    if (batch == 1)
        return (ks_dnnl_tensor){argument, transposed ? dnnl_ba : dnnl_ab, 2, {rows, columns}};
    return (ks_dnnl_tensor){argument, transposed ? dnnl_acb : dnnl_abc, 3, {batch, rows, columns}};
}

static ks_status prepare_matmul(ks_task *task, void *const *operands, void *stream)
{
    ks_matmul_shape s = ks_matmul_shape_of(task->problem);
    ks_primitive_spec spec = {.plan = ks_dnnl_matmul};
    spec.tensors[KS_MATMUL_A] = matrices(DNNL_ARG_SRC, s.batch, s.m, s.k, s.trans_a);
    spec.tensors[KS_MATMUL_B] = matrices(DNNL_ARG_WEIGHTS, s.batch, s.k, s.n, s.trans_b);
    spec.tensors[KS_MATMUL_C] = matrices(DNNL_ARG_DST, s.batch, s.m, s.n, false);
    return ks_primitive_prepare(task, &spec);
}

static ks_status prepare_linear(ks_task *task, void *const *operands, void *stream)
{
    ks_matmul_shape s = ks_matmul_bias_relu_shape_of(task->problem);
    ks_primitive_spec spec = {.relu = true, .plan = ks_dnnl_matmul};
    spec.tensors[KS_LINEAR_X] = matrices(DNNL_ARG_SRC, 1, s.m, s.k, false);
    spec.tensors[KS_LINEAR_W] = matrices(DNNL_ARG_WEIGHTS, 1, s.k, s.n, false);
    spec.tensors[KS_LINEAR_BIAS] = matrices(DNNL_ARG_BIAS, 1, 1, s.n, false);
    spec.tensors[KS_LINEAR_Y] = matrices(DNNL_ARG_DST, 1, s.m, s.n, false);
    return ks_primitive_prepare(task, &spec);
}

static ks_dnnl_tensor vector(int argument, int64_t length)
{
    return (ks_dnnl_tensor){argument, dnnl_a, 1, {length}};
}

/* X, or any operand of its shape. */
static ks_dnnl_tensor normalised(int argument, const ks_task *task)
{
    const ks_operand *x = task->work->operands[0];
    if (x->axes == 2)
        return matrices(argument, 1, x->dims[0], x->dims[1], false);
    bool nchw = ks_int(&task->problem->params, "layout") == KS_NCHW;
    return (ks_dnnl_tensor){argument,
                            nchw ? dnnl_nchw : dnnl_nhwc,
                            4,
                            {x->dims[0], x->dims[1], x->dims[2], x->dims[3]}};
}

/* `arguments` say what each operand is to oneDNN. */
static ks_status prepare_norm(ks_task *task, dnnl_prop_kind_t direction,
                              const int arguments[KS_MAX_TENSORS])
{
    bool of_rows = task->work->operands[0]->axes == 2;
    ks_primitive_spec spec = {.direction = direction,
                              .plan = of_rows ? ks_dnnl_layer_norm : ks_dnnl_batch_norm};
    for (int i = 0; i < task->work->operand_count; i++) {
        const ks_operand *operand = task->work->operands[i];
        spec.tensors[i] = operand->axes == 1 ? vector(arguments[i], operand->count)
                                             : normalised(arguments[i], task);
    }
    return ks_primitive_prepare(task, &spec);
}

static const int forward_arguments[KS_MAX_TENSORS] = {
    [KS_LAYER_NORM_X] = DNNL_ARG_SRC,       [KS_LAYER_NORM_SCALE] = DNNL_ARG_SCALE,
    [KS_LAYER_NORM_SHIFT] = DNNL_ARG_SHIFT, [KS_LAYER_NORM_Y] = DNNL_ARG_DST,
    [KS_BATCH_NORM_MEAN] = DNNL_ARG_MEAN,   [KS_BATCH_NORM_RSTD] = DNNL_ARG_VARIANCE,
};

static ks_status prepare_layer_norm(ks_task *task, void *const *operands, void *stream)
{
    return prepare_norm(task, dnnl_forward_inference, forward_arguments);
}

static ks_status prepare_batch_norm(ks_task *task, void *const *operands, void *stream)
{
    return prepare_norm(task, dnnl_forward_training, forward_arguments);
}

static ks_status prepare_norm_backward(ks_task *task, void *const *operands, void *stream)
{
    static const int arguments[KS_MAX_TENSORS] = {
        [KS_NORM_DY] = DNNL_ARG_DIFF_DST,       [KS_NORM_X] = DNNL_ARG_SRC,
        [KS_NORM_SCALE] = DNNL_ARG_SCALE,       [KS_NORM_MEAN] = DNNL_ARG_MEAN,
        [KS_NORM_RSTD] = DNNL_ARG_VARIANCE,     [KS_NORM_DX] = DNNL_ARG_DIFF_SRC,
        [KS_NORM_DSCALE] = DNNL_ARG_DIFF_SCALE, [KS_NORM_DSHIFT] = DNNL_ARG_DIFF_SHIFT,
    };
    return prepare_norm(task, dnnl_backward, arguments);
}

static dnnl_status_t plan_conv2d(dnnl_primitive_desc_t *plan, const ks_dnnl_request *request)
{
    ks_conv2d_shape s = ks_conv2d_shape_of(request->problem);
    return ks_dnnl_convolution(plan, request, (dnnl_dims_t){s.stride_h, s.stride_w},
                               (dnnl_dims_t){s.dilation_h - 1, s.dilation_w - 1},
                               (dnnl_dims_t){s.pad_h, s.pad_w});
}

/* oneDNN's fast kernels work on NHWC as it is, but not on NCHW. */
static ks_dnnl_tensor images(int argument, const ks_conv2d_shape *s, int64_t channels,
                             int64_t height, int64_t width)
{
    bool nchw = s->layout == KS_NCHW;
    return (ks_dnnl_tensor){
        argument, nchw ? dnnl_nchw : dnnl_nhwc, 4, {s->batch, channels, height, width}, nchw};
}

static ks_dnnl_tensor x_images(int argument, const ks_conv2d_shape *s)
{
    return images(argument, s, s->in_channels, s->height, s->width);
}

static ks_dnnl_tensor y_images(int argument, const ks_conv2d_shape *s)
{
    return images(argument, s, s->out_channels, s->out_height, s->out_width);
}

static ks_dnnl_tensor filters(int argument, const ks_conv2d_shape *s)
{
    bool nchw = s->layout == KS_NCHW;
    int64_t out = s->out_channels / s->groups, in = s->in_channels / s->groups;
    if (s->groups == 1)
        return (ks_dnnl_tensor){
            argument, nchw ? dnnl_oihw : dnnl_ohwi, 4, {out, in, s->kernel_h, s->kernel_w}, true};
    return (ks_dnnl_tensor){argument,
                            nchw ? dnnl_goihw : dnnl_gohwi,
                            5,
                            {s->groups, out, in, s->kernel_h, s->kernel_w},
                            true};
}

static ks_status prepare_conv2d(ks_task *task, void *const *operands, void *stream)
{
    ks_conv2d_shape s = ks_conv2d_shape_of(task->problem);
    ks_primitive_spec spec = {.plan = plan_conv2d};
    spec.tensors[KS_CONV2D_X] = x_images(DNNL_ARG_SRC, &s);
    spec.tensors[KS_CONV2D_W] = filters(DNNL_ARG_WEIGHTS, &s);
    if (s.bias)
        spec.tensors[KS_CONV2D_BIAS] = vector(DNNL_ARG_BIAS, s.out_channels);
    spec.tensors[s.y_operand] = y_images(DNNL_ARG_DST, &s);
    return ks_primitive_prepare(task, &spec);
}

static ks_status prepare_conv2d_data(ks_task *task, void *const *operands, void *stream)
{
    ks_conv2d_shape s = ks_conv2d_shape_of(task->problem);
    ks_primitive_spec spec = {.direction = dnnl_backward_data, .plan = plan_conv2d};
    spec.tensors[KS_CONV2D_DATA_DY] = y_images(DNNL_ARG_DIFF_DST, &s);
    spec.tensors[KS_CONV2D_DATA_W] = filters(DNNL_ARG_WEIGHTS, &s);
    spec.tensors[KS_CONV2D_DATA_DX] = x_images(DNNL_ARG_DIFF_SRC, &s);
    return ks_primitive_prepare(task, &spec);
}

static ks_status prepare_conv2d_weights(ks_task *task, void *const *operands, void *stream)
{
    ks_conv2d_shape s = ks_conv2d_shape_of(task->problem);
    ks_primitive_spec spec = {.direction = dnnl_backward_weights, .plan = plan_conv2d};
    spec.tensors[KS_CONV2D_WEIGHTS_X] = x_images(DNNL_ARG_SRC, &s);
    spec.tensors[KS_CONV2D_WEIGHTS_DY] = y_images(DNNL_ARG_DIFF_DST, &s);
    spec.tensors[KS_CONV2D_WEIGHTS_DW] = filters(DNNL_ARG_DIFF_WEIGHTS, &s);
    spec.tensors[KS_CONV2D_WEIGHTS_DBIAS] = vector(DNNL_ARG_DIFF_BIAS, s.out_channels);
    return ks_primitive_prepare(task, &spec);
}

static const char *library(void)
{
    static char text[48];
    const dnnl_version_t *version = dnnl_version();
    snprintf(text, sizeof text, "oneDNN %d.%d.%d", version->major, version->minor, version->patch);
    return text;
}

#define CONVOLUTION_HELP "oneDNN's direct convolution, with the reorders that it needs"

#define ONEDNN_IMPL(op_name, text, supports_op, prepare_op)                                        \
    &(const ks_impl)                                                                               \
    {                                                                                              \
        .name = "onednn", op_name, "cpu", text, .supports = (supports_op),                         \
        .prepare = (prepare_op), .run = ks_primitive_run, .release = ks_primitive_release          \
    }

static const ks_impl *const impls[] = {
    ONEDNN_IMPL("matmul", "oneDNN's matmul primitive", supports_product, prepare_matmul),
    ONEDNN_IMPL("matmul_bias_relu", "oneDNN's matmul primitive, with bias and ReLU fused",
                supports_product, prepare_linear),
    ONEDNN_IMPL("layer_norm", "oneDNN's layer normalisation", supports_layer_norm,
                prepare_layer_norm),
    ONEDNN_IMPL("layer_norm_backward", "oneDNN's layer normalisation", supports_layer_norm,
                prepare_norm_backward),
    ONEDNN_IMPL("batch_norm", "oneDNN's batch normalisation", supports_product, prepare_batch_norm),
    ONEDNN_IMPL("batch_norm_backward", "oneDNN's batch normalisation", supports_product,
                prepare_norm_backward),
    ONEDNN_IMPL("conv2d", CONVOLUTION_HELP, supports_product, prepare_conv2d),
    ONEDNN_IMPL("conv2d_backward_data", CONVOLUTION_HELP, supports_product, prepare_conv2d_data),
    ONEDNN_IMPL("conv2d_backward_weights", CONVOLUTION_HELP, supports_product,
                prepare_conv2d_weights),
    NULL,
};

KS_MODULE(.impls = impls, .library = library);
