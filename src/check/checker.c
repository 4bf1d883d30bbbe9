#include "check/checker.h"

#include "measure/operands.h"
#include "model/clock.h"

#define LONG_CASE_S 1.0 /* past this, a checker gets a timeout of its own */

static ks_status run_one(KsActiveCase *active, gboolean by_op, ks_comparison *comparisons)
{
    const KsOpenDevice *device = active->device;
    const KsProblem *problem = &active->problem;
    gboolean on_host = by_op && !problem->op->python;
    const void *buffers[KS_MAX_OPERANDS] = {0};
    KS_TRY(on_host ? ks_operands_fetch_to_host(active->operands, buffers) : KS_OK);
    for (int index = 0; !on_host && index < problem->work.operand_count; index++)
        KS_TRY(ks_operands_fetch(active->operands, 0, index, &buffers[index]));
    KS_TRY(ks_sync_device(active));

    ks_comparison found[KS_MAX_OPERANDS];
    memcpy(found, comparisons, sizeof found);
    ks_check check = {.op = problem->op->name,
                      .problem = &problem->problem,
                      .work = &problem->work,
                      .operands = buffers,
                      .comparisons = found,
                      .exact = g_str_equal(active->spec->verify, "full"),
                      .threads = device->threads,
                      .host_bytes_left = active->task.host_bytes_left};
    ks_status status =
        by_op ? problem->op->check(&check) : device->backend->check(device->handle, &check);
    if (status == KS_OK)
        memcpy(comparisons, found, sizeof found);
    else
        active->task.why = check.why;
    return status;
}

ks_status ks_run_checker(KsActiveCase *active, ks_comparison *comparisons)
{
    gboolean backend_has_one = active->device->backend->check && !active->problem.op->python;
    gboolean op_has_one = active->problem.op->check != NULL;
    if (!backend_has_one && !op_has_one)
        return KS_UNSUPPORTED;
    if (ks_now_s() > active->start_s + LONG_CASE_S)
        ks_report_progress(active);
    KS_TRY(ks_operands_reset(active->operands, 1, KS_CONSUMED));
    ks_status status = backend_has_one ? run_one(active, FALSE, comparisons) : KS_UNSUPPORTED;
    gboolean passed_on = status == KS_UNSUPPORTED || status == KS_OOM;
    return passed_on && op_has_one ? run_one(active, TRUE, comparisons) : status;
}
