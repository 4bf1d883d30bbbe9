/* attention and attention_backward. */
#include "ops/attention.h"

#include "ops/ops.h"

/* Of the forward op's Q. A softmax of smaller scores is flat: its late causal rows are then no
 * larger than the rounding of its early ones, and no one tolerance can check both. */
#define Q_SPREAD 8.0

/* Of the backward op's O and LSE, which would otherwise make some rows dwarf the rest. */
#define SAVED_SPREAD 0.5

static const ks_param params[] = {
    {"batch", "sequences in a call", KS_INT, .fallback = {1}, .min = 1},
    {"heads", "heads of the queries", KS_INT, .required = true, .min = 1},
    {"kv_heads", "heads of the keys and values; 0 for as many", KS_INT},
    {"seq_q", "queries of a sequence; 1 to decode", KS_INT, .required = true, .min = 1},
    {"seq_kv", "keys and values of a sequence", KS_INT, .required = true, .min = 1},
    {"head_dim", "length of each vector", KS_INT, .required = true, .min = 1,
     .max = KS_MAX_HEAD_DIM},
    {"causal", "the last query sees all keys, and each before it one fewer", KS_BOOL},
    {0},
};

static const ks_shorthand shorthands[] = {
    {"seq", "sets seq_q and seq_kv", KS_NAMES("seq_q", "seq_kv")},
    {0},
};

static void normalise(const ks_values *given, ks_value *values)
{
    if (ks_int(given, "kv_heads") == 0)
        values[ks_index(given, "kv_heads")].integer = ks_int(given, "heads");
    if (ks_int(given, "seq_q") == 1)
        values[ks_index(given, "causal")].integer = false;
}

static const char *const axis_names[] = {"sequence", "head", "position", "feature"};

static ks_operand *add_queries(ks_work *work, ks_role role, ks_dtype dtype,
                               const ks_attention_shape *s)
{
    return ks_name_axes(ks_add_tensor(work, role, dtype,
                                      KS_DIMS(s->batch, s->heads, s->seq_q, s->head_dim),
                                      (int[]){0, 2, 1, 3}),
                        axis_names);
}

static ks_operand *add_keys(ks_work *work, ks_role role, ks_dtype dtype,
                            const ks_attention_shape *s)
{
    return ks_name_axes(ks_add_tensor(work, role, dtype,
                                      KS_DIMS(s->batch, s->kv_heads, s->seq_kv, s->head_dim),
                                      (int[]){0, 2, 1, 3}),
                        axis_names);
}

static ks_status describe_inputs(const ks_problem *problem, const ks_attention_shape *s,
                                 ks_work *work, ks_message *why)
{
    if (s->heads % s->kv_heads)
        return ks_fail(why, KS_ERROR, "kv_heads=%lld must divide heads=%lld",
                       (long long)s->kv_heads, (long long)s->heads);
    KS_TRY(ks_require_dtype(problem, KS_FLOATS, why));
    if (s->causal && s->seq_q > s->seq_kv)
        return ks_fail(why, KS_UNSUPPORTED, "with causal, seq_q may not be above seq_kv");
    add_queries(work, KS_ACTIVATION, problem->dtype, s);
    add_keys(work, KS_ACTIVATION, problem->dtype, s);
    add_keys(work, KS_ACTIVATION, problem->dtype, s);
    return KS_OK;
}

/* Of one product, with the masked triangle counted as half a square, as FlashAttention does. */
static double product_flops(const ks_attention_shape *s)
{
    return 2.0 * s->batch * s->heads * s->seq_q * s->head_dim *
           (s->seq_kv - s->causal * s->seq_q / 2.0);
}

static double mean_keys_seen(const ks_attention_shape *s)
{
    return (ks_keys_seen(s, 0) + (double)s->seq_kv) / 2;
}

/* In roundoffs of the sums' type: of the sum of `length` terms, and of the scores that weigh them.
 */
static double summation_error(const ks_problem *problem, double length, double head_dim)
{
    return 16 * (sqrt(length) + sqrt(head_dim) + 4) * ks_roundoff(ks_sum_dtype(problem->dtype));
}

