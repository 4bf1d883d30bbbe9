/* conv2d as products of filters and unfolded patches. Each thread unfolds a tile of pixels and
 * multiplies it at once, on one-threaded OpenBLAS, so the patches stay in its cache. */
#include "cpu/blas/epilogue.h"
#include "cpu/blas/openblas_setup.h"
#include "cpu/blas/patches.h"
#include "cpu/openmp.h"
#include "cpu/state.h"

#define TILE_BYTES (4 << 20) /* of patches, unless a single one is larger */
#define TILE_PIXELS 512      /* enough to pay for packing the filters */
#define STEP 16              /* pixels or filters that fill a kernel's registers */
#define GRAIN_FLOPS 2e5

typedef struct convolution {
    ks_conv2d_shape shape;
    ks_dtype dtype;
    int64_t pixels, filters, length; /* of one group in one image; length is a patch's */
    bool pointwise;                  /* the input is its own patches */
    int64_t tile, tiles;             /* pixels in a tile, and tiles in an image */
    int filter_blocks, parts;
    char *patches;
    void *const *operands;
} convolution;

static convolution convolution_of(const ks_problem *problem)
{
    ks_conv2d_shape s = ks_conv2d_shape_of(problem);
    return (convolution){
        .shape = s,
        .dtype = problem->dtype,
        .pixels = s.out_height * s.out_width,
        .filters = s.out_channels / s.groups,
        .length = s.in_channels / s.groups * s.kernel_h * s.kernel_w,
        .pointwise =
            s.kernel_h * s.kernel_w == 1 && s.stride_h * s.stride_w == 1 && s.pad_h + s.pad_w == 0,
    };
}

static ks_gemm gemm_for(const convolution *c, int64_t pixels, int64_t filters)
{
    ks_gemm g = {c->dtype, .k = c->length};
    if (c->shape.layout == KS_NCHW) {
        g.m = filters;
        g.n = pixels;
        g.lda = c->length;
        g.ldb = c->pointwise ? c->pixels : pixels;
        g.ldc = c->pixels;
    } else {
        g.m = pixels;
        g.n = filters;
        g.trans_b = true;
        g.lda = c->pointwise ? c->shape.in_channels : c->length;
        g.ldb = c->length;
        g.ldc = c->shape.out_channels;
    }
    return g;
}

/* Where images and groups are too few for the threads, an image is cut along whichever of pixels
 * and filters leaves the squarer product. */
static void divide_work(convolution *c, int threads)
{
    int64_t fitting = TILE_BYTES / (c->length * ks_dtype_bytes(c->dtype));
    int64_t matrices = c->shape.batch * c->shape.groups;
    c->tiles = 1 + (c->pixels - 1) / (fitting ? ks_min(fitting, TILE_PIXELS) : 1);
    c->filter_blocks = 1;
    for (;;) {
        int64_t jobs = matrices * c->tiles * c->filter_blocks;
        double tile = (double)c->pixels / c->tiles, block = (double)c->filters / c->filter_blocks;
        bool balanced = ks_divide_up(jobs, threads) * threads <= jobs + jobs / 16;
        if (balanced || (tile <= STEP && block <= STEP))
            break;
        if (tile >= block)
            c->tiles++;
        else
            c->filter_blocks++;
    }
    c->tile = ks_divide_up(c->pixels, c->tiles);
    if (c->tile > STEP)
        c->tile = ks_divide_up(c->tile, STEP) * STEP;
    c->tiles = ks_divide_up(c->pixels, c->tile);
    c->parts = (int)ks_min(threads, matrices * c->tiles * c->filter_blocks);
}

static int64_t tile_bytes(const convolution *c)
{
    int64_t bytes = c->pointwise ? 0 : c->tile * c->length * ks_dtype_bytes(c->dtype);
    return ks_divide_up(bytes, KS_ALIGNMENT) * KS_ALIGNMENT;
}

