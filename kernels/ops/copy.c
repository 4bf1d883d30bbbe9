#include "ops/copy.h"

#include "ops/ops.h"

static const ks_param params[] = {
    {"bytes", "size of the source", KS_INT, .required = true, .min = 1},
    {"direction", "within the device, host to device, or device to host", KS_CHOICE,
     .choices = KS_NAMES("d2d", "h2d", "d2h")},
    {0},
};

static ks_status describe(const ks_problem *problem, ks_work *work, ks_message *why)
{
    KS_TRY(ks_require_dtype(problem, KS_STORED_TYPES, why));
    ks_copy_shape s = ks_copy_shape_of(problem);
    ks_dtype dtype = problem->dtype;
    if (s.bytes % ks_dtype_bytes(dtype))
        return ks_fail(why, KS_UNSUPPORTED,
                       "bytes is no whole number of %s elements; dtype=int8 copies any size",
                       ks_dtype_name(dtype));
    int64_t count = s.bytes / ks_dtype_bytes(dtype);
    ks_add_tensor(work, KS_ACTIVATION, dtype, KS_DIMS(count), NULL)->on_host =
        s.direction == KS_H2D;
    ks_add_tensor(work, KS_OUTPUT, dtype, KS_DIMS(count), NULL)->on_host = s.direction == KS_D2H;
    work->byte_count = (s.direction == KS_D2D ? 2.0 : 1.0) * s.bytes;
    work->expected_rms = KS_INPUT_RMS;
    work->reference_cost = 1;
    return KS_OK;
}

static ks_status reference(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                           int64_t count, double *expected, ks_message *why)
{
    for (int64_t i = 0; i < count; i++)
        expected[i] = ks_input(work->operands[KS_COPY_SOURCE], indices[i]);
    return KS_OK;
}

const ks_op ks_copy_op = {
    .name = "copy",
    .help = "copies a buffer, for the bandwidth of memory or of the bus",
    .tier = 0,
    .params = params,
    .describe = describe,
    .reference = reference,
    .check = ks_check_copy,
};
