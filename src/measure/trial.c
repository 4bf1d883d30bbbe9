#include "measure/trial.h"

gboolean ks_trial_checks_every_call(const KsTrial *trial)
{
    return trial->problem.work.operand_count > 0 && g_str_equal(trial->spec->verify, "every");
}

const char *ks_trial_which_output(const KsTrial *trial, int index)
{
    gboolean is_alone = trial->problem.work.operand_count == trial->problem.input_count + 1;
    return is_alone ? "" : ks_intern_printf(" of operand %d", index);
}

void ks_trial_report_progress(const KsTrial *trial)
{
    const KsListener *listener = &trial->bench->listener;
    if (listener->progress)
        listener->progress(listener->data);
}

ks_status ks_trial_sync(KsTrial *trial)
{
    const KsBench *bench = trial->bench;
    return bench->backend->sync ? bench->backend->sync(bench->device, &trial->task.why) : KS_OK;
}

ks_status ks_trial_agree(KsTrial *trial, ks_status status, double *values, int count)
{
    const KsTeam *team = trial->team;
    if (!team)
        return status;
    const ks_group *group = &team->group;
    ks_message *why = &trial->task.why;
    if (status == KS_OK && team->interrupted())
        status = ks_fail(why, KS_ERROR, "interrupted");

    /* One number carries both the worst status and a member that has it. */
    double shared[3] = {(double)status * group->ranks + group->rank};
    for (int i = 0; i < count; i++)
        shared[1 + i] = values[i];
    trial->bench->own_fault = status == KS_OK ? NULL : why->text;
    team->maximum(team, shared, 1 + count);
    trial->bench->own_fault = NULL;
    for (int i = 0; i < count; i++)
        values[i] = shared[1 + i];
    ks_status worst = (int)shared[0] / group->ranks;
    if (worst != KS_OK)
        group->broadcast(group, why, sizeof *why, (int)shared[0] % group->ranks);
    return worst;
}
