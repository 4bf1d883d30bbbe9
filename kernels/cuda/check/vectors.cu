/* The ops whose outputs are vectors that a thread can make an element of. */
#include "cuda/check/checker.cuh"
#include "ops/gather.h"
#include "ops/spmv.h"
#include "ops/triad.h"

ks_status check_triad(Checker &checker)
{
    Scalars b = checker.scalars(KS_TRIAD_B), c = checker.scalars(KS_TRIAD_C);
    checker.compare(KS_TRIAD_A, checker.operand(KS_TRIAD_A).count, [=] __device__(int64_t i) {
        return Expected{i, b[i] + KS_TRIAD_SCALE * c[i]};
    });
    return KS_OK;
}

ks_status check_gather(Checker &checker)
{
    Scalars table = checker.scalars(KS_GATHER_TABLE), places = checker.scalars(KS_GATHER_PLACES);
    checker.compare(KS_GATHER_OUT, checker.operand(KS_GATHER_OUT).count, [=] __device__(int64_t i) {
        return Expected{i, table[(int64_t)places[i]]};
    });
    return KS_OK;
}

ks_status check_spmv(Checker &checker)
{
    int64_t per_row = ks_int(&checker.check->problem->params, "per_row");
    Scalars columns = checker.scalars(KS_SPMV_COLUMNS), values = checker.scalars(KS_SPMV_VALUES);
    Scalars x = checker.scalars(KS_SPMV_X);
    checker.compare(KS_SPMV_Y, checker.operand(KS_SPMV_Y).count, [=] __device__(int64_t row) {
        double sum = 0;
        for (int64_t i = row * per_row; i < (row + 1) * per_row; i++)
            sum += values[i] * x[(int64_t)columns[i]];
        return Expected{row, sum};
    });
    return KS_OK;
}
