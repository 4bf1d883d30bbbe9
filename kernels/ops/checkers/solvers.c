/* solve and eigh, by products of their matrices with a few vectors. Every vector here is complex,
 * and kept as n real parts and then n imaginary ones. */
#include "ops/checkers/checkers.h"
#include "ops/checkers/pieces.h"
#include "ops/checkers/scalars.h"
#include "ops/eigh.h"

#include <pthread.h>

typedef struct vector {
    double *re, *im;
} vector;

typedef struct number {
    double re, im;
} number;

/* The next vector in zeroed memory. */
static vector take(double **memory, int64_t n)
{
    vector taken = {*memory, *memory + n};
    *memory += 2 * n;
    return taken;
}

static vector from(vector whole, int64_t first)
{
    return (vector){whole.re + first, whole.im + first};
}

/* From element `first` of an operand. A real one leaves the imaginary parts alone. */
static void read_vector(const ks_check *check, int operand, int64_t first, int64_t count, vector to)
{
    int64_t parts = 1 + check->work->operands[operand]->is_complex;
    ks_read_run(check, operand, first * parts, parts, count, to.re);
    if (parts == 2)
        ks_read_run(check, operand, first * parts + 1, parts, count, to.im);
}

KS_VECTORISED static void add_multiple(vector sum, number factor, vector term, int64_t count)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        sum.re[i] += factor.re * term.re[i] - factor.im * term.im[i];
        sum.im[i] += factor.re * term.im[i] + factor.im * term.re[i];
    }
}

/* With `left` conjugated. */
KS_VECTORISED static number inner_product(vector left, vector right, int64_t count)
{
    double re = 0, im = 0;
#pragma omp simd reduction(+ : re, im)
    for (int64_t i = 0; i < count; i++) {
        re += left.re[i] * right.re[i] + left.im[i] * right.im[i];
        im += left.re[i] * right.im[i] - left.im[i] * right.re[i];
    }
    return (number){re, im};
}

KS_VECTORISED static void add_moduli(double *sums, vector terms, int64_t count)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        sums[i] += sqrt(terms.re[i] * terms.re[i] + terms.im[i] * terms.im[i]);
}

/* Sums that overflow must not be lost as NaN. */
static double raise_to(double largest, double re, double im)
{
    return isnan(re + im) ? INFINITY : fmax(largest, hypot(re, im));
}

static double largest_of(vector v, int64_t count)
{
    double largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = raise_to(largest, v.re[i], v.im[i]);
    return largest;
}

static void find_norms(ks_check *check, const void *context, int64_t piece, void *memory)
{
    ks_solve_norms *norms = (ks_solve_norms *)context;
    int64_t n = ks_solver_shape_of(check->problem).n;
    double *next = memory;
    vector x = take(&next, n), residual = take(&next, n), column = take(&next, n),
           row_sums = take(&next, n);
    read_vector(check, KS_SOLVE_X, 0, n, x);
    read_vector(check, KS_SOLVE_B, 0, n, residual);
    norms->b = largest_of(residual, n);
    for (int64_t j = 0; j < n; j++) {
        read_vector(check, KS_SOLVE_A, j * n, n, column);
        add_multiple(residual, (number){-x.re[j], -x.im[j]}, column, n);
        add_moduli(row_sums.re, column, n);
    }
    norms->residual = largest_of(residual, n);
    norms->a = largest_of(row_sums, n);
    norms->x = largest_of(x, n);
}

ks_status ks_check_solve(ks_check *check)
{
    ks_solve_norms norms = {0};
    int64_t bytes = 4 * ks_solver_shape_of(check->problem).n * (int64_t)sizeof(number);
    KS_TRY(ks_check_pieces(check, (ks_pieces){1, 0, bytes, &norms, find_norms}));
    return ks_solve_verdict(check, norms);
}

typedef struct eigen_errors {
    int64_t n;
    double *w, *skews, *residuals; /* see ks_eigh_judge() */
    pthread_mutex_t lock;
} eigen_errors;

/* z += A y, from the lower triangle. */
static void add_hermitian_product(const ks_check *check, int64_t n, vector y, vector z,
                                  vector column)
{
    for (int64_t j = 0; j < n; j++) {
        read_vector(check, KS_EIGH_A, j * n + j, n - j, column);
        column.im[0] = 0;
        add_multiple(from(z, j), (number){y.re[j], y.im[j]}, column, n - j);
        number above = inner_product(from(column, 1), from(y, j + 1), n - j - 1);
        z.re[j] += above.re;
        z.im[j] += above.im;
    }
}

static double probe_at(const ks_check *check, int64_t probe, int64_t j)
{
    return check->exact ? j == probe : ks_eigh_probe((int)probe, j);
}

static void try_probe(ks_check *check, const void *context, int64_t probe, void *memory)
{
    eigen_errors *all = (eigen_errors *)context;
    int64_t n = all->n;
    double *next = memset(memory, 0, 4 * n * sizeof(number));
    vector y = take(&next, n), z = take(&next, n), column = take(&next, n);
    double *skews = next, *residuals = next + n;
    for (int64_t j = 0; j < n; j++) {
        if (probe_at(check, probe, j) == 0)
            continue;
        read_vector(check, KS_EIGH_V, j * n, n, column);
        add_multiple(y, (number){probe_at(check, probe, j)}, column, n);
    }
    add_hermitian_product(check, n, y, z, column);
    for (int64_t j = 0; j < n; j++) {
        read_vector(check, KS_EIGH_V, j * n, n, column);
        number overlap = inner_product(column, y, n), image = inner_product(column, z, n);
        double s = probe_at(check, probe, j);
        skews[j] = raise_to(0, overlap.re - s, overlap.im);
        residuals[j] = raise_to(0, image.re - all->w[j] * s, image.im);
    }
    pthread_mutex_lock(&all->lock);
    for (int64_t j = 0; j < n; j++) {
        all->skews[j] = fmax(all->skews[j], skews[j]);
        all->residuals[j] = fmax(all->residuals[j], residuals[j]);
    }
    pthread_mutex_unlock(&all->lock);
}

ks_status ks_check_eigh(ks_check *check)
{
    int64_t n = ks_solver_shape_of(check->problem).n, probes = check->exact ? n : KS_EIGH_PROBES;
    double *w = calloc(3 * n, sizeof *w);
    if (!w)
        return ks_fail(&check->why, KS_OOM, "no memory for the check");
    ks_read_run(check, KS_EIGH_W, 0, 1, n, w);
    eigen_errors all = {n, w, w + n, w + 2 * n, PTHREAD_MUTEX_INITIALIZER};
    ks_status status =
        ks_check_pieces(check, (ks_pieces){probes, 3.0 * probes * n * n,
                                           4 * n * (int64_t)sizeof(number), &all, try_probe});
    if (status == KS_OK)
        status = ks_eigh_judge(check, w, all.skews, all.residuals);
    free(w);
    return status;
}
