/* matmul, matmul_bias_relu, layer_norm and conv2d on oneDNN. */
#include "cpu/onednn/pipeline.h"
#include "ops/conv2d.h"
#include "ops/layer_norm.h"
#include "ops/matmul_bias_relu.h"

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

static dnnl_status_t plan_matmul(dnnl_primitive_desc_t *plan, const ks_dnnl_request *request,
                                 const ks_problem *problem)
{
    return ks_dnnl_matmul(plan, request);
}

static ks_tensor matrices(int argument, int64_t batch, int64_t rows, int64_t columns,
                          bool transposed)
{
    if (batch == 1)
        return (ks_tensor){argument, transposed ? dnnl_ba : dnnl_ab, 2, {rows, columns}};
    return (ks_tensor){argument, transposed ? dnnl_acb : dnnl_abc, 3, {batch, rows, columns}};
}

static ks_status prepare_matmul(ks_task *task, void *const *operands, void *stream)
{
    ks_matmul_shape s = ks_matmul_shape_of(task->problem);
    ks_recipe recipe = {.plan = plan_matmul};
    recipe.tensors[KS_MATMUL_A] = matrices(DNNL_ARG_SRC, s.batch, s.m, s.k, s.trans_a);
    recipe.tensors[KS_MATMUL_B] = matrices(DNNL_ARG_WEIGHTS, s.batch, s.k, s.n, s.trans_b);
    recipe.tensors[KS_MATMUL_C] = matrices(DNNL_ARG_DST, s.batch, s.m, s.n, false);
    return ks_pipeline_prepare(task, &recipe);
}

static ks_status prepare_linear(ks_task *task, void *const *operands, void *stream)
{
    ks_matmul_shape s = ks_matmul_bias_relu_shape_of(task->problem);
    ks_recipe recipe = {.relu = true, .plan = plan_matmul};
    recipe.tensors[KS_LINEAR_X] = matrices(DNNL_ARG_SRC, 1, s.m, s.k, false);
    recipe.tensors[KS_LINEAR_W] = matrices(DNNL_ARG_WEIGHTS, 1, s.k, s.n, false);
    recipe.tensors[KS_LINEAR_BIAS] = matrices(DNNL_ARG_BIAS, 1, 1, s.n, false);
    recipe.tensors[KS_LINEAR_Y] = matrices(DNNL_ARG_DST, 1, s.m, s.n, false);
    return ks_pipeline_prepare(task, &recipe);
}

static dnnl_status_t plan_layer_norm(dnnl_primitive_desc_t *plan, const ks_dnnl_request *request,
                                     const ks_problem *problem)
{
    return ks_dnnl_layer_norm(plan, request, (float)KS_LAYER_NORM_EPS);
}

static ks_status prepare_layer_norm(ks_task *task, void *const *operands, void *stream)
{
    ks_layer_norm_shape s = ks_layer_norm_shape_of(task->problem);
    ks_recipe recipe = {.plan = plan_layer_norm};
    recipe.tensors[KS_LAYER_NORM_X] = matrices(DNNL_ARG_SRC, 1, s.rows, s.hidden, false);
    recipe.tensors[KS_LAYER_NORM_SCALE] = (ks_tensor){DNNL_ARG_SCALE, dnnl_a, 1, {s.hidden}};
    recipe.tensors[KS_LAYER_NORM_SHIFT] = (ks_tensor){DNNL_ARG_SHIFT, dnnl_a, 1, {s.hidden}};
    recipe.tensors[KS_LAYER_NORM_Y] = matrices(DNNL_ARG_DST, 1, s.rows, s.hidden, false);
    return ks_pipeline_prepare(task, &recipe);
}

static dnnl_status_t plan_conv2d(dnnl_primitive_desc_t *plan, const ks_dnnl_request *request,
                                 const ks_problem *problem)
{
    ks_conv2d_shape s = ks_conv2d_shape_of(problem);
    return ks_dnnl_convolution(plan, request, (dnnl_dims_t){s.stride_h, s.stride_w},
                               (dnnl_dims_t){s.dilation_h - 1, s.dilation_w - 1},
                               (dnnl_dims_t){s.pad_h, s.pad_w});
}

/* oneDNN's fast kernels work on NHWC as it is, but not on NCHW. */
static ks_tensor images(int argument, const ks_conv2d_shape *s, int64_t channels, int64_t height,
                        int64_t width)
{
    bool nchw = s->layout == KS_NCHW;
    return (ks_tensor){
        argument, nchw ? dnnl_nchw : dnnl_nhwc, 4, {s->batch, channels, height, width}, nchw};
}

static ks_tensor filters(const ks_conv2d_shape *s)
{
    bool nchw = s->layout == KS_NCHW;
    int64_t out = s->out_channels / s->groups, in = s->in_channels / s->groups;
    if (s->groups == 1)
        return (ks_tensor){DNNL_ARG_WEIGHTS,
                           nchw ? dnnl_oihw : dnnl_ohwi,
                           4,
                           {out, in, s->kernel_h, s->kernel_w},
                           true};
    return (ks_tensor){DNNL_ARG_WEIGHTS,
                       nchw ? dnnl_goihw : dnnl_gohwi,
                       5,
                       {s->groups, out, in, s->kernel_h, s->kernel_w},
                       true};
}

static ks_status prepare_conv2d(ks_task *task, void *const *operands, void *stream)
{
    ks_conv2d_shape s = ks_conv2d_shape_of(task->problem);
    ks_recipe recipe = {.plan = plan_conv2d};
    recipe.tensors[KS_CONV2D_X] = images(DNNL_ARG_SRC, &s, s.in_channels, s.height, s.width);
    recipe.tensors[KS_CONV2D_W] = filters(&s);
    if (s.bias)
        recipe.tensors[KS_CONV2D_BIAS] = (ks_tensor){DNNL_ARG_BIAS, dnnl_a, 1, {s.out_channels}};
    recipe.tensors[s.y_operand] =
        images(DNNL_ARG_DST, &s, s.out_channels, s.out_height, s.out_width);
    return ks_pipeline_prepare(task, &recipe);
}

static const char *library(void)
{
    static char text[48];
    const dnnl_version_t *version = dnnl_version();
    snprintf(text, sizeof text, "oneDNN %d.%d.%d", version->major, version->minor, version->patch);
    return text;
}

static const ks_impl *const impls[] = {
    &(ks_impl){sizeof(ks_impl), "onednn", "matmul", "cpu", "oneDNN's matmul primitive",
               .supports = supports_product, .prepare = prepare_matmul, .run = ks_pipeline_run,
               .release = ks_pipeline_release},
    &(ks_impl){sizeof(ks_impl), "onednn", "matmul_bias_relu", "cpu",
               "oneDNN's matmul primitive, with bias and ReLU fused", .supports = supports_product,
               .prepare = prepare_linear, .run = ks_pipeline_run, .release = ks_pipeline_release},
    &(ks_impl){sizeof(ks_impl), "onednn", "layer_norm", "cpu", "oneDNN's layer normalisation",
               .supports = supports_layer_norm, .prepare = prepare_layer_norm,
               .run = ks_pipeline_run, .release = ks_pipeline_release},
    &(ks_impl){sizeof(ks_impl), "onednn", "conv2d", "cpu",
               "oneDNN's direct convolution, with the reorders that it needs",
               .supports = supports_product, .prepare = prepare_conv2d, .run = ks_pipeline_run,
               .release = ks_pipeline_release},
    NULL,
};

KS_MODULE(.impls = impls, .library = library);
