/* attention and attention_backward in f32. Each thread takes a tile of queries at a time, and makes
 * its scores against the keys that it sees with one-threaded OpenBLAS. */
#include "ops/attention.h"

#include "cpu/blas/openblas_setup.h"
#include "cpu/openmp.h"
#include "cpu/state.h"
#include "ops/vector.h"
#include "thread_pool.h"

#define TILE 128 /* queries; enough to pay for packing the keys */
#define GRAIN_FLOPS 2e5

typedef struct attention {
    ks_attention_shape shape;
    int64_t q_strides[3], kv_strides[3]; /* of a sequence, a head and a position */
    int64_t tile, tiles;                 /* queries in a tile, and tiles in a head */
    float scale;
    int parts;
    float *scores; /* a matrix for each thread, or two for the backward op */
    float *const *operands;
    _Atomic int64_t next_job;
} attention;

typedef struct tile {
    int64_t first, queries, keys;
    int64_t q_start, kv_start, lse_start;
} tile;

/* To decode, the heads that share their keys are taken as the queries of one head. */
static attention attention_of(const ks_task *task)
{
    attention a = {ks_attention_shape_of(task->problem)};
    memcpy(a.q_strides, task->work->operands[KS_ATTENTION_Q]->strides, sizeof a.q_strides);
    memcpy(a.kv_strides, task->work->operands[KS_ATTENTION_K]->strides, sizeof a.kv_strides);
    if (a.shape.seq_q == 1) {
        a.shape.seq_q = a.shape.heads / a.shape.kv_heads;
        a.shape.heads = a.shape.kv_heads;
        a.q_strides[2] = a.q_strides[1];
        a.q_strides[1] *= a.shape.seq_q;
    }
    a.tile = ks_min(TILE, a.shape.seq_q);
    a.tiles = ks_divide_up(a.shape.seq_q, a.tile);
    a.scale = 1 / sqrtf((float)a.shape.head_dim);
    return a;
}

/* Tiles are counted through all heads of all sequences, the longest of each head first. */
static tile tile_at(const attention *a, int64_t number)
{
    const ks_attention_shape *s = &a->shape;
    int64_t head = number / a->tiles % s->heads, sequence = number / a->tiles / s->heads;
    tile t = {.first = (a->tiles - 1 - number % a->tiles) * a->tile};
    t.queries = ks_min(a->tile, s->seq_q - t.first);
    t.keys = ks_keys_seen(s, t.first + t.queries - 1);
    t.q_start = sequence * a->q_strides[0] + head * a->q_strides[1] + t.first * a->q_strides[2];
    t.kv_start = sequence * a->kv_strides[0] + head / (s->heads / s->kv_heads) * a->kv_strides[1];
    t.lse_start = (sequence * s->heads + head) * s->seq_q + t.first;
    return t;
}

/* Within 2 roundoffs, for x below 88. The C library's does not vectorise everywhere. */
KS_ALWAYS_INLINE float exponential(float x)
{
    int32_t twos = (int32_t)(x * (float)M_LOG2E + 127.5f); /* with the exponent's bias */
    float whole = (float)(twos - 127), power;
    float r = x - whole * 0.693359375f - whole * (float)(M_LN2 - 0.693359375), series = 1;
#pragma GCC unroll 7
    for (int term = 7; term > 0; term--)
        series = 1 + series * (r * (1.0f / (float)term));
    int32_t bits = (twos > 0 ? twos : 0) << 23;
    memcpy(&power, &bits, sizeof power);
    return series * power;
}

KS_VECTORISED static void softmax(float *row, int64_t seen)
{
    float top = row[0], total = 0;
#pragma omp simd reduction(max : top)
    for (int64_t j = 0; j < seen; j++)
        top = row[j] > top ? row[j] : top;
#pragma omp simd reduction(+ : total)
    for (int64_t j = 0; j < seen; j++) {
        row[j] = exponential(row[j] - top);
        total += row[j];
    }
    float share = 1 / total;
    for (int64_t j = 0; j < seen; j++)
        row[j] *= share;
}

/* Turns a row of scores into P, and one of dO V' into dS. */
KS_VECTORISED static void differentiate(const attention *a, const tile *t, int64_t query,
                                        int64_t seen, float *restrict p, float *restrict ds)
{
    const float *o = a->operands[KS_ATTENTION_O] + t->q_start + query * a->q_strides[2];
    const float *d_o = a->operands[KS_ATTENTION_DO] + t->q_start + query * a->q_strides[2];
    float lse = a->operands[KS_ATTENTION_LSE][t->lse_start + query], scale = a->scale, delta = 0;
#pragma omp simd reduction(+ : delta)
    for (int64_t i = 0; i < a->shape.head_dim; i++)
        delta += o[i] * d_o[i];
#pragma omp simd
    for (int64_t j = 0; j < seen; j++) {
        p[j] = exponential(p[j] - lse);
        ds[j] = p[j] * (ds[j] - delta) * scale;
    }
}

/* Zeroes what a query does not see of its row, and returns how much is left. */
static int64_t mask(const attention *a, const tile *t, int64_t query, float *matrix)
{
    int64_t seen = ks_keys_seen(&a->shape, t->first + query);
    memset(matrix + query * t->keys + seen, 0, (t->keys - seen) * sizeof *matrix);
    return seen;
}

/* The three products. `like_q` and `like_k` are operands, and `matrix` is queries x keys. */

