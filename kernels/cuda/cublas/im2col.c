/* conv2d as a copy of every patch and a product with the weights, a few images at a time. */
#include "cuda/cublas/im2col.h"

#include "cuda/common/pointwise.h"
#include "cuda/cublas/gemm.h"
#include "cuda/cublas/unfold.h"
#include "integers.h"

static const int64_t PATCH_BUDGET_BYTES = 1 << 30;

typedef struct Im2col {
    ks_conv2d_shape shape;
    int64_t images;           /* in one step */
    int64_t x_bytes, y_bytes; /* of one step */
    void *patches;            /* NULL where the input is already that matrix */
    Gemm *gemm;
} Im2col;

static bool needs_unfolding(const ks_conv2d_shape *s)
{
    return s->kernel_h * s->kernel_w * s->stride_h * s->stride_w > 1 || s->pad_h + s->pad_w > 0 ||
           (s->layout == KS_NHWC && s->groups > 1);
}

/* Divides the batch, so that one product serves every step. A product has one batch dimension,
 * which with nchw goes to the groups if there are any. */
static int64_t images_per_step(const ks_conv2d_shape *s, int64_t image_patch_bytes)
{
    if (s->layout == KS_NCHW && s->groups > 1)
        return 1;
    int64_t images = image_patch_bytes ? PATCH_BUDGET_BYTES / image_patch_bytes : s->batch;
    images = images < 1 ? 1 : ks_min(images, s->batch);
    while (s->batch % images)
        images--;
    return images;
}

static GemmShape product_of(const Im2col *conv)
{
    const ks_conv2d_shape *s = &conv->shape;
    int64_t filters = s->out_channels / s->groups, pixels = s->out_height * s->out_width;
    int64_t length = s->in_channels / s->groups * s->kernel_h * s->kernel_w;
    int64_t steps = conv->images < s->batch ? conv->x_bytes | conv->y_bytes : 0;
    uint32_t alignment_bytes = 1U << __builtin_ctzll(steps | KS_ALIGNMENT);
    if (s->layout == KS_NCHW)
        return (GemmShape){.m = filters,
                           .n = pixels,
                           .k = length,
                           .batch = conv->images * s->groups,
                           .a = {false, length, s->groups > 1 ? filters * length : 0},
                           .b = {false, pixels, length * pixels},
                           .c = {false, pixels, filters * pixels},
                           .alignment_bytes = alignment_bytes};
    return (GemmShape){.m = conv->images * pixels,
                       .n = filters,
                       .k = length,
                       .batch = s->groups,
                       .a = {false, length, conv->images * pixels * length},
                       .b = {true, length, filters * length},
                       .c = {false, s->out_channels, filters},
                       .alignment_bytes = alignment_bytes};
}

static GemmBuffers buffers_of(const Im2col *conv, const void *x, const void *w, void *y)
{
    const void *patches = conv->patches ? conv->patches : x;
    if (conv->shape.layout == KS_NCHW)
        return (GemmBuffers){.a = w, .b = patches, .c = y};
    return (GemmBuffers){.a = patches, .b = w, .c = y};
}

static ks_status unfold(ks_task *task, const void *x, cudaStream_t stream)
{
    const Im2col *conv = task->state;
    if (!conv->patches)
        return KS_OK;
    return cuda_status(
        launch_unfold(&conv->shape, task->problem->dtype, conv->images, x, conv->patches, stream),
        &task->why);
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    Im2col *conv = task->state = calloc(1, sizeof *conv);
    if (!conv)
        return ks_fail(&task->why, KS_OOM, "out of host memory");
    ks_conv2d_shape s = conv->shape = ks_conv2d_shape_of(task->problem);
    int64_t element_bytes = ks_dtype_bytes(task->problem->dtype);
    int64_t pixels = s.out_height * s.out_width;
    int64_t patch_bytes = s.in_channels * s.kernel_h * s.kernel_w * element_bytes;
    int64_t image_patch_bytes = needs_unfolding(&s) ? ks_times(pixels, patch_bytes) : 0;
    conv->images = images_per_step(&s, image_patch_bytes);
    conv->x_bytes = conv->images * s.in_channels * s.height * s.width * element_bytes;
    conv->y_bytes = conv->images * s.out_channels * pixels * element_bytes;
    if (image_patch_bytes &&
        !(conv->patches = task->scratch(task, conv->images * image_patch_bytes)))
        return ks_fail(&task->why, KS_OOM, "the patches need %.3g GB",
                       1e-9 * conv->images * image_patch_bytes);

    GemmShape product = product_of(conv);
    KS_TRY(unfold(task, operands[KS_CONV2D_X], stream));
    return gemm_prepare(
        &conv->gemm, task, &product,
        buffers_of(conv, operands[KS_CONV2D_X], operands[KS_CONV2D_W], operands[s.y_operand]),
        stream);
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    const Im2col *conv = task->state;
    const ks_conv2d_shape *s = &conv->shape;
    for (int64_t step = 0; step < s->batch / conv->images; step++) {
        const char *x = (const char *)operands[KS_CONV2D_X] + step * conv->x_bytes;
        char *y = (char *)operands[s->y_operand] + step * conv->y_bytes;
        KS_TRY(unfold(task, x, stream));
        KS_TRY(gemm_run(conv->gemm, buffers_of(conv, x, operands[KS_CONV2D_W], y), stream,
                        &task->why));
    }
    return add_conv_bias(task, s, operands, stream);
}

static void release(ks_task *task)
{
    Im2col *conv = task->state;
    if (conv)
        gemm_free(conv->gemm);
    free(conv);
}

const ks_impl im2col_impl = {
    .name = "im2col",
    .op = "conv2d",
    .backend = "cuda",
    .help = "copies every patch into a matrix, and multiplies that on cuBLASLt",
    .options = gemm_options,
    .supports = gemm_supports,
    .prepare = prepare,
    .run = run,
    .release = release,
};