/* Where a pixel of a channel lies in an image of `area` pixels and `channels` channels. */
static char *locate(const convolution *c, int operand, int64_t channels, int64_t area,
                    int64_t image, int64_t channel, int64_t pixel)
{
    int64_t within =
        c->shape.layout == KS_NCHW ? channel * area + pixel : pixel * channels + channel;
    return (char *)c->operands[operand] +
           (image * channels * area + within) * ks_dtype_bytes(c->dtype);
}

static void convolve(const convolution *c, int64_t matrix, ks_range pixels, ks_range filters,
                     char *patches)
{
    const ks_conv2d_shape *s = &c->shape;
    int64_t image = matrix / s->groups, group = matrix % s->groups;
    int64_t bytes = ks_dtype_bytes(c->dtype), filter = group * c->filters + filters.first;
    char *x = locate(c, KS_CONV2D_X, s->in_channels, s->height * s->width, image,
                     group * (s->in_channels / s->groups), c->pointwise ? pixels.first : 0);
    char *y = locate(c, s->y_operand, s->out_channels, c->pixels, image, filter, pixels.first);
    const char *w = (const char *)c->operands[KS_CONV2D_W] + filter * c->length * bytes;
    if (c->pointwise)
        patches = x;
    else
        ks_unfold(s, bytes, x, pixels, patches);

    bool nchw = s->layout == KS_NCHW;
    ks_gemm gemm = gemm_for(c, pixels.count, filters.count);
    ks_gemm_run(&gemm, nchw ? w : patches, nchw ? patches : w, y);
    if (!s->bias)
        return;
    const char *bias = (const char *)c->operands[KS_CONV2D_BIAS] + filter * bytes;
    ks_block block = {c->dtype, y, gemm.m, gemm.n, gemm.ldc};
    if (nchw)
        ks_add_row_bias(block, bias);
    else
        ks_add_column_bias(block, bias, false);
}

static void convolve_part(void *context, int part, int parts)
{
    const convolution *c = context;
    int64_t tiles = c->shape.batch * c->shape.groups * c->tiles;
    ks_range jobs = ks_range_of_part(tiles * c->filter_blocks, 1, part, parts);
    ks_openmp_stay_serial();
    for (int64_t job = jobs.first; job < jobs.first + jobs.count; job++) {
        int64_t tile = job / c->filter_blocks, first = tile % c->tiles * c->tile;
        ks_range pixels = {first, ks_min(c->tile, c->pixels - first)};
        ks_range filters =
            ks_range_of_part(c->filters, STEP, job % c->filter_blocks, c->filter_blocks);
        if (filters.count > 0)
            convolve(c, tile / c->tiles, pixels, filters, c->patches + part * tile_bytes(c));
    }
}

static ks_status supports(ks_task *task)
{
    convolution c = convolution_of(task->problem);
    ks_gemm largest = gemm_for(&c, ks_min(c.pixels, TILE_PIXELS), c.filters);
    return ks_openblas_supports(task, &largest);
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    ks_pool_keep(KS_IDLE_SPINNING);
    convolution c = convolution_of(task->problem);
    divide_work(&c, ks_pool_parts(task->work->flop_count, GRAIN_FLOPS));
    void *patches = NULL;
    KS_TRY(ks_take_scratch(task, c.parts * tile_bytes(&c) + 1, &patches));
    c.patches = patches;
    ks_report_algorithm(task, "tiles of %lld pixels", (long long)ks_min(c.tile, c.pixels));
    KS_TRY(ks_openblas_prepare(task, 1));
    ks_report_threads(task, c.parts);
    return ks_keep_state(task, &c, sizeof c);
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    convolution *c = task->state;
    c->operands = operands;
    ks_pool_run(c->parts, convolve_part, c);
    return KS_OK;
}

static const ks_impl im2col = {
    .name = "im2col",
    .op = "conv2d",
    .backend = "cpu",
    .help = "unfolds tiles of patches and multiplies them with OpenBLAS",
    .supports = supports,
    .prepare = prepare,
    .run = run,
    .release = ks_pool_release,
};

static const ks_impl *const impls[] = {&im2col, NULL};

KS_MODULE(.impls = impls, .library = ks_openblas_library);
