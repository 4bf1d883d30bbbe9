/* The twins of attention and its gradients. Each output is linear in the last factor of its
 * product, so the checksums are over blocks of head_dim, and stand in for V, K, Q or dO there.
 *
 * The queries of the heads that share their keys are taken together, position by position. Scores
 * have a row for each key and a column for each query; outputs have a column for each vector. */
#include "ops/attention.h"

#include "ops/checkers/checksums.h"
#include "ops/checkers/pieces.h"
#include "ops/checkers/scalars.h"
#include "ops/ops.h"

#define QUERIES 128 /* of a tile */
#define KEYS 96
#define KEYS_AHEAD 4
#define BAND_SCALARS (1 << 20) /* of dK, and of dV, that are summed at a time */

#define VECTOR_SCALARS ((KS_MAX_HEAD_DIM + KS_ROW_GAP) * (QUERIES + KS_ROW_GAP))
#define SCORE_SCALARS (KEYS * (QUERIES + KS_ROW_GAP))

typedef struct workspace {
    double q[VECTOR_SCALARS], d_o[VECTOR_SCALARS], k[VECTOR_SCALARS], v[VECTOR_SCALARS];
    double q_sums[VECTOR_SCALARS], d_o_sums[VECTOR_SCALARS], key_sums[VECTOR_SCALARS];
    double p[SCORE_SCALARS], ds[SCORE_SCALARS];
    double by_query[VECTOR_SCALARS]; /* O or dQ */
    double dk[BAND_SCALARS + KS_MAX_HEAD_DIM * KS_ROW_GAP];
    double dv[BAND_SCALARS + KS_MAX_HEAD_DIM * KS_ROW_GAP];
} workspace;

/* A head of the keys of one sequence. */
typedef struct head {
    ks_attention_shape shape;
    int64_t group, queries; /* heads of queries that it serves, and their queries */
    double scale;
    int64_t block, width; /* a vector has `width` checksums */
    ks_check *check;
    int64_t number;
    workspace *w;
} head;

static bool is_by_key(int operand)
{
    return operand == KS_ATTENTION_K || operand == KS_ATTENTION_V || operand >= KS_ATTENTION_DK;
}

/* Where the vector of a key or a query begins. */
static int64_t locate(const head *h, int operand, int64_t vector)
{
    const int64_t *strides = h->check->work->operands[operand]->strides;
    int64_t group = is_by_key(operand) ? 1 : h->group;
    return h->number / h->shape.kv_heads * strides[0] +
           (h->number % h->shape.kv_heads * group + vector % group) * strides[1] +
           vector / group * strides[2];
}

static int64_t keys_seen(const head *h, int64_t query)
{
    return ks_keys_seen(&h->shape, query / h->group);
}

/* A row for each key. */
static ks_matrix read_keys(const head *h, int operand, ks_range keys, double *memory)
{
    ks_matrix m = ks_matrix_in(memory, keys.count, h->shape.head_dim);
    int64_t first = locate(h, operand, keys.first);
    int64_t step = h->check->work->operands[operand]->strides[2];
    const ks_dtype dtype = h->check->work->operands[operand]->dtype;
    for (int64_t j = 0; j < keys.count; j++) {
        ks_prefetch_run(dtype, h->check->operands[operand], first + (j + KEYS_AHEAD) * step,
                        m.columns);
        ks_read_run(h->check, operand, first + j * step, 1, m.columns, ks_at(m, j, 0));
    }
    return m;
}

/* A column for each query. */
static ks_matrix read_queries(const head *h, int operand, ks_range queries, double *memory)
{
    ks_matrix m = ks_matrix_in(memory, h->shape.head_dim, queries.count);
    for (int64_t i = 0; i < queries.count; i++) {
        double vector[KS_MAX_HEAD_DIM];
        ks_read_run(h->check, operand, locate(h, operand, queries.first + i), 1, m.rows, vector);
        for (int64_t d = 0; d < m.rows; d++)
            *ks_at(m, d, i) = vector[d];
    }
    return m;
}

