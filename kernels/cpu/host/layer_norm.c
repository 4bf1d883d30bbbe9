/* layer_norm and rms_norm. Each row is read from memory once, and a second time from the cache. */
#include "ops/norm.h"

#include "cpu/host/cache.h"
#include "cpu/host/host.h"
#include "cpu/state.h"
#include "ops/vector.h"

#define GRAIN_BYTES (32 << 10)
#define AHEAD_BYTES 2048 /* at least, from a row to the one that is fetched meanwhile */
#define LANES 32         /* independent sums, to hide the latency of an addition */
#define SUM_RUN 4096     /* elements summed in f32 before the totals take over */
#define FAR_VARIANCES 16 /* the square of a distance from the mean at which digits are lost */

typedef struct normaliser {
    ks_layer_norm_shape shape;
    ks_dtype dtype;
    int parts;
    bool centred, streaming; /* rms_norm is not centred, and has no shift */
    void *const *operands;
} normaliser;

/* The mean is kept as pivot + rest, since one f32 would lose the spread of a row far from 0. */
typedef struct row {
    const char *x, *scale, *shift;
    const char *ahead; /* a later row: each pass fetches half of it, so that memory never rests */
    float pivot, rest, gain;
    bool centred;
} row;

KS_ALWAYS_INLINE float load(ks_dtype dtype, const void *from, int64_t i)
{
    if (dtype == KS_F32)
        return ((const float *)from)[i];
    uint32_t bits = (uint32_t)((const uint16_t *)from)[i] << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

KS_ALWAYS_INLINE void store(ks_dtype dtype, void *to, int64_t i, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (dtype == KS_F32)
        ((float *)to)[i] = value;
    else /* to nearest, ties to even */
        ((uint16_t *)to)[i] = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

KS_ALWAYS_INLINE void add_run(ks_dtype dtype, const row *r, int64_t first, int64_t end,
                              double totals[2])
{
    float sums[LANES] = {0}, squares[LANES] = {0};
    for (; first + LANES <= end; first += LANES) {
        __builtin_prefetch(r->ahead + first * ks_dtype_bytes(dtype) / 2, 0, 2);
        for (int lane = 0; lane < LANES; lane++) {
            float difference = load(dtype, r->x, first + lane) - r->pivot;
            sums[lane] += difference;
            squares[lane] += difference * difference;
        }
    }
#pragma GCC unroll 5
    for (int half = LANES / 2; half > 0; half /= 2) {
#pragma omp simd
        for (int lane = 0; lane < half; lane++) {
            sums[lane] += sums[half + lane];
            squares[lane] += squares[half + lane];
        }
    }
    float sum = sums[0], square = squares[0];
#pragma omp simd reduction(+ : sum, square)
    for (int64_t i = first; i < end; i++) {
        float difference = load(dtype, r->x, i) - r->pivot;
        sum += difference;
        square += difference * difference;
    }
    totals[0] += sum;
    totals[1] += square;
}

/* The first element is the pivot. If that is an outlier, the variance is a small difference of
 * large sums, so the row is summed again about its mean. */
KS_ALWAYS_INLINE void find_moments(ks_dtype dtype, row *r, int64_t hidden)
{
    r->pivot = r->centred ? load(dtype, r->x, 0) : 0;
    for (bool is_last_try = false;; is_last_try = true) {
        double totals[2] = {0}, weight = 1.0 / hidden;
        for (int64_t first = 0; first < hidden; first += SUM_RUN)
            add_run(dtype, r, first, ks_min(hidden, first + SUM_RUN), totals);
        double rest = r->centred ? totals[0] * weight : 0;
        double variance = totals[1] * weight - rest * rest + KS_NORM_EPS;
        r->rest = (float)rest;
        r->gain = 1 / sqrtf((float)variance);
        if (is_last_try || rest * rest <= FAR_VARIANCES * variance)
            return;
        r->pivot += r->rest;
    }
}

/* Columns `first` to `first + count`, written from the start of `to`. */
KS_ALWAYS_INLINE void normalise(ks_dtype dtype, const row *r, int64_t first, int64_t count,
                                void *restrict to)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        float normal = (load(dtype, r->x, first + i) - r->pivot - r->rest) * r->gain;
        float scaled = normal * load(dtype, r->scale, first + i);
        store(dtype, to, i, r->centred ? scaled + load(dtype, r->shift, first + i) : scaled);
    }
}

