/* Attention. One key among thousands hardly moves the output, and no ordinary score is large. */
#include "ops/attention.h"
#include "ops/hard/peaks.h"

#define KEY_SPREAD 0.25 /* the softmax is then nearly flat */
#define VALUE_PEAK 16   /* keeps f16 clear of its subnormals */
#define MARGIN 2.5      /* of a lost key's share over the allowed error */

/* exp() overflows at 89, and in f64 at 710. */
static double large_score(ks_dtype dtype)
{
    return dtype == KS_F64 ? 1024 : 128;
}

/* Offsets put every score past the range of exp(), but leave the weights much alike. V is sparse
 * and positive, so each element of O is the weight of a few keys, and errs by a share of itself.
 * The last call spreads the scores past that range too, where rounding them decides the output. */
bool ks_harden_attention(const ks_problem *problem, ks_work *work, int call)
{
    ks_attention_shape s = ks_attention_shape_of(problem);
    ks_operand *q = work->operands[KS_ATTENTION_Q], *k = work->operands[KS_ATTENTION_K];
    ks_operand *v = work->operands[KS_ATTENTION_V], *o = work->operands[KS_ATTENTION_O];
    double root = sqrt(s.head_dim);
    q->offset = q->spread = v->offset = 1;
    k->offset = exp2(ceil(log2(large_score(problem->dtype) / root)));
    k->spread = KEY_SPREAD;

    double of_sums = 2 * k->offset * root * (root + 8) + 8 * sqrt(s.seq_kv);
    double ratio =
        3 * ks_roundoff(problem->dtype) + of_sums * ks_roundoff(ks_sum_dtype(problem->dtype));
    double least = fmax(MARGIN * ratio * s.seq_kv, fmax(s.head_dim / KS_PEAKS_IN_LINE, 2));
    int64_t period = ks_coprime(least, 1, v->count), rows = s.kv_heads * s.head_dim;
    int calls = ks_calls_to_cover(work, period, rows);
    ks_add_peaks(v, period, VALUE_PEAK, true);
    ks_move_peaks(v, rows, 1, (int)ks_min(call, calls - 1));
    o->expected_rms = (double)VALUE_PEAK / period;
    o->tolerance = ratio / 4;
    o->tolerance_ratio = ratio;
    if (call == calls) {
        q->spread = 16 * large_score(problem->dtype);
        o->tolerance = INFINITY;
    }
    return call <= calls;
}

/* dQ sums over the keys, and dK and dV over the queries. */
bool ks_harden_attention_backward(const ks_problem *problem, ks_work *work, int call)
{
    ks_attention_shape s = ks_attention_shape_of(problem);
    ks_operand *const *operands = work->operands;
    ks_operand *q = operands[KS_ATTENTION_Q], *k = operands[KS_ATTENTION_K];
    ks_operand *dq = operands[KS_ATTENTION_DQ], *dk = operands[KS_ATTENTION_DK];
    double queries = (double)s.heads / s.kv_heads * s.seq_q;
    int64_t q_period = ks_coprime(queries * pow(2 * dk->tolerance, 2), 1, q->count);
    int64_t k_period = ks_coprime(s.seq_kv * pow(2 * dq->tolerance, 2), 1, k->count);
    if (call > 0 || q_period * k_period == 1)
        return false;
    ks_add_peaks(q, q_period, KS_SPARSE_PEAK, true);
    ks_add_peaks(operands[KS_ATTENTION_DO], q_period, KS_SPARSE_PEAK, true);
    ks_add_peaks(k, k_period, KS_SPARSE_PEAK, true);
    double of_ds = ks_sparse_rms_factor(s.head_dim, q_period);
    dq->expected_rms *= of_ds * ks_sparse_rms_factor(s.seq_kv, k_period);
    dk->expected_rms *= of_ds * ks_sparse_rms_factor(queries, q_period);
    operands[KS_ATTENTION_DV]->expected_rms *= ks_sparse_rms_factor(queries, q_period);
    return true;
}
