/* wait: lets `us` microseconds pass. It has no operands. */
#include "ops/ops.h"

static const ks_param params[] = {
    {"us", "microseconds; 0 is an empty launch", KS_INT, .max = 1e12},
    {0},
};

static ks_status describe(const ks_problem *problem, ks_work *work, ks_message *why)
{
    work->duration_s = ks_int(&problem->params, "us") * 1e-6;
    return KS_OK;
}

const ks_op ks_wait_op = {
    .name = "wait",
    .help = "lets a known time pass, to calibrate timers and scheduling",
    .tier = 0,
    .params = params,
    .describe = describe,
};