KS_ALWAYS_INLINE void normalise_streaming(ks_dtype dtype, const row *r, int64_t hidden, char *y)
{
    int64_t bytes = ks_dtype_bytes(dtype), per_line = KS_CACHE_LINE_BYTES / bytes;
    int64_t done = ks_min(hidden, (int64_t)(-(uintptr_t)y % KS_CACHE_LINE_BYTES) / bytes);
    normalise(dtype, r, 0, done, y);
    for (; done + per_line <= hidden; done += per_line) {
        _Alignas(KS_CACHE_LINE_BYTES) char line[KS_CACHE_LINE_BYTES];
        __builtin_prefetch(r->ahead + (hidden + done) * bytes / 2, 0, 2);
        normalise(dtype, r, done, per_line, line);
        ks_stream(y + done * bytes, line, 1);
    }
    normalise(dtype, r, done, hidden - done, y + done * bytes);
}

KS_ALWAYS_INLINE void normalise_rows(ks_dtype dtype, bool centred, const normaliser *self,
                                     ks_range rows)
{
    int64_t hidden = self->shape.hidden, row_bytes = hidden * ks_dtype_bytes(dtype);
    row r = {.scale = self->operands[KS_LAYER_NORM_SCALE],
             .shift = centred ? self->operands[KS_LAYER_NORM_SHIFT] : NULL,
             .centred = centred};
    for (int64_t i = rows.first; i < rows.first + rows.count; i++) {
        char *y = (char *)self->operands[centred ? KS_LAYER_NORM_Y : KS_RMS_NORM_Y] + i * row_bytes;
        r.x = (const char *)self->operands[KS_LAYER_NORM_X] + i * row_bytes;
        r.ahead = r.x + (row_bytes > AHEAD_BYTES ? row_bytes : AHEAD_BYTES);
        find_moments(dtype, &r, hidden);
        if (self->streaming)
            normalise_streaming(dtype, &r, hidden, y);
        else
            normalise(dtype, &r, 0, hidden, y);
    }
    if (self->streaming)
        ks_stream_fence();
}

KS_VECTORISED static void normalise_share(const normaliser *self, ks_range rows)
{
    if (self->dtype == KS_F32 && self->centred)
        normalise_rows(KS_F32, true, self, rows);
    else if (self->dtype == KS_F32)
        normalise_rows(KS_F32, false, self, rows);
    else if (self->centred)
        normalise_rows(KS_BF16, true, self, rows);
    else
        normalise_rows(KS_BF16, false, self, rows);
}

static void normalise_part(void *context, int part, int parts)
{
    const normaliser *self = context;
    normalise_share(self, ks_range_of_part(self->shape.rows, 1, part, parts));
}

static ks_status supports(ks_task *task)
{
    ks_dtype dtype = task->problem->dtype;
    if (dtype != KS_F32 && dtype != KS_BF16)
        return ks_fail(&task->why, KS_UNSUPPORTED, "simd has f32 and bf16, not %s",
                       ks_dtype_name(dtype));
    return KS_OK;
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    ks_pool_keep(KS_IDLE_SPINNING);
    normaliser self = {ks_layer_norm_shape_of(task->problem), task->problem->dtype};
    self.parts = ks_min(self.shape.rows, ks_pool_parts(task->work->byte_count, GRAIN_BYTES));
    self.centred = task->work->operand_count > KS_LAYER_NORM_Y;
    self.streaming = ks_outgrows_cache(task->work->byte_count);
    ks_report_algorithm(task, "%s%s", ks_instruction_set(),
                        self.streaming ? ", streaming stores" : "");
    ks_report_threads(task, self.parts);
    return ks_keep_state(task, &self, sizeof self);
}

static ks_status run(ks_task *task, void *const *operands, void *stream)
{
    normaliser *self = task->state;
    self->operands = operands;
    ks_pool_run(self->parts, normalise_part, self);
    return KS_OK;
}

#define SIMD_IMPL(op_name)                                                                         \
    .name = "simd", .op = (op_name), .backend = "cpu",                                             \
    .help = "ksweep's own: vectorised for the CPU it finds, with rows shared among the cores",     \
    .supports = supports, .prepare = prepare, .run = run, .release = ks_pool_release

const ks_impl ks_layer_norm_simd = {SIMD_IMPL("layer_norm")};
const ks_impl ks_rms_norm_simd = {SIMD_IMPL("rms_norm")};
