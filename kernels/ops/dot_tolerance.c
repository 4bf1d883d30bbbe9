/* The tolerance of every op whose outputs are dot products of two inputs. */
#include "ops/ops.h"

/* The largest of a billion outputs is under 7 times their RMS. */
#define PEAK_OVER_RMS 10.0

/* Rounding the inputs to TF32 costs a dot product 2.6e-4 of its RMS, whatever its length. */
#define BELOW_TF32_ERROR 2e-4

/* Rounding errors add like a random walk. Added one by one, the worst case, the largest error of
 * many sums is about 3 sqrt(length) roundoffs. */
static double summation_tolerance(ks_dtype dtype, double length, int roundings)
{
    double walk = sqrt(length) * ks_roundoff(dtype);
    double generous = 8 * walk + roundings * PEAK_OVER_RMS * ks_roundoff(dtype);
    return fmin(generous, fmax(BELOW_TF32_ERROR, 4 * walk));
}

/* Tensor cores truncate as they accumulate, so their error grows with the length itself. For fp8
 * they keep about 14 bits. */
static double truncation_tolerance(ks_dtype dtype, double length)
{
    return length * 0x1p-25 + (dtype == KS_FP8 ? fmin(length * 0x1p-18, 0x1p-4) : 0);
}

double ks_dot_tolerance(ks_dtype dtype, double length, int roundings)
{
    if (dtype == KS_INT8)
        return 0;
    if (dtype == KS_F64 || dtype == KS_F32)
        return summation_tolerance(dtype, length, roundings);
    if (dtype == KS_TF32) /* it rounds the two inputs instead of the output */
        roundings = 2;
    double rounding = roundings * PEAK_OVER_RMS * ks_roundoff(ks_product_dtype(dtype));
    return fmin(KS_MAX_TOLERANCE, rounding + summation_tolerance(KS_F32, length, 0) +
                                      truncation_tolerance(dtype, length));
}
