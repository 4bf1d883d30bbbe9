/* attention: O = softmax(S) V with S = Q K' / sqrt(head_dim), for each head of each sequence.
 * Query head h uses key and value head h / (heads / kv_heads). A causal mask is aligned to the last
 * key. The axes are batch, head, position and head_dim; in memory, position comes before head.
 *
 * attention_backward takes O and LSE, the logarithm of each row's softmax denominator, as training
 * saves them. It must use them as given, as libraries do: they are random, and not the true ones.
 *
 *   P = exp(S - LSE)    dS = P * (dO V' - rowsum(dO * O)) / sqrt(head_dim)
 *   dQ = dS K           dK = dS' Q          dV = P' dO
 *
 * LSE is batch x heads x seq_q, row-major, and f32 where the problem's type is narrower. */
#pragma once

#include <ksweep/plugin.h>

/* O is the output of one op, and an input of the other. */
enum {
    KS_ATTENTION_Q,
    KS_ATTENTION_K,
    KS_ATTENTION_V,
    KS_ATTENTION_O,
    KS_ATTENTION_LSE,
    KS_ATTENTION_DO,
    KS_ATTENTION_DQ,
    KS_ATTENTION_DK,
    KS_ATTENTION_DV
};

typedef struct ks_attention_shape {
    int64_t batch, heads, kv_heads, seq_q, seq_kv, head_dim;
    bool causal;
} ks_attention_shape;

static inline ks_attention_shape ks_attention_shape_of(const ks_problem *problem)
{
    const ks_values *params = &problem->params;
    ks_attention_shape s;
    s.batch = ks_int(params, "batch");
    s.heads = ks_int(params, "heads");
    s.kv_heads = ks_int(params, "kv_heads");
    s.seq_q = ks_int(params, "seq_q");
    s.seq_kv = ks_int(params, "seq_kv");
    s.head_dim = ks_int(params, "head_dim");
    s.causal = ks_int(params, "causal");
    return s;
}

/* A query sees the first so many keys. */
KS_INLINE int64_t ks_keys_seen(const ks_attention_shape *s, int64_t query)
{
    return s->causal ? s->seq_kv - s->seq_q + query + 1 : s->seq_kv;
}