/* Of each column. */
static ks_matrix checksums_of(const head *h, ks_matrix vectors, double *memory)
{
    if (h->block == 1)
        return vectors;
    ks_matrix sums = ks_zeros_in(memory, h->width, vectors.columns);
    ks_add_checksums(sums, vectors, h->block);
    return sums;
}

static ks_matrix product_of(ks_matrix a, ks_matrix b, double *memory)
{
    ks_matrix product = ks_zeros_in(memory, a.rows, b.columns);
    ks_add_product(product, a, b);
    return product;
}

/* Within 2 roundoffs, for x below 700; 0 below -200, where it would breed slow subnormals. */
KS_ALWAYS_INLINE double exponential(double x)
{
    const double rounder = 0x1.8p52 + 1023, ln2_high = 0x1.62e42feep-1,
                 ln2_low = 0x1.a39ef35793c76p-33;
    double biased = x * M_LOG2E + rounder, twos = biased - rounder;
    double r = x - twos * ln2_high - twos * ln2_low, term = 1.0 / 479001600, series = term;
#pragma GCC unroll 12
    for (int power = 12; power > 0; power--) {
        term *= power;
        series = series * r + term;
    }
    uint64_t bits;
    memcpy(&bits, &biased, sizeof bits);
    bits <<= 52;
    memcpy(&biased, &bits, sizeof bits);
    return x < -200 ? 0 : series * biased;
}

/* Q K', with minus infinity where a query does not see a key. */
static ks_matrix scores_of(const head *h, ks_matrix k, ks_range keys, ks_matrix q, ks_range queries)
{
    ks_matrix scores = product_of(k, q, h->w->p);
    for (int64_t i = 0; i < queries.count; i++) {
        int64_t seen = keys_seen(h, queries.first + i) - keys.first;
        if (seen >= keys.count)
            break;
        for (int64_t j = seen > 0 ? seen : 0; j < keys.count; j++)
            *ks_at(scores, j, i) = -INFINITY;
    }
    return scores;
}

/* Whether the checksums clear these vectors of an output. Without checksums, it compares them. */
static bool compare_vectors(const head *h, int output, int64_t first, ks_matrix expected)
{
    for (int64_t i = 0; i < expected.columns; i++) {
        double vector[KS_MAX_HEAD_DIM], got[KS_MAX_HEAD_DIM / KS_BLOCK];
        int64_t start = locate(h, output, first + i), length = h->shape.head_dim;
        if (h->block == 1) {
            for (int64_t d = 0; d < length; d++)
                vector[d] = *ks_at(expected, d, i);
            ks_compare_run(h->check, output, start, 1, length, vector);
            continue;
        }
        ks_read_run(h->check, output, start, 1, length, vector);
        checksums_of(h, ks_matrix_in(vector, length, 1), got);
        for (int64_t d = 0; d < h->width; d++)
            if (!ks_checksum_clears(&h->check->comparisons[output], got[d], *ks_at(expected, d, i)))
                return false;
    }
    return true;
}

static void use_block(head *h, int64_t block)
{
    h->block = block;
    h->width = ks_divide_up(h->shape.head_dim, block);
}

static void count_cleared(const head *h, int output, int64_t vectors)
{
    if (h->block > 1)
        h->check->comparisons[output].checked += vectors * h->shape.head_dim;
}

/* ---- Forward ------------------------------------------------------------------------------- */

/* Of each query, over the keys so far. */
typedef struct softmax {
    double tops[QUERIES], totals[QUERIES];
} softmax;

/* Turns scores into weights, and scales the sums so far to the new maximum. */
KS_VECTORISED static void weigh(ks_matrix scores, double scale, softmax *restrict s, ks_matrix sums)
{
    double tops[QUERIES], factors[QUERIES] = {0};
    memcpy(tops, s->tops, sizeof tops);
    for (int64_t j = 0; j < scores.rows; j++) {
        const double *row = ks_at(scores, j, 0);
        for (int64_t i = 0; i < scores.columns; i++)
            tops[i] = row[i] > tops[i] ? row[i] : tops[i];
    }
    for (int64_t i = 0; i < scores.columns; i++) {
        factors[i] = exponential((s->tops[i] - tops[i]) * scale);
        s->totals[i] *= factors[i];
        s->tops[i] = tops[i];
    }
    for (int64_t d = 0; d < sums.rows; d++)
        for (int64_t i = 0; i < sums.columns; i++)
            ks_at(sums, d, 0)[i] *= factors[i];
    for (int64_t j = 0; j < scores.rows; j++) {
        double *row = ks_at(scores, j, 0);
#pragma omp simd simdlen(16)
        for (int64_t i = 0; i < scores.columns; i++) {
            row[i] = exponential((row[i] - tops[i]) * scale);
            s->totals[i] += row[i];
        }
    }
}

