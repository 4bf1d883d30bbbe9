#include "ops/spmv.h"

#include "cpu/host/host.h"
#include "cpu/host/shares.h"
#include "ops/vector.h"

#define GRAIN 8192.0 /* entries */
#define AHEAD 256    /* entries that are fetched before their turn */

/* Four sums, so that each addition need not wait for the last. */
#define MULTIPLY_ROWS(real)                                                                        \
    const real *values = self->operands[KS_SPMV_VALUES], *x = self->operands[KS_SPMV_X];           \
    real *y = self->operands[KS_SPMV_Y];                                                           \
    const int32_t *starts = self->operands[KS_SPMV_STARTS];                                        \
    const int32_t *columns = self->operands[KS_SPMV_COLUMNS];                                      \
    for (int64_t row = rows.first; row < rows.first + rows.count; row++) {                         \
        int64_t i = starts[row], end = starts[row + 1];                                            \
        real sums[4] = {0};                                                                        \
        for (; i + 4 <= end; i += 4) {                                                             \
            __builtin_prefetch(values + i + AHEAD);                                                \
            __builtin_prefetch(columns + i + AHEAD);                                               \
            for (int k = 0; k < 4; k++)                                                            \
                sums[k] += values[i + k] * x[columns[i + k]];                                      \
        }                                                                                          \
        for (; i < end; i++)                                                                       \
            sums[0] += values[i] * x[columns[i]];                                                  \
        y[row] = (sums[0] + sums[1]) + (sums[2] + sums[3]);                                        \
    }

static void multiply_f64(const ks_shares *self, ks_range rows)
{
    MULTIPLY_ROWS(double)
}

static void multiply_f32(const ks_shares *self, ks_range rows)
{
    MULTIPLY_ROWS(float)
}

static ks_status prepare(ks_task *task, void *const *operands, void *stream)
{
    ks_report_algorithm(task, "row by row");
    return ks_shares_prepare(task, task->problem->dtype == KS_F64 ? multiply_f64 : multiply_f32,
                             GRAIN / ks_spmv_shape_of(task->problem).per_row);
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
