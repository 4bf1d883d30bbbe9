#include "ops/spmv.h"

#include "cpu/host/host.h"
#include "cpu/host/shares.h"
#include "ops/vector.h"

#define GRAIN 8192.0 /* entries */

/* How many entries before their turn the matrix and x are fetched. */
#define MATRIX_AHEAD 256
#define X_AHEAD 64
#define NEAR_BYTES (1 << 20) /* an x that small is at hand wherever it is read */

/* Are stored together. x and y lie alike within their pages, so a CPU can take the next row's load
 * of x for one of the y just stored, and wait for it. */
#define BLOCK_ROWS 128

typedef struct csr {
    ks_dtype dtype;
    const int32_t *starts, *columns;
    const void *values, *x;
    void *y;
} csr;

typedef double four_wide __attribute__((vector_size(32), aligned(8), may_alias));
typedef float four_narrow __attribute__((vector_size(16), aligned(4), may_alias));

/* With a constant type, only its half is ever computed. */
typedef struct sums {
    four_wide wides;
    double wide;
    four_narrow narrows;
    float narrow;
} sums;

KS_ALWAYS_INLINE void add_one(const csr *a, int64_t i, sums *to)
{
    if (a->dtype == KS_F64)
        to->wide += ((const double *)a->values)[i] * ((const double *)a->x)[a->columns[i]];
    else
        to->narrow += ((const float *)a->values)[i] * ((const float *)a->x)[a->columns[i]];
}

/* By plain loads, since a gather instruction is slower on many CPUs. */
KS_ALWAYS_INLINE void add_four(const csr *a, int64_t i, sums *to)
{
    const int32_t *at = a->columns + i;
    if (a->dtype == KS_F64) {
        const double *x = a->x, *values = a->values;
        to->wides +=
            *(const four_wide *)(values + i) * (four_wide){x[at[0]], x[at[1]], x[at[2]], x[at[3]]};
    } else {
        const float *x = a->x, *values = a->values;
        to->narrows += *(const four_narrow *)(values + i) *
                       (four_narrow){x[at[0]], x[at[1]], x[at[2]], x[at[3]]};
    }
}

KS_ALWAYS_INLINE void multiply_row(const csr *a, int64_t row, void *y, bool fetches_matrix,
                                   bool fetches_x)
{
    int64_t i = a->starts[row], end = a->starts[row + 1], size = ks_dtype_bytes(a->dtype);
    sums s = {0};
    if (!fetches_x && i + 4 <= end) {
        for (; i + 4 <= end; i += 4) {
            if (fetches_matrix) {
                __builtin_prefetch((const char *)a->values + (i + MATRIX_AHEAD) * size);
                __builtin_prefetch(a->columns + i + MATRIX_AHEAD);
            }
            add_four(a, i, &s);
        }
        s.wide = (s.wides[0] + s.wides[2]) + (s.wides[1] + s.wides[3]);
        s.narrow = (s.narrows[0] + s.narrows[2]) + (s.narrows[1] + s.narrows[3]);
    }
    for (; i < end; i++) {
        if (fetches_x)
            __builtin_prefetch((const char *)a->x + a->columns[i + X_AHEAD] * size);
        add_one(a, i, &s);
    }
    if (a->dtype == KS_F64)
        memcpy(y, &s.wide, sizeof s.wide);
    else
        memcpy(y, &s.narrow, sizeof s.narrow);
}

KS_ALWAYS_INLINE void multiply_block(const csr *a, ks_range rows, bool fetches_matrix,
                                     bool fetches_x)
{
    _Alignas(KS_CACHE_LINE_BYTES) char block[BLOCK_ROWS * sizeof(double)];
    int64_t size = ks_dtype_bytes(a->dtype);
    for (int64_t i = 0; i < rows.count; i++)
        multiply_row(a, rows.first + i, block + i * size, fetches_matrix, fetches_x);
    memcpy((char *)a->y + rows.first * size, block, rows.count * size);
}

KS_ALWAYS_INLINE void multiply_as(ks_dtype dtype, const ks_shares *self, ks_range rows,
                                  bool scattered)
{
    void *const *given = self->operands;
    csr a = {dtype,
             given[KS_SPMV_STARTS],
             given[KS_SPMV_COLUMNS],
             given[KS_SPMV_VALUES],
             given[KS_SPMV_X],
             given[KS_SPMV_Y]};
    for (int64_t done = 0; done < rows.count; done += BLOCK_ROWS) {
        ks_range block = {rows.first + done, ks_min(BLOCK_ROWS, rows.count - done)};
        if (scattered && a.starts[block.first + block.count] <= a.starts[self->count] - X_AHEAD)
            multiply_block(&a, block, false, true);
        else if (self->outgrows_cache)
            multiply_block(&a, block, true, false);
        else
            multiply_block(&a, block, false, false);
    }
}

KS_VECTORISED static void multiply(const ks_shares *self, ks_range rows, bool scattered)
{
    if (self->dtype == KS_F64)
        multiply_as(KS_F64, self, rows, scattered);
    else
        multiply_as(KS_F32, self, rows, scattered);
}

static void multiply_near(const ks_shares *self, ks_range rows)
{
    multiply(self, rows, false);
}

static void multiply_scattered(const ks_shares *self, ks_range rows)
{
    multiply(self, rows, true);
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    ks_spmv_shape s = ks_spmv_shape_of(task->problem);
    bool scattered =
        s.pattern == KS_SPMV_RANDOM && s.rows * ks_dtype_bytes(task->problem->dtype) > NEAR_BYTES;
    ks_report_algorithm(task, scattered ? "row by row, with x fetched ahead" : "row by row");
    return ks_shares_prepare(task, scattered ? multiply_scattered : multiply_near,
                             GRAIN / s.per_row);
}

const ks_impl ks_spmv_csr = {
    .name = "csr",
    .op = "spmv",
    .backend = "cpu",
    .help = "a share of the rows for each core, on the matrix as it is given",
    .prepare = prepare,
    .run = ks_shares_run,
    .release = ks_pool_release,
};