/* O is a weighted mean of values within 1, and errs by a few roundoffs of 1 however small it is. */
static ks_status describe_forward(const ks_problem *problem, ks_work *work, ks_message *why)
{
    ks_attention_shape s = ks_attention_shape_of(problem);
    KS_TRY(describe_inputs(problem, &s, work, why));
    work->operands[KS_ATTENTION_Q]->spread = Q_SPREAD;
    add_queries(work, KS_OUTPUT, problem->dtype, &s);
    work->flop_count = 2 * product_flops(&s);
    work->byte_count = ks_operands_bytes(work);
    double error =
        3 * ks_roundoff(problem->dtype) + summation_error(problem, s.seq_kv, s.head_dim) / 4;
    work->expected_rms = KS_INPUT_RMS * pow(mean_keys_seen(&s), -0.15); /* a fit */
    work->tolerance = fmin(KS_MAX_TOLERANCE, error / work->expected_rms);
    work->reference_cost = 2.0 * s.seq_kv * s.head_dim;
    return KS_OK;
}

/* A sum of up to `length` terms, of `mean_length` on average, each of RMS `term_rms`. */
static void describe_gradient(ks_operand *gradient, ks_reference own, const ks_problem *problem,
                              double length, double mean_length, double term_rms)
{
    double head_dim = gradient->dims[3], peak = 24 * (1 + 2 / sqrt(head_dim) + 1 / sqrt(length));
    gradient->reference = own;
    gradient->reference_cost = 3 * length * head_dim;
    gradient->expected_rms = sqrt(mean_length) * term_rms;
    gradient->tolerance =
        fmin(KS_MAX_TOLERANCE, peak * ks_roundoff(problem->dtype) +
                                   summation_error(problem, length, head_dim) +
                                   (ks_dtype_bytes(problem->dtype) == 2) * length * 0x1p-25);
}

/* LSE is such that the gradients are near 1, which keeps f16 clear of its subnormals. */
static ks_status describe_backward(const ks_problem *problem, ks_work *work, ks_message *why)
{
    ks_attention_shape s = ks_attention_shape_of(problem);
    KS_TRY(describe_inputs(problem, &s, work, why));
    ks_dtype dtype = problem->dtype;
    add_queries(work, KS_ACTIVATION, dtype, &s)->spread = SAVED_SPREAD;
    ks_operand *lse = ks_add_tensor(work, KS_ACTIVATION, ks_sum_dtype(dtype),
                                    KS_DIMS(s.batch, s.heads, s.seq_q), NULL);
    lse->spread = SAVED_SPREAD;
    lse->offset = round(log(s.seq_kv) / 2);
    add_queries(work, KS_ACTIVATION, dtype, &s);

    double p_rms = 1.21 * exp(-lse->offset); /* the spread of S and of LSE gives the factor */
    double ds_rms = p_rms * hypot(1, SAVED_SPREAD) / 3;
    double queries = (double)s.heads / s.kv_heads * s.seq_q;
    double mean_queries = queries * mean_keys_seen(&s) / s.seq_kv;
    describe_gradient(add_queries(work, KS_OUTPUT, dtype, &s), ks_attention_dq, problem, s.seq_kv,
                      mean_keys_seen(&s), ds_rms * KS_INPUT_RMS);
    describe_gradient(add_keys(work, KS_OUTPUT, dtype, &s), ks_attention_dk, problem, queries,
                      mean_queries, ds_rms * KS_INPUT_RMS);
    describe_gradient(add_keys(work, KS_OUTPUT, dtype, &s), ks_attention_dv, problem, queries,
                      mean_queries, p_rms * KS_INPUT_RMS);
    work->flop_count = 5 * product_flops(&s);
    work->byte_count = ks_operands_bytes(work);
    return KS_OK;
}

const ks_op ks_attention_op = {
    .name = "attention",
    .help = "scaled dot-product attention, with grouped heads",
    .tier = 2,
    .params = params,
    .shorthands = shorthands,
    .normalise = normalise,
    .describe = describe_forward,
    .reference = ks_attention_o,
    .check = ks_check_attention,
    .harden = ks_harden_attention,
};

const ks_op ks_attention_backward_op = {
    .name = "attention_backward",
    .help = "the gradients of attention's queries, keys and values",
    .tier = 2,
    .params = params,
    .shorthands = shorthands,
    .normalise = normalise,
    .describe = describe_backward,
    .reference = ks_attention_dq,
    .check = ks_check_attention,
    .harden = ks_harden_attention_backward,
};
