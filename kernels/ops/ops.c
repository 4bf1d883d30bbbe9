#include "ops/ops.h"

const char *const ks_image_axes[] = {"image", "channel", "row", "column"};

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

double ks_roundoff(ks_dtype dtype)
{
    static const double roundoffs[KS_INT32 + 1] = {
        [KS_F64] = 0x1p-53, [KS_F32] = 0x1p-24, [KS_TF32] = 0x1p-11,
        [KS_F16] = 0x1p-11, [KS_BF16] = 0x1p-8, [KS_FP8] = 0x1p-4};
    return roundoffs[dtype];
}
