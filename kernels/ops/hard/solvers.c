#include "ops/eigh.h"
#include "ops/ops.h"

#define SEED_STEP 64 /* past the other operands' seeds */

static double entry(const ks_operand *a, int64_t row, int64_t column)
{
    return ks_input(a, row * a->strides[0] + column * a->strides[1]);
}

/* Peaks on the antidiagonal must each be swapped up as a pivot. Then nothing grows, so the limit
 * can be one that shows any wrong element. Their period also hits the other two corners. */
bool ks_harden_solve(const ks_problem *problem, ks_work *work, int call)
{
    ks_operand *a = work->operands[KS_SOLVE_A], *x = work->operands[KS_SOLVE_X];
    int64_t last = a->dims[0] - 1;
    if (call > 0 || last < 2)
        return false;
    a->pattern = (ks_pattern){.period = last * a->strides[0], .peak = 4 * ceil(sqrt(last))};
    while (entry(a, 0, 0) * entry(a, last, last) == entry(a, 0, last) * entry(a, last, 0))
        a->seed += SEED_STEP;
    x->tolerance = fmin(x->tolerance, 64.0 / last);
    return true;
}

/* A diagonal of 1 and -1, among entries the size of its rounding, has two clusters of eigenvalues.
 * Vectors that are found one by one are then not orthogonal. */
bool ks_harden_eigh(const ks_problem *problem, ks_work *work, int call)
{
    ks_operand *a = work->operands[KS_EIGH_A];
    if (call > 0)
        return false;
    a->pattern = (ks_pattern){.period = a->strides[0] + a->strides[1], .peak = 1};
    a->spread = 4 * ks_roundoff(problem->dtype);
    return true;
}
