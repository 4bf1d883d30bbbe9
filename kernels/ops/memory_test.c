#include "ops/memory_test.h"

#include "ops/ops.h"

#define USUAL_FRACTION 0.9

static const ks_param params[] = {
    {"fraction", "of the device's free memory; on a host, of the rank's share", KS_FRACTION,
     .fallback.real = USUAL_FRACTION, .max = 1},
    {"bytes", "a fixed size, which overrules fraction; 0 for none", KS_INT, .max = 0x1p60},
    {0},
};

static void normalise(const ks_values *given, ks_value *values)
{
    if (ks_int(given, "bytes") > 0)
        values[ks_index(given, "fraction")].real = USUAL_FRACTION;
}

static ks_status describe(const ks_problem *problem, ks_work *work, ks_message *why)
{
    work->byte_count = 2.0 * ks_tested_bytes(problem);
    return KS_OK;
}

const ks_op ks_memory_test_op = {
    .name = "memory_test",
    .help = "reads back and rewrites changing patterns, to find bad memory",
    .tier = 0,
    .params = params,
    .normalise = normalise,
    .describe = describe,
};
