/* Attention and its gradients, from the scores of a piece of the queries at a time. A group is one
 * key head of one sequence, and its lines are the queries of all the heads that share it. */
#include "ops/attention.h"

#include "cuda/check/matrices.cuh"

/* Of an operand with a head for each query head, or for each key head. */
static Matrices by_key_head(const Checker &checker, int index)
{
    const ks_operand &operand = checker.operand(index);
    const int64_t *dims = operand.dims, *strides = operand.strides;
    int64_t key_heads = checker.operand(KS_ATTENTION_K).dims[1], heads = dims[1] / key_heads;
    return {checker.scalars(index),
            {0, dims[0] * key_heads, key_heads, 1, {strides[0], heads * strides[1]}},
            {0, heads * dims[2], dims[2], 1, {strides[1], strides[2]}},
            Axis::plain(operand.axes == 4 ? dims[3] : 1, 1)};
}

/* Some queries of some groups. */
struct Piece {
    const Checker &checker;
    ks_attention_shape shape;
    int64_t most_groups, most_rows;
    int64_t group = 0, row = 0;

    /* Its scores, its vectors and each of its packed factors fit in `room`. */
    Piece(const Checker &checker, int64_t room)
        : checker(checker), shape(ks_attention_shape_of(checker.check->problem))
    {
        int64_t width = std::max(shape.seq_kv, shape.head_dim);
        most_rows = ks_min(all_rows(), room / width);
        most_groups = std::max<int64_t>(room / width / std::max(most_rows, shape.head_dim), 1);
    }

    int64_t all_groups() const
    {
        return shape.batch * shape.kv_heads;
    }

    int64_t all_rows() const
    {
        return shape.heads / shape.kv_heads * shape.seq_q;
    }

    Matrices queries(int operand) const
    {
        return by_key_head(checker, operand).part(group, most_groups, row, most_rows);
    }

    Matrices keys(int operand) const
    {
        return by_key_head(checker, operand).part(group, most_groups, 0, shape.seq_kv);
    }

    template <typename Real> Matrices scores(const Real *values) const
    {
        Matrices q = queries(KS_ATTENTION_Q);
        return dense_matrices(values, q.groups.count, q.lines.count, shape.seq_kv);
    }
};

/* In place, from the products of queries and keys. */
template <typename Real> static void softmax(const Piece &piece, Real *scores)
{
    ks_attention_shape s = piece.shape;
    Matrices q = piece.queries(KS_ATTENTION_Q);
    Real scale = 1 / sqrt(s.head_dim);
    piece.checker.for_each_by_warp(
        q.groups.count * q.lines.count, [=] __device__(int64_t i, int lane) {
            int64_t seen = ks_keys_seen(&s, (q.lines.first + i % q.lines.count) % s.seq_q);
            Real *row = scores + i * s.seq_kv, most = row[0], total = 0;
            for (int64_t key = lane; key < seen; key += WARP)
                most = fmax(most, row[key]);
            for (int distance = WARP / 2; distance > 0; distance /= 2)
                most = fmax(most, __shfl_xor_sync(~0U, most, distance));
            for (int64_t key = lane; key < seen; key += WARP)
                total += row[key] = exp((row[key] - most) * scale);
            total = sum_of_lanes(total);
            for (int64_t key = lane; key < s.seq_kv; key += WARP)
                row[key] = key < seen ? row[key] / total : 0;
        });
}

template <typename Real> static ks_status check_forward(Checker &checker)
{
    constexpr int BUFFERS = 3;
    KS_TRY(checker.reserve<Real>(BUFFERS, checker.operand(KS_ATTENTION_K).dims[2]));
    int64_t room = checker.room<Real>(BUFFERS);
    Multiplier<Real> multiplier = {checker, checker.take<Real>(room), room};
    Real *p = checker.take<Real>(room), *o = checker.take<Real>(room);
    for (Piece at(checker, room); at.group < at.all_groups(); at.group += at.most_groups) {
        for (at.row = 0; at.row < at.all_rows(); at.row += at.most_rows) {
            multiplier.multiply(at.queries(KS_ATTENTION_Q), at.keys(KS_ATTENTION_K), p);
            softmax(at, p);
            multiplier.multiply(at.scores(p), at.keys(KS_ATTENTION_V).transposed(), o);
            compare_matrices(checker, KS_ATTENTION_O, at.queries(KS_ATTENTION_O), o);
        }
    }
    return KS_OK;
}

