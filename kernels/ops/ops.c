#include "ops/ops.h"

#include "ops/matmul.h"

/* The largest of a billion outputs is under 7 times their RMS. */
#define PEAK_OVER_RMS 10.0

/* Rounding the inputs to TF32 costs a dot product 2.6e-4 of its RMS, whatever its length. */
#define BELOW_TF32_ERROR 2e-4

ks_status ks_require_dtype(const ks_problem *problem, int types, ks_message *why)
{
    if (types & 1 << problem->dtype)
        return KS_OK;
    char names[64] = "";
    for (int dtype = 0, used = 0; dtype <= KS_INT32; dtype++)
        if (types & 1 << dtype)
            used += snprintf(names + used, sizeof names - used, " %s", ks_dtype_name(dtype));
    return ks_fail(why, KS_UNSUPPORTED, "this op has no %s; its types are%s",
                   ks_dtype_name(problem->dtype), names);
}

double ks_operands_bytes(const ks_work *work)
{
    double bytes = 0;
    for (int i = 0; i < work->operand_count; i++)
        bytes += (double)work->operands[i]->count * ks_dtype_bytes(work->operands[i]->dtype);
    return bytes;
}

double ks_roundoff(ks_dtype dtype)
{
    static const double roundoffs[KS_INT32 + 1] = {
        [KS_F64] = 0x1p-53, [KS_F32] = 0x1p-24, [KS_TF32] = 0x1p-11,
        [KS_F16] = 0x1p-11, [KS_BF16] = 0x1p-8, [KS_FP8] = 0x1p-4};
    return roundoffs[dtype];
}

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
    double rounding = roundings * PEAK_OVER_RMS * ks_roundoff(ks_matmul_output_dtype(dtype));
    return fmin(KS_MAX_TOLERANCE, rounding + summation_tolerance(KS_F32, length, 0) +
                                      truncation_tolerance(dtype, length));
}
