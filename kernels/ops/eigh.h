/* eigh: all eigenvalues w, ascending, and orthonormal eigenvectors V of a Hermitian matrix A.
 * Both matrices are n x n and column-major, and column j of V belongs to w[j]. A is consumed. It is
 * given by its lower triangle, with a real diagonal; what lies above is unrelated. */
#pragma once

#include "ops/solve.h"

enum { KS_EIGH_A, KS_EIGH_W, KS_EIGH_V };

/* A checker holds V^H V to the identity, and V^H A V to diag(w), on this many real vectors. Under
 * `exact` it takes the n unit vectors instead. */
#define KS_EIGH_PROBES 4

/* None is below 1 in size, so every eigenpair counts. */
KS_INLINE double ks_eigh_probe(int probe, int64_t index)
{
    double drawn = ks_uniform(~(uint64_t)probe, index, true);
    return drawn < 0 ? drawn - 1 : drawn + 1;
}

/* Ends a checker. Over the probes s, skews[j] is the largest modulus of (V^H V s - s)[j], and
 * residuals[j] that of (V^H A V s)[j] - w[j] s[j]. All three arrays are on the host. */
static inline ks_status ks_eigh_judge(ks_check *check, const double *w, const double *skews,
                                      const double *residuals)
{
    int64_t n = check->work->operands[KS_EIGH_W]->count, most_skewed = 0, worst = 0;
    double norm = fmax(fmax(-w[0], w[n - 1]), 0x1p-1022), highest = w[0];
    /* Eigenvalues that differ only by rounding may come in any order, as cuSOLVER's do. */
    double tie = 16 * sqrt((double)n) * (check->problem->dtype == KS_F64 ? 0x1p-53 : 0x1p-24);
    for (int64_t j = 1; j < n; j++) {
        if (w[j] < highest - tie * norm)
            return ks_fail(&check->why, KS_WRONG, "eigenvalue %lld is %.3g below one before it",
                           (long long)j, highest - w[j]);
        highest = fmax(highest, w[j]);
        most_skewed = skews[j] <= skews[most_skewed] ? most_skewed : j;
        worst = residuals[j] <= residuals[worst] ? worst : j;
    }
    ks_comparison *values = &check->comparisons[KS_EIGH_W];
    ks_comparison *vectors = &check->comparisons[KS_EIGH_V];
    values->checked = n;
    values->worst_error = residuals[worst] / norm;
    vectors->checked = check->work->operands[KS_EIGH_V]->count;
    vectors->worst_error = skews[most_skewed];
    if (!(vectors->worst_error <= vectors->allowed_error))
        return ks_fail(&check->why, KS_WRONG,
                       "eigenvector %lld is %.3g from orthonormal, and the limit is %.3g",
                       (long long)most_skewed, vectors->worst_error, vectors->allowed_error);
    if (!(values->worst_error <= values->allowed_error))
        return ks_fail(&check->why, KS_WRONG,
                       "eigenpair %lld has a scaled residual of %.3g, and the limit is %.3g",
                       (long long)worst, values->worst_error, values->allowed_error);
    return KS_OK;
}