/* Turns Q K' into P, and dO V' into dS. */
template <typename Real> static void weigh(const Piece &piece, Real *p, Real *ds)
{
    ks_attention_shape s = piece.shape;
    Matrices o = piece.queries(KS_ATTENTION_O), lse = piece.queries(KS_ATTENTION_LSE);
    Scalars d_o = piece.checker.scalars(KS_ATTENTION_DO);
    Real scale = 1 / sqrt(s.head_dim);
    piece.checker.for_each_by_warp(lse.count(), [=] __device__(int64_t i, int lane) {
        int64_t seen = ks_keys_seen(&s, (o.lines.first + i % o.lines.count) % s.seq_q);
        int64_t start = o.index_of(i * s.head_dim);
        Real delta = 0, log_total = lse.scalars[lse.index_of(i)];
        for (int64_t j = lane; j < s.head_dim; j += WARP)
            delta += o.scalars[start + j] * d_o[start + j];
        delta = sum_of_lanes(delta);
        for (int64_t key = lane, at = i * s.seq_kv + lane; key < s.seq_kv;
             key += WARP, at += WARP) {
            p[at] = key < seen ? exp(p[at] * scale - log_total) : 0;
            ds[at] = p[at] * (ds[at] - delta) * scale;
        }
    });
}

template <typename Real> static ks_status check_backward(Checker &checker)
{
    constexpr int BUFFERS = 6;
    const int64_t *key_dims = checker.operand(KS_ATTENTION_K).dims;
    KS_TRY(checker.reserve<Real>(BUFFERS, key_dims[2] * key_dims[3]));
    int64_t room = checker.room<Real>(BUFFERS);
    Multiplier<Real> multiplier = {checker, checker.take<Real>(room), room};
    Real *p = checker.take<Real>(room), *ds = checker.take<Real>(room);
    Real *dq = checker.take<Real>(room), *dk = checker.take<Real>(room);
    Real *dv = checker.take<Real>(room);
    for (Piece at(checker, room); at.group < at.all_groups(); at.group += at.most_groups) {
        Matrices k = at.keys(KS_ATTENTION_K);
        checker.clear(dk, k.count());
        checker.clear(dv, k.count());
        for (at.row = 0; at.row < at.all_rows(); at.row += at.most_rows) {
            Matrices q = at.queries(KS_ATTENTION_Q), d_o = at.queries(KS_ATTENTION_DO);
            multiplier.multiply(q, k, p);
            multiplier.multiply(d_o, at.keys(KS_ATTENTION_V), ds);
            weigh(at, p, ds);
            multiplier.multiply(at.scores(ds), k.transposed(), dq);
            compare_matrices(checker, KS_ATTENTION_DQ, at.queries(KS_ATTENTION_DQ), dq);
            multiplier.add_product(at.scores(ds).transposed(), q.transposed(), dk);
            multiplier.add_product(at.scores(p).transposed(), d_o.transposed(), dv);
        }
        compare_matrices(checker, KS_ATTENTION_DK, at.keys(KS_ATTENTION_DK), dk);
        compare_matrices(checker, KS_ATTENTION_DV, at.keys(KS_ATTENTION_DV), dv);
    }
    return KS_OK;
}

ks_status check_attention(Checker &checker)
{
    return checker.is_narrow() ? check_forward<float>(checker) : check_forward<double>(checker);
}

ks_status check_attention_backward(Checker &checker)
{
    return checker.is_narrow() ? check_backward<float>(checker) : check_backward<double>(checker);
}