static bool check_o(const head *h, ks_range queries)
{
    workspace *w = h->w;
    ks_matrix q = read_queries(h, KS_ATTENTION_Q, queries, w->q);
    ks_matrix o = ks_zeros_in(w->by_query, h->width, queries.count);
    softmax s = {0};
    for (int64_t i = 0; i < queries.count; i++)
        s.tops[i] = -INFINITY;
    int64_t seen = keys_seen(h, queries.first + queries.count - 1);
    for (int64_t tile = 0; tile * KEYS < seen; tile++) {
        ks_range keys = ks_piece(seen, KEYS, tile);
        ks_matrix p = scores_of(h, read_keys(h, KS_ATTENTION_K, keys, w->k), keys, q, queries);
        weigh(p, h->scale, &s, o);
        ks_matrix v = ks_transposed(read_keys(h, KS_ATTENTION_V, keys, w->v));
        ks_add_product(o, checksums_of(h, v, w->key_sums), p);
    }
    for (int64_t d = 0; d < o.rows; d++)
        for (int64_t i = 0; i < o.columns; i++)
            *ks_at(o, d, i) /= s.totals[i];
    return compare_vectors(h, KS_ATTENTION_O, queries.first, o);
}

static void check_queries(ks_check *check, const void *context, int64_t piece, void *memory)
{
    head h = *(const head *)context;
    int64_t tiles = ks_divide_up(h.queries, QUERIES);
    h.check = check;
    h.number = piece / tiles;
    h.w = memory;
    ks_range queries = ks_piece(h.queries, QUERIES, tiles - 1 - piece % tiles);
    if (check_o(&h, queries)) {
        count_cleared(&h, KS_ATTENTION_O, queries.count);
        return;
    }
    use_block(&h, 1);
    check_o(&h, queries);
}

/* ---- Backward ------------------------------------------------------------------------------ */

typedef struct query_tile {
    ks_range range;
    ks_matrix q, d_o, q_sums, d_o_sums;
    double lse[QUERIES], delta[QUERIES];
} query_tile;

static void read_query_tile(const head *h, ks_range queries, query_tile *t)
{
    workspace *w = h->w;
    *t = (query_tile){queries, read_queries(h, KS_ATTENTION_Q, queries, w->q),
                      read_queries(h, KS_ATTENTION_DO, queries, w->d_o)};
    t->q_sums = checksums_of(h, t->q, w->q_sums);
    t->d_o_sums = checksums_of(h, t->d_o, w->d_o_sums);
    ks_matrix o = read_queries(h, KS_ATTENTION_O, queries, w->by_query);
    for (int64_t d = 0; d < o.rows; d++)
        for (int64_t i = 0; i < o.columns; i++)
            t->delta[i] += ks_at(o, d, 0)[i] * ks_at(t->d_o, d, 0)[i];
    for (int64_t i = 0; i < queries.count; i++)
        ks_read_run(h->check, KS_ATTENTION_LSE, locate(h, KS_ATTENTION_LSE, queries.first + i), 1,
                    1, &t->lse[i]);
}

/* Turns scores into P, and dO V' into dS. */
KS_VECTORISED static void differentiate(const query_tile *t, double scale, ks_matrix p,
                                        ks_matrix ds)
{
    for (int64_t j = 0; j < p.rows; j++) {
        double *p_row = ks_at(p, j, 0), *ds_row = ks_at(ds, j, 0);
#pragma omp simd simdlen(16)
        for (int64_t i = 0; i < p.columns; i++) {
            p_row[i] = exponential(p_row[i] * scale - t->lse[i]);
            ds_row[i] = p_row[i] * (ds_row[i] - t->delta[i]) * scale;
        }
    }
}

