#include "cuda/check/checker.cuh"
#include "ops/sources.h"

static ks_status check_delivery(Checker &checker)
{
    const ks_check *check = checker.check;
    ks_sources sources = ks_sources_of(check->op, check->problem, check->work);
    checker.compare(KS_COLLECTIVE_RECEIVE, checker.operand(KS_COLLECTIVE_RECEIVE).count,
                    [=] __device__(int64_t i) {
                        return Expected{i, ks_delivered(&sources, i)};
                    });
    return KS_OK;
}

using CheckOp = ks_status (*)(Checker &checker);

static const struct {
    const char *op;
    CheckOp check;
} CHECKERS[] = {
    {"matmul", check_matmul},
    {"matmul_bias_relu", check_matmul_bias_relu},
    {"conv2d", check_conv2d},
    {"conv2d_backward_data", check_conv2d_backward_data},
    {"conv2d_backward_weights", check_conv2d_backward_weights},
    {"attention", check_attention},
    {"attention_backward", check_attention_backward},
    {"layer_norm", check_norm},
    {"batch_norm", check_norm},
    {"rms_norm", check_rms_norm},
    {"layer_norm_backward", check_norm_backward},
    {"batch_norm_backward", check_norm_backward},
    {"fft", check_fft},
    {"triad", check_triad},
    {"gather", check_gather},
    {"spmv", check_spmv},
    {"solve", check_solve},
    {"eigh", check_eigh},
};

static CheckOp find_checker(const ks_check *check)
{
    for (const auto &entry : CHECKERS)
        if (strcmp(entry.op, check->op) == 0)
            return entry.check;
    bool delivers = check->work->operand_count == 2 &&
                    ks_sources_of(check->op, check->problem, check->work).summed;
    return delivers ? check_delivery : nullptr;
}

static void report(const Tally &tally, const ks_operand &output, ks_comparison *comparison)
{
    uint32_t error_bits = (uint32_t)(tally.worst >> INDEX_BITS) << DROPPED_ERROR_BITS & INT32_MAX;
    float error = 0;
    memcpy(&error, &error_bits, sizeof error);
    comparison->checked = output.count;
    comparison->bad_count = (int64_t)tally.bad_count;
    comparison->worst_error = error;
    comparison->worst_index = (int64_t)(tally.worst & ((1ULL << INDEX_BITS) - 1));
    for (int axis = 0; tally.bad_count && axis < output.axes; axis++) {
        comparison->first[axis] = output.dims[axis] - (int64_t)tally.from_the_end[axis];
        comparison->last[axis] = (int64_t)tally.last[axis];
    }
}

/* A solver's output has no reference and no tally; its checker fills the comparison itself. */
static ks_status run(Checker &checker, CheckOp check_op)
{
    int count = checker.check->work->operand_count;
    checker.tallies = checker.take<Tally>(count);
    checker.clear(checker.tallies, count);
    KS_TRY(check_op(checker));
    Tally tallies[KS_MAX_OPERANDS];
    KS_TRY(checker.fetch(tallies, checker.tallies, count));
    for (int i = 0; i < count; i++)
        if (checker.operand(i).role == KS_OUTPUT && checker.operand(i).reference)
            report(tallies[i], checker.operand(i), &checker.check->comparisons[i]);
    return KS_OK;
}

ks_status check_outputs(ks_check *check, void *workspace, int64_t workspace_bytes, Pool *pool,
                        cudaStream_t stream)
{
    CheckOp check_op = find_checker(check);
    if (!check_op)
        return ks_fail(&check->why, KS_UNSUPPORTED, "the backend cuda has no checker for this op");
    Checker checker = {check, stream, pool, (char *)workspace, workspace_bytes};
    ks_status status = run(checker, check_op);
    pool_free(pool, checker.pooled);
    return status;
}
