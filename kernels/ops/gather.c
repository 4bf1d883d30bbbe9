#include "ops/gather.h"

#include "ops/ops.h"

#define LINE_PLACES 16

static const ks_param params[] = {
    {"bytes", "size of the table", KS_INT, .required = true, .min = KS_GATHER_LINE_BYTES},
    {"dependent", "each read gives the next place, and times are those of one read", KS_BOOL},
    {"reads", "in a call; 0 for as many as reach the whole table", KS_INT},
    {0},
};

/* A linear congruence of full period over the next power of two, passing over what lies outside. */
static int64_t next_line(int64_t line, int64_t lines)
{
    uint64_t mask = ~0ULL >> __builtin_clzll((uint64_t)(lines - 1) | 1), next = (uint64_t)line;
    do
        next = (next * 0x9e3779b5 + 0x3c6ef35f) & mask;
    while (next >= (uint64_t)lines);
    return (int64_t)next;
}

static int64_t lines_of(const ks_problem *problem)
{
    return ks_gather_shape_of(problem).bytes / KS_GATHER_LINE_BYTES;
}

static void generate_chain(const ks_problem *problem, const ks_operand *operand, int64_t first,
                           int64_t count, double *values)
{
    int64_t lines = lines_of(problem);
    memset(values, 0, count * sizeof *values);
    for (int64_t line = ks_divide_up(first, LINE_PLACES); line * LINE_PLACES < first + count;
         line++)
        values[line * LINE_PLACES - first] = (double)(next_line(line, lines) * LINE_PLACES);
}

static void generate_places(const ks_problem *problem, const ks_operand *operand, int64_t first,
                            int64_t count, double *values)
{
    ks_gather_shape s = ks_gather_shape_of(problem);
    int64_t choices =
        s.bytes / (s.dependent ? KS_GATHER_LINE_BYTES : ks_dtype_bytes(problem->dtype));
    int64_t step = s.dependent ? LINE_PLACES : 1;
    for (int64_t i = 0; i < count; i++)
        values[i] = (double)(ks_draw_below(operand->seed, first + i, choices) * step);
}

static ks_status chain_reference(const ks_problem *problem, const ks_work *work,
                                 const int64_t *indices, int64_t count, double *expected,
                                 ks_message *why)
{
    double start = 0;
    generate_places(problem, work->operands[KS_GATHER_PLACES], 0, 1, &start);
    int64_t lines = lines_of(problem), line = (int64_t)start / LINE_PLACES, sum = 0;
    for (int64_t left = ks_gather_shape_of(problem).reads; left > 0; left--) {
        line = next_line(line, lines);
        sum = (sum + line * LINE_PLACES) & INT32_MAX;
    }
    for (int64_t i = 0; i < count; i++)
        expected[i] = (double)(indices[i] ? sum : line * LINE_PLACES);
    return KS_OK;
}

static ks_status reference(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                           int64_t count, double *expected, ks_message *why)
{
    for (int64_t i = 0; i < count; i++) {
        generate_places(problem, work->operands[KS_GATHER_PLACES], indices[i], 1, &expected[i]);
        expected[i] = ks_input(work->operands[KS_GATHER_TABLE], (int64_t)expected[i]);
    }
    return KS_OK;
}

static ks_status describe_chain(const ks_gather_shape *s, ks_work *work, ks_message *why)
{
    int64_t fewest = ks_min(s->bytes / KS_GATHER_LINE_BYTES, KS_LONGEST_CHAIN);
    if (s->reads < fewest)
        return ks_fail(why, KS_UNSUPPORTED,
                       "a chain of fewer than %lld reads would stay in a cache that the table does "
                       "not fit; leave reads out",
                       (long long)fewest);
    ks_add_operand(work, KS_WEIGHT, KS_INT32, s->bytes / KS_GATHER_LINE_BYTES * LINE_PLACES)
        ->generate = generate_chain;
    ks_add_operand(work, KS_ACTIVATION, KS_INT32, 1)->generate = generate_places;
    ks_add_operand(work, KS_OUTPUT, KS_INT32, 2)->reference = chain_reference;
    work->steps = s->reads;
    work->duration_s = s->reads * 1e-7;
    return KS_OK;
}

static ks_status describe(const ks_problem *problem, ks_work *work, ks_message *why)
{
    KS_TRY(ks_require_dtype(problem, KS_WIDE_FLOATS, why));
    ks_gather_shape s = ks_gather_shape_of(problem);
    int64_t scalar_bytes = ks_dtype_bytes(s.dependent ? KS_INT32 : problem->dtype);
    if (s.bytes / scalar_bytes > 1LL << 31)
        return ks_fail(why, KS_UNSUPPORTED, "places of 32 bits reach only %d GiB of this table",
                       2 * (int)scalar_bytes);
    work->expected_rms = KS_INPUT_RMS;
    work->reference_cost = 20;
    if (s.dependent)
        return describe_chain(&s, work, why);
    ks_add_operand(work, KS_ACTIVATION, problem->dtype, s.bytes / scalar_bytes);
    ks_add_operand(work, KS_WEIGHT, KS_INT32, s.reads)->generate = generate_places;
    ks_add_operand(work, KS_OUTPUT, problem->dtype, s.reads);
    work->byte_count = (double)s.reads * scalar_bytes;
    return KS_OK;
}

const ks_op ks_gather_op = {
    .name = "gather",
    .help = "reads a table at random places, for the rate or the latency of such reads",
    .tier = 1,
    .params = params,
    .describe = describe,
    .reference = reference,
    .check = ks_check_gather,
};