static void to_matrix(const attention *a, const tile *t, float factor, int like_q, int like_k,
                      float *matrix)
{
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, t->queries, t->keys, a->shape.head_dim,
                factor, a->operands[like_q] + t->q_start, a->q_strides[2],
                a->operands[like_k] + t->kv_start, a->kv_strides[2], 0, matrix, t->keys);
}

static void to_queries(const attention *a, const tile *t, const float *matrix, int like_k,
                       int like_q)
{
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, t->queries, a->shape.head_dim, t->keys,
                1, matrix, t->keys, a->operands[like_k] + t->kv_start, a->kv_strides[2], 0,
                a->operands[like_q] + t->q_start, a->q_strides[2]);
}

static void to_keys(const attention *a, const tile *t, const float *matrix, int like_q, int like_k,
                    bool adding)
{
    cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, t->keys, a->shape.head_dim, t->queries, 1,
                matrix, t->keys, a->operands[like_q] + t->q_start, a->q_strides[2], adding,
                a->operands[like_k] + t->kv_start, a->kv_strides[2]);
}

static float *scores_of(const attention *a, int part, int which)
{
    return a->scores + ((int64_t)which * a->parts + part) * a->tile * a->shape.seq_kv;
}

static void forward_part(void *context, int part, int parts)
{
    attention *a = context;
    float *p = scores_of(a, part, 0);
    ks_openmp_stay_serial();
    for (int64_t job; (job = a->next_job++) < a->shape.batch * a->shape.heads * a->tiles;) {
        tile t = tile_at(a, job);
        to_matrix(a, &t, a->scale, KS_ATTENTION_Q, KS_ATTENTION_K, p);
        for (int64_t query = 0; query < t.queries; query++)
            softmax(p + query * t.keys, mask(a, &t, query, p));
        to_queries(a, &t, p, KS_ATTENTION_V, KS_ATTENTION_O);
    }
}

/* One thread takes all that adds to a key head. Its first tile sees every key, so writes them all.
 */
static void backward_part(void *context, int part, int parts)
{
    attention *a = context;
    float *p = scores_of(a, part, 0), *ds = scores_of(a, part, 1);
    int64_t tiles = a->shape.heads / a->shape.kv_heads * a->tiles;
    ks_openmp_stay_serial();
    for (int64_t job; (job = a->next_job++) < a->shape.batch * a->shape.kv_heads;) {
        for (int64_t done = 0; done < tiles; done++) {
            tile t = tile_at(a, job * tiles + done);
            to_matrix(a, &t, a->scale, KS_ATTENTION_Q, KS_ATTENTION_K, p);
            to_matrix(a, &t, 1, KS_ATTENTION_DO, KS_ATTENTION_V, ds);
            for (int64_t query = 0; query < t.queries; query++) {
                mask(a, &t, query, ds);
                differentiate(a, &t, query, mask(a, &t, query, p), p + query * t.keys,
                              ds + query * t.keys);
            }
            to_queries(a, &t, ds, KS_ATTENTION_K, KS_ATTENTION_DQ);
            to_keys(a, &t, ds, KS_ATTENTION_Q, KS_ATTENTION_DK, done > 0);
            to_keys(a, &t, p, KS_ATTENTION_DO, KS_ATTENTION_DV, done > 0);
        }
    }
}

static ks_status supports(ks_task *task)
{
    if (task->problem->dtype != KS_F32)
        return ks_fail(&task->why, KS_UNSUPPORTED, "this implementation has f32, not %s",
                       ks_dtype_name(task->problem->dtype));
    attention a = attention_of(task);
    return ks_openblas_supports(task, &(ks_gemm){KS_F32, .n = a.shape.seq_kv, .lda = a.q_strides[2],
                                                 .ldb = a.kv_strides[2]});
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    ks_pool_keep(KS_IDLE_SPINNING);
    attention a = attention_of(task);
    bool backward = task->data == backward_part;
    int64_t jobs = a.shape.batch * (backward ? a.shape.kv_heads : a.shape.heads * a.tiles);
    a.parts = (int)ks_min(jobs, ks_pool_parts(task->work->flop_count, GRAIN_FLOPS));
    int64_t matrix_bytes = a.tile * a.shape.seq_kv * (int64_t)sizeof(float);
    KS_TRY(ks_take_scratch(task, matrix_bytes * a.parts * (1 + backward), (void **)&a.scores));
    ks_report_algorithm(task, "tiles of %lld queries", (long long)a.tile);
    KS_TRY(ks_openblas_prepare(task, 1));
    ks_report_threads(task, a.parts);
    return ks_keep_state(task, &a, sizeof a);
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    attention *a = task->state;
    a->operands = (float *const *)operands;
    a->next_job = 0;
    ks_pool_run(a->parts, (ks_job)task->data, a);
    return KS_OK;
}

#define SHARED                                                                                     \
    .name = "openblas", .backend = "cpu", .supports = supports, .prepare = prepare, .run = run,    \
    .release = ks_pool_release

static const ks_impl *const impls[] = {
    &(ks_impl){SHARED, .op = "attention",
               .help = "two GEMMs and a softmax for each tile of queries", .data = forward_part},
    &(ks_impl){SHARED, .op = "attention_backward",
               .help = "five GEMMs for each tile of queries, and a thread for each key head",
               .data = backward_part},
    NULL,
};

KS_MODULE(.impls = impls, .library = ks_openblas_library);
