/* A matmul of your own, to set beside the built-in ones:
 *
 *     ksweep run op=matmul size=256 impl=openblas,mine opt.tile=32,64 --plugin ./tiled_matmul.so
 *
 * ksweep allocates and fills the operands, times `run` and checks what it wrote. */
#include <ksweep/plugin.h>

static const ks_param options[] = {
    {"tile", "the edge of a block, in elements", KS_INT, .fallback = {32}, .min = 1},
    {0},
};

static ks_status supports(ks_task *task)
{
    const ks_values *params = &task->problem->params;
    if (task->problem->dtype != KS_F32)
        return ks_fail(&task->why, KS_UNSUPPORTED, "mine computes in f32 only");
    if (ks_int(params, "trans_a") || ks_int(params, "trans_b") || ks_int(params, "batch") > 1)
        return ks_fail(&task->why, KS_UNSUPPORTED, "mine has no transposes and no batches");
    return KS_OK;
}

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* C = A B, row-major, one tile of B at a time. */
static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    const ks_values *params = &task->problem->params;
    int64_t m = ks_int(params, "m"), n = ks_int(params, "n"), k = ks_int(params, "k");
    int64_t tile = ks_int(&task->options, "tile");
    const float *restrict a = operands[0], *restrict b = operands[1];
    float *restrict c = operands[2];

    memset(c, 0, m * n * sizeof *c);
    for (int64_t p0 = 0; p0 < k; p0 += tile)
        for (int64_t j0 = 0; j0 < n; j0 += tile)
            for (int64_t i = 0; i < m; i++)
                for (int64_t p = p0; p < smaller(p0 + tile, k); p++)
                    for (int64_t j = j0; j < smaller(j0 + tile, n); j++)
                        c[i * n + j] += a[i * k + p] * b[p * n + j];
    return KS_OK;
}

static const ks_impl mine = {
    .name = "mine",
    .op = "matmul",
    .backend = "cpu",
    .help = "plain loops over tiles, on one thread",
    .options = options,
    .supports = supports,
    .run = run,
};

static const ks_impl *const impls[] = {&mine, NULL};

KS_MODULE(.impls = impls);
