/* solve: x such that A x = b, by LU with partial pivoting. A is n x n, column-major and consumed.
 */
#pragma once

#include <ksweep/plugin.h>

enum { KS_SOLVE_A, KS_SOLVE_B, KS_SOLVE_X };

/* Of solve and of eigh. */
typedef struct ks_solver_shape {
    int64_t n;
    bool is_complex;
} ks_solver_shape;

static inline ks_solver_shape ks_solver_shape_of(const ks_problem *problem)
{
    ks_solver_shape shape;
    shape.n = ks_int(&problem->params, "n");
    shape.is_complex = ks_int(&problem->params, "complex");
    return shape;
}

/* Infinity norms: the largest modulus in a vector, and the largest sum of a row's moduli. */
typedef struct ks_solve_norms {
    double residual, a, x, b;
} ks_solve_norms;

/* Ends a checker. The row's error is HPL's scaled residual. */
static inline ks_status ks_solve_verdict(ks_check *check, ks_solve_norms norms)
{
    const ks_operand *x = check->work->operands[KS_SOLVE_X];
    ks_comparison *comparison = &check->comparisons[KS_SOLVE_X];
    double roundoff = x->dtype == KS_F64 ? 0x1p-53 : 0x1p-24;
    comparison->checked = x->count;
    comparison->worst_error =
        norms.residual / (norms.a * norms.x + norms.b) / roundoff / x->dims[0];
    if (comparison->worst_error <= comparison->allowed_error && isfinite(norms.a * norms.x))
        return KS_OK;
    return ks_fail(&check->why, KS_WRONG, "the scaled residual is %.3g, and its limit is %.3g",
                   comparison->worst_error, comparison->allowed_error);
}