/* Keys whose gradients are summed over all queries together. */
typedef struct band {
    ks_range keys;
    ks_matrix dk, dv;
} band;

/* The first band goes on through the later keys, and so has the whole of dQ. */
static bool add_queries(const head *h, const query_tile *t, const band *b)
{
    workspace *w = h->w;
    int64_t seen = keys_seen(h, t->range.first + t->range.count - 1);
    int64_t band_end = b->keys.first + b->keys.count;
    bool with_dq = b->keys.first == 0;
    ks_matrix dq = ks_zeros_in(w->by_query, h->width, t->range.count);
    for (int64_t tile = b->keys.first / KEYS;
         tile * KEYS < (with_dq ? seen : ks_min(seen, band_end)); tile++) {
        ks_range keys = ks_piece(seen, KEYS, tile);
        ks_matrix k = read_keys(h, KS_ATTENTION_K, keys, w->k);
        ks_matrix p = scores_of(h, k, keys, t->q, t->range);
        ks_matrix ds = product_of(read_keys(h, KS_ATTENTION_V, keys, w->v), t->d_o, w->ds);
        differentiate(t, h->scale, p, ds);
        if (with_dq)
            ks_add_product(dq, checksums_of(h, ks_transposed(k), w->key_sums), ds);
        if (keys.first >= band_end)
            continue;
        int64_t within = keys.first - b->keys.first;
        ks_add_product(ks_columns(b->dk, within, keys.count), t->q_sums, ks_transposed(ds));
        ks_add_product(ks_columns(b->dv, within, keys.count), t->d_o_sums, ks_transposed(p));
    }
    return !with_dq || compare_vectors(h, KS_ATTENTION_DQ, t->range.first, dq);
}

static bool check_gradients(const head *h)
{
    int64_t band_keys = BAND_SCALARS / h->width / KEYS * KEYS;
    for (int64_t number = 0; number * band_keys < h->shape.seq_kv; number++) {
        band b = {ks_piece(h->shape.seq_kv, band_keys, number)};
        b.dk = ks_zeros_in(h->w->dk, h->width, b.keys.count);
        b.dv = ks_zeros_in(h->w->dv, h->width, b.keys.count);
        for (int64_t tile = 0; tile * QUERIES < h->queries; tile++) {
            query_tile t;
            read_query_tile(h, ks_piece(h->queries, QUERIES, tile), &t);
            if (!add_queries(h, &t, &b))
                return false;
        }
        if (!compare_vectors(h, KS_ATTENTION_DK, b.keys.first, b.dk) ||
            !compare_vectors(h, KS_ATTENTION_DV, b.keys.first, b.dv))
            return false;
    }
    return true;
}

static void check_head(ks_check *check, const void *context, int64_t piece, void *memory)
{
    head h = *(const head *)context;
    h.check = check;
    h.number = piece;
    h.w = memory;
    if (check_gradients(&h)) {
        count_cleared(&h, KS_ATTENTION_DQ, h.queries);
        count_cleared(&h, KS_ATTENTION_DK, h.shape.seq_kv);
        count_cleared(&h, KS_ATTENTION_DV, h.shape.seq_kv);
        return;
    }
    use_block(&h, 1);
    check_gradients(&h);
}

ks_status ks_check_attention(ks_check *check)
{
    bool backward = check->work->operand_count > KS_ATTENTION_LSE;
    ks_attention_shape s = ks_attention_shape_of(check->problem);
    head h = {s, s.heads / s.kv_heads, s.heads / s.kv_heads * s.seq_q, 1 / sqrt(s.head_dim)};
    /* A limit that is a share of each element leaves a checksum none to go by. */
    bool is_relative = check->comparisons[check->work->operand_count - 1].allowed_ratio > 0;
    use_block(&h,
              is_relative ? 1 : ks_choose_block(check, s.head_dim, check->work->flop_count / 2));
    int64_t pieces = s.batch * s.kv_heads * (backward ? 1 : ks_divide_up(h.queries, QUERIES));
    return ks_check_pieces(check,
                           (ks_pieces){pieces, check->work->flop_count / 4, sizeof(workspace), &h,
                                       backward ? check_head : check_queries});
}
