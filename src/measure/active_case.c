#include "measure/active_case.h"

gboolean ks_checks_every_call(const KsActiveCase *active)
{
    return active->problem.work.operand_count > 0 && g_str_equal(active->spec->verify, "every");
}

const char *ks_which_output(const KsActiveCase *active, int index)
{
    gboolean is_alone = active->problem.work.operand_count == active->problem.input_count + 1;
    return is_alone ? "" : ks_intern_printf(" of operand %d", index);
}

void ks_report_progress(const KsActiveCase *active)
{
    const KsListener *listener = &active->device->listener;
    if (listener->progress)
        listener->progress(listener->data);
}

ks_status ks_sync_device(KsActiveCase *active)
{
    const KsOpenDevice *device = active->device;
    return device->backend->sync ? device->backend->sync(device->handle, &active->task.why) : KS_OK;
}

ks_status ks_agree_on(KsActiveCase *active, ks_status status, double *values, int count)
{
    const KsTeam *team = active->team;
    if (!team)
        return status;
    const ks_group *group = &team->group;
    ks_message *why = &active->task.why;
    if (status == KS_OK && team->interrupted && team->interrupted())
        status = ks_fail(why, KS_ERROR, "interrupted");

    /* One number carries both the worst status and a member that has it. */
    double shared[3] = {(double)status * group->ranks + group->rank};
    for (int i = 0; i < count; i++)
        shared[1 + i] = values[i];
    active->device->own_fault = status == KS_OK ? NULL : why->text;
    team->maximum(team, shared, 1 + count);
    active->device->own_fault = NULL;
    for (int i = 0; i < count; i++)
        values[i] = shared[1 + i];
    ks_status worst = (int)shared[0] / group->ranks;
    if (worst != KS_OK)
        group->broadcast(group, why, sizeof *why, (int)shared[0] % group->ranks);
    return worst;
}
