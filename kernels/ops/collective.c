#include "ops/collective.h"

#include "ops/ops.h"
#include "ops/sources.h"

static const char *const groups[] = {"world", "node", "pairs", "all_pairs", NULL};
#define ALL_PAIRS 3
#define GROUP_HELP "all ranks, each node's, pairs across nodes, or every two"

static const ks_param params[] = {
    {"bytes", "size of a rank's larger buffer", KS_INT, .required = true, .min = 1},
    {"group", GROUP_HELP, KS_CHOICE, .choices = groups},
    {0},
};

static const ks_param link_params[] = {
    {"bytes", "size of each of the two messages", KS_INT, .required = true, .min = 1},
    {"group", GROUP_HELP, KS_CHOICE, .fallback = {ALL_PAIRS}, .choices = groups},
    {"both_ways", "the messages cross, instead of making a round trip", KS_BOOL},
    {0},
};

static ks_status describe_move(const ks_problem *problem, int64_t sent, int64_t received,
                               double bus_factor, ks_work *work, ks_message *why)
{
    KS_TRY(ks_require_dtype(problem, KS_STORED_TYPES, why));
    if (sent == 0)
        return ks_fail(why, KS_UNSUPPORTED, "bytes is too small to give each rank one %s element",
                       ks_dtype_name(problem->dtype));
    ks_add_tensor(work, KS_ACTIVATION, problem->dtype, KS_DIMS(sent), NULL)->seed += problem->rank;
    ks_add_tensor(work, KS_OUTPUT, problem->dtype, KS_DIMS(received), NULL);
    work->byte_count = fmax(sent, received) * ks_dtype_bytes(problem->dtype);
    work->bus_factor = bus_factor;
    work->expected_rms = KS_INPUT_RMS;
    work->reference_cost = 1;
    return KS_OK;
}

/* Partial sums travel in the problem's type, and so are rounded at each rank. */
static ks_status describe_sum(const ks_problem *problem, int64_t sent, int64_t received,
                              double bus_factor, ks_work *work, ks_message *why)
{
    KS_TRY(ks_require_dtype(problem, KS_FLOATS, why));
    KS_TRY(describe_move(problem, sent, received, bus_factor, work, why));
    double walk = sqrt(problem->ranks);
    work->expected_rms *= walk;
    work->tolerance = fmin(KS_MAX_TOLERANCE, 6 * walk * ks_roundoff(problem->dtype));
    work->reference_cost = problem->ranks;
    return KS_OK;
}

static double remote_fraction(const ks_problem *problem)
{
    return (problem->ranks - 1.0) / problem->ranks;
}

static ks_status describe_all_reduce(const ks_problem *problem, ks_work *work, ks_message *why)
{
    int64_t count = ks_collective_shape_of(problem).count;
    return describe_sum(problem, count, count, 2 * remote_fraction(problem), work, why);
}

static ks_status describe_all_gather(const ks_problem *problem, ks_work *work, ks_message *why)
{
    int64_t share = ks_collective_shape_of(problem).share, all = share * problem->ranks;
    return describe_move(problem, share, all, remote_fraction(problem), work, why);
}

static ks_status describe_reduce_scatter(const ks_problem *problem, ks_work *work, ks_message *why)
{
    int64_t share = ks_collective_shape_of(problem).share, all = share * problem->ranks;
    return describe_sum(problem, all, share, remote_fraction(problem), work, why);
}

static ks_status describe_broadcast(const ks_problem *problem, ks_work *work, ks_message *why)
{
    int64_t count = ks_collective_shape_of(problem).count;
    return describe_move(problem, count, count, 1, work, why);
}

static ks_status describe_all_to_all(const ks_problem *problem, ks_work *work, ks_message *why)
{
    int64_t all = ks_collective_shape_of(problem).share * problem->ranks;
    return describe_move(problem, all, all, remote_fraction(problem), work, why);
}

/* Both messages count. The bus bandwidth is that of one direction. */
static ks_status describe_send_recv(const ks_problem *problem, ks_work *work, ks_message *why)
{
    int64_t count = ks_collective_shape_of(problem).count;
    KS_TRY(describe_move(problem, count, count, ks_both_ways(problem) ? 0.5 : 1, work, why));
    work->byte_count *= 2;
    return KS_OK;
}

static ks_status reference(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                           int64_t count, double *expected, ks_message *why)
{
    ks_sources sources = ks_sources_of(problem->data, problem, work);
    for (int64_t i = 0; i < count; i++)
        expected[i] = ks_delivered(&sources, indices[i]);
    return KS_OK;
}

/* The members that all of them share. */
#define COLLECTIVE(op_name)                                                                        \
    .name = (op_name), .data = (op_name), .tier = 1, .collective = true, .reference = reference,   \
    .check = ks_check_collective

const ks_op ks_all_reduce_op = {
    COLLECTIVE("all_reduce"),
    .help = "every rank gets the sum of all ranks' buffers",
    .params = params,
    .describe = describe_all_reduce,
};

const ks_op ks_all_gather_op = {
    COLLECTIVE("all_gather"),
    .help = "every rank gets all ranks' buffers, end to end",
    .params = params,
    .describe = describe_all_gather,
};

const ks_op ks_reduce_scatter_op = {
    COLLECTIVE("reduce_scatter"),
    .help = "each rank gets its share of the sum of all ranks' buffers",
    .params = params,
    .describe = describe_reduce_scatter,
};

const ks_op ks_broadcast_op = {
    COLLECTIVE("broadcast"),
    .help = "every rank gets the first rank's buffer",
    .params = params,
    .describe = describe_broadcast,
};

const ks_op ks_all_to_all_op = {
    COLLECTIVE("all_to_all"),
    .help = "each rank gets its share of every rank's buffer",
    .params = params,
    .describe = describe_all_to_all,
};

const ks_op ks_send_recv_op = {
    COLLECTIVE("send_recv"),
    .help = "two ranks send each other a buffer; one way at a time, a call is a round trip",
    .params = link_params,
    .describe = describe_send_recv,
};
