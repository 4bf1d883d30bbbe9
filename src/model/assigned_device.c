#include "model/assigned_device.h"

#include "model/clock.h"

int ks_assigned_threads(const KsAssignedDevice *assigned, const KsCase *spec)
{
    if (!ks_assigned_is_cpu(assigned))
        return 1;
    return (int)(spec->threads > 0 ? MIN(spec->threads, assigned->device.cores)
                                   : assigned->device.cores);
}

KsResult *ks_result_begin(const KsAssignedDevice *assigned, const KsCase *spec)
{
    KsResult *result = ks_result_new(spec);
    if (ks_assigned_is_cpu(assigned) && spec->threads < 0)
        result->spec.threads = assigned->device.cores;
    result->rank = assigned->rank;
    result->host = assigned->device.host;
    result->model = assigned->device.model;
    result->uuid = assigned->device.uuid;
    result->shared = assigned->shared;
    result->started = ks_unix_time_s();
    return result;
}

void ks_result_mark_not_run(KsResult *result, KsReason reason, const char *cause)
{
    ks_result_set_status(result, reason, ks_intern_printf("not measured: %s", cause));
    result->wall_s = NAN;
}
