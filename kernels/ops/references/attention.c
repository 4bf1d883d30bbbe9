/* Each reference makes one vector of head_dim outputs at a time. */
#include "ops/attention.h"

#include "ops/ops.h"

typedef struct vector_index {
    int64_t sequence, head, position;
} vector_index;

typedef struct attention {
    ks_attention_shape shape;
    ks_operand *const *operands;
    int64_t group; /* query heads for each key head */
    double scale;
} attention;

typedef double vector[KS_MAX_HEAD_DIM];

static void read_vector(const attention *a, int operand, vector_index at, vector values)
{
    const ks_operand *tensor = a->operands[operand];
    const int64_t *strides = tensor->strides;
    ks_inputs(tensor, at.sequence * strides[0] + at.head * strides[1] + at.position * strides[2],
              a->shape.head_dim, values);
}

KS_VECTORISED static double dot(const attention *a, const vector x, const vector y)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < a->shape.head_dim; i++)
        sum += x[i] * y[i];
    return sum;
}

KS_VECTORISED static void add(const attention *a, double weight, const vector x, vector sums)
{
#pragma omp simd
    for (int64_t i = 0; i < a->shape.head_dim; i++)
        sums[i] += weight * x[i];
}

typedef struct key {
    vector k, v;
} key;

static void read_key(const attention *a, vector_index at, key *read)
{
    read_vector(a, KS_ATTENTION_K, at, read->k);
    read_vector(a, KS_ATTENTION_V, at, read->v);
}

/* The weights are relative to the largest score so far. */
static void make_o(const attention *a, vector_index at, vector sums)
{
    vector q;
    key y;
    double total = 0, top = -INFINITY;
    read_vector(a, KS_ATTENTION_Q, at, q);
    for (int64_t j = 0; j < ks_keys_seen(&a->shape, at.position); j++) {
        read_key(a, (vector_index){at.sequence, at.head / a->group, j}, &y);
        double score = dot(a, q, y.k);
        if (score > top) {
            double factor = exp((top - score) * a->scale);
            for (int64_t i = 0; i < a->shape.head_dim; i++)
                sums[i] *= factor;
            total *= factor;
            top = score;
        }
        double weight = exp((score - top) * a->scale);
        add(a, weight, y.v, sums);
        total += weight;
    }
    for (int64_t i = 0; i < a->shape.head_dim; i++)
        sums[i] /= total;
}

typedef struct query {
    vector q, d_o;
    double lse, delta;
} query;

static void read_query(const attention *a, vector_index at, bool with_delta, query *read)
{
    read_vector(a, KS_ATTENTION_Q, at, read->q);
    read_vector(a, KS_ATTENTION_DO, at, read->d_o);
    read->lse = ks_input(a->operands[KS_ATTENTION_LSE],
                         (at.sequence * a->shape.heads + at.head) * a->shape.seq_q + at.position);
    if (!with_delta)
        return;
    vector o;
    read_vector(a, KS_ATTENTION_O, at, o);
    read->delta = dot(a, o, read->d_o);
}

static double p_of(const attention *a, const query *x, const key *y)
{
    return exp(dot(a, x->q, y->k) * a->scale - x->lse);
}

static double ds_of(const attention *a, const query *x, const key *y)
{
    return p_of(a, x, y) * (dot(a, x->d_o, y->v) - x->delta) * a->scale;
}

static void make_dq(const attention *a, vector_index at, vector sums)
{
    query x;
    key y;
    read_query(a, at, true, &x);
    for (int64_t j = 0; j < ks_keys_seen(&a->shape, at.position); j++) {
        read_key(a, (vector_index){at.sequence, at.head / a->group, j}, &y);
        add(a, ds_of(a, &x, &y), y.k, sums);
    }
}

static void sum_over_queries(const attention *a, vector_index at, bool for_dk, vector sums)
{
    query x;
    key y;
    read_key(a, at, &y);
    for (int64_t head = at.head * a->group; head < (at.head + 1) * a->group; head++) {
        for (int64_t i = a->shape.seq_q - 1; i >= 0 && at.position < ks_keys_seen(&a->shape, i);
             i--) {
            read_query(a, (vector_index){at.sequence, head, i}, for_dk, &x);
            add(a, for_dk ? ds_of(a, &x, &y) : p_of(a, &x, &y), for_dk ? x.q : x.d_o, sums);
        }
    }
}

static ks_status reference(int output, const ks_problem *problem, const ks_work *work,
                           const int64_t *indices, int64_t count, double *expected)
{
    ks_attention_shape s = ks_attention_shape_of(problem);
    const attention a = {s, work->operands, s.heads / s.kv_heads, 1 / sqrt(s.head_dim)};
    int64_t heads = work->operands[output]->dims[1], positions = work->operands[output]->dims[2];
    for (int64_t i = 0; i < count;) {
        int64_t row = indices[i] / s.head_dim;
        vector_index at = {row / heads / positions, row % heads, row / heads % positions};
        vector sums = {0};
        if (output == KS_ATTENTION_O)
            make_o(&a, at, sums);
        else if (output == KS_ATTENTION_DQ)
            make_dq(&a, at, sums);
        else
            sum_over_queries(&a, at, output == KS_ATTENTION_DK, sums);
        for (; i < count && indices[i] / s.head_dim == row; i++)
            expected[i] = sums[indices[i] % s.head_dim];
    }
    return KS_OK;
}

ks_status ks_attention_o(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                         int64_t count, double *expected, ks_message *why)
{
    return reference(KS_ATTENTION_O, problem, work, indices, count, expected);
}

ks_status ks_attention_dq(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                          int64_t count, double *expected, ks_message *why)
{
    return reference(KS_ATTENTION_DQ, problem, work, indices, count, expected);
}

ks_status ks_attention_dk(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                          int64_t count, double *expected, ks_message *why)
{
    return reference(KS_ATTENTION_DK, problem, work, indices, count, expected);
}

ks_status ks_attention_dv(const ks_problem *problem, const ks_work *work, const int64_t *indices,
                          int64_t count, double *expected, ks_message *why)
{
    return reference(KS_ATTENTION_DV, problem, work, indices, count, expected);
}
