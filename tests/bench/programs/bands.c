/* A step of a block eigensolver, as electronic-structure codes have: transforms of each vector,
 * Cholesky orthonormalization, and a rotation in the subspace. It prints its seconds.
 * mkl_range.py links it with OpenBLAS and FFTW, and with MKL. */
#include <complex.h>
#include <fftw3.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { SIDE = 40, POINTS = SIDE * SIDE * SIDE, WORK = 1 << 18, STEPS = 3 };

void zgemm_(), zherk_(), zpotrf_(), ztrsm_(), zheevd_(), zaxpy_();

static double complex *filled(size_t count)
{
    double complex *values = fftw_malloc(count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = drand48() - 0.5 + (drand48() - 0.5) * I;
    return values;
}

static double now_s(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(void)
{
    int rows = 4000, bands = 256, all = rows * bands, unit = 1, room = WORK, info = 0;
    double complex one = 1, zero = 0, *x = filled(all), *y = filled(all), *z = filled(all);
    double complex *small = filled((size_t)bands * bands), *values = filled(bands);
    double complex *work = filled(WORK), *real_work = filled(WORK), *whole_work = filled(WORK);
    double complex *waves = filled(POINTS), *grid = filled(POINTS);
    fftw_plan there = fftw_plan_dft_3d(SIDE, SIDE, SIDE, waves, grid, FFTW_BACKWARD, FFTW_MEASURE);
    double start_s = now_s();
    for (int step = 0; step < STEPS; step++) {
        for (int band = 0; band < bands / 2; band++)
            fftw_execute(there);
        zaxpy_(&all, &one, y, &unit, x, &unit);
        zherk_("L", "C", &bands, &rows, &one, x, &rows, &zero, small, &bands);
        zpotrf_("L", &bands, small, &bands, &info);
        ztrsm_("R", "L", "C", "N", &rows, &bands, &one, small, &bands, x, &rows);
        zgemm_("C", "N", &bands, &bands, &rows, &one, x, &rows, y, &rows, &zero, small, &bands);
        zheevd_("V", "L", &bands, small, &bands, values, work, &room, real_work, &room, whole_work,
                &room, &info);
        zgemm_("N", "N", &rows, &bands, &bands, &one, x, &rows, small, &bands, &zero, z, &rows);
    }
    printf("%.4f s\n", now_s() - start_s);
    return info != 0;
}
