/* solve and eigh. The device makes the products, and the ops' own headers judge them. */
#include <cuComplex.h>
#include <vector>

#include "cuda/check/checker.cuh"
#include "ops/eigh.h"

using Complex = cuDoubleComplex;

/* A column-major operand, real or not. */
struct Numbers {
    Scalars scalars;
    ks_solver_shape shape;

    __device__ Complex operator()(int64_t row, int64_t column) const
    {
        int64_t i = column * shape.n + row;
        return shape.is_complex ? Complex{scalars[2 * i], scalars[2 * i + 1]}
                                : Complex{scalars[i], 0};
    }

    __device__ Complex by_lower_triangle(int64_t row, int64_t column) const
    {
        Complex lower = (*this)(max(row, column), min(row, column));
        return {lower.x, row > column ? lower.y : row < column ? -lower.y : 0};
    }
};

/* Not below zero, doubles sort as their bits do, with NaN last. */
static __device__ void raise_to(double *most, double size)
{
    Comparer::raise((unsigned long long *)most, __double_as_longlong(fabs(size)));
}

ks_status check_solve(Checker &checker)
{
    ks_solver_shape s = ks_solver_shape_of(checker.check->problem);
    Numbers a = {checker.scalars(KS_SOLVE_A), s}, b = {checker.scalars(KS_SOLVE_B), s};
    Numbers x = {checker.scalars(KS_SOLVE_X), s};
    ks_solve_norms *norms = checker.take<ks_solve_norms>(1), found;
    checker.clear(norms, 1);
    checker.for_each(s.n, [=] __device__(int64_t row) {
        Complex sum = {};
        double size = 0;
        for (int64_t column = 0; column < s.n; column++) {
            sum = cuCfma(a(row, column), x(column, 0), sum);
            size += cuCabs(a(row, column));
        }
        raise_to(&norms->residual, cuCabs(cuCsub(sum, b(row, 0))));
        raise_to(&norms->a, size);
        raise_to(&norms->x, cuCabs(x(row, 0)));
        raise_to(&norms->b, cuCabs(b(row, 0)));
    });
    KS_TRY(checker.fetch(&found, norms, 1));
    return ks_solve_verdict(checker.check, found);
}

/* Probes that go through the products together. Their vectors are interleaved. */
struct Probes {
    int64_t first, count;
    bool exact;
    Complex *y, *z; /* V s, and A V s */

    __device__ double at(int64_t i) const
    {
        int64_t probe = first + i % count, index = i / count;
        return exact ? probe == index : ks_eigh_probe((int)probe, index);
    }
};

/* Raises the figures of ks_eigh_judge(), which lie one after another, to those of some probes. */
static void probe(const Checker &checker, Probes p, double *figures)
{
    ks_solver_shape s = ks_solver_shape_of(checker.check->problem);
    Numbers a = {checker.scalars(KS_EIGH_A), s}, v = {checker.scalars(KS_EIGH_V), s};
    Scalars w = checker.scalars(KS_EIGH_W);
    checker.for_each(s.n * p.count, [=] __device__(int64_t i) {
        Complex sum = {};
        for (int64_t j = 0; j < s.n; j++)
            sum = cuCfma(v(i / p.count, j), {p.at(j * p.count + i % p.count), 0}, sum);
        p.y[i] = sum;
    });
    checker.for_each(s.n * p.count, [=] __device__(int64_t i) {
        Complex sum = {};
        for (int64_t row = i / p.count, j = 0; j < s.n; j++)
            sum = cuCfma(a.by_lower_triangle(row, j), p.y[j * p.count + i % p.count], sum);
        p.z[i] = sum;
    });
    checker.for_each(s.n * p.count, [=] __device__(int64_t i) {
        int64_t column = i / p.count;
        Complex skew = {-p.at(i), 0}, residual = {-w[column] * p.at(i), 0};
        for (int64_t j = 0; j < s.n; j++) {
            skew = cuCfma(cuConj(v(j, column)), p.y[j * p.count + i % p.count], skew);
            residual = cuCfma(cuConj(v(j, column)), p.z[j * p.count + i % p.count], residual);
        }
        figures[column] = w[column];
        raise_to(figures + s.n + column, cuCabs(skew));
        raise_to(figures + 2 * s.n + column, cuCabs(residual));
    });
}

ks_status check_eigh(Checker &checker)
{
    bool exact = checker.check->exact;
    int64_t n = checker.operand(KS_EIGH_W).count, probes = exact ? n : KS_EIGH_PROBES;
    double *figures = checker.take<double>(3 * n);
    checker.clear(figures, 3 * n);
    int64_t most = checker.room<Complex>(2) / n;
    Complex *y = checker.take<Complex>(most * n), *z = checker.take<Complex>(most * n);
    for (int64_t first = 0; first < probes; first += most)
        probe(checker, {first, ks_min(most, probes - first), exact, y, z}, figures);
    std::vector<double> found(3 * n);
    KS_TRY(checker.fetch(found.data(), figures, 3 * n));
    return ks_eigh_judge(checker.check, &found[0], &found[n], &found[2 * n]);
}
