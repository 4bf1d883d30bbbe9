#include "ops/triad.h"

#include "ops/ops.h"

static const ks_param params[] = {
    {"length", "elements of each of the three vectors", KS_INT, .required = true, .min = 1},
    {0},
};

static ks_status describe(const ks_problem *problem, ks_work *work, ks_message *why)
{
    KS_TRY(ks_require_dtype(problem, KS_WIDE_FLOATS, why));
    int64_t length = ks_int(&problem->params, "length");
    ks_add_tensor(work, KS_ACTIVATION, problem->dtype, KS_DIMS(length), NULL);
    ks_add_tensor(work, KS_ACTIVATION, problem->dtype, KS_DIMS(length), NULL);
    ks_add_tensor(work, KS_OUTPUT, problem->dtype, KS_DIMS(length), NULL);
    work->flop_count = 2.0 * length;
    work->byte_count = ks_operands_bytes(work);
    work->expected_rms = hypot(1, KS_TRIAD_SCALE) * KS_INPUT_RMS;
    work->tolerance = 8 * ks_roundoff(problem->dtype);
    work->reference_cost = 2;
    return KS_OK;
}

static ks_status reference(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                           int64_t count, double *expected, ks_message *why)
{
    for (int64_t i = 0; i < count; i++)
        expected[i] = ks_input(work->operands[KS_TRIAD_B], indices[i]) +
                      KS_TRIAD_SCALE * ks_input(work->operands[KS_TRIAD_C], indices[i]);
    return KS_OK;
}

const ks_op ks_triad_op = {
    .name = "triad",
    .help = "a = b + 3 c, with its bytes counted as STREAM does",
    .tier = 1,
    .params = params,
    .describe = describe,
    .reference = reference,
    .check = ks_check_triad,
};
