#include "executor/seat.h"

#include "model/clock.h"

int ks_seat_threads(const KsSeat *seat, const KsCase *spec)
{
    if (!ks_seat_is_cpu(seat))
        return 1;
    return (int)(spec->threads > 0 ? MIN(spec->threads, seat->device.cores) : seat->device.cores);
}

KsResult *ks_seat_result(const KsSeat *seat, const KsCase *spec)
{
    KsResult *result = ks_result_new(spec);
    if (ks_seat_is_cpu(seat) && spec->threads < 0)
        result->spec.threads = seat->device.cores;
    result->rank = seat->rank;
    result->host = seat->device.host;
    result->model = seat->device.model;
    result->uuid = seat->device.uuid;
    result->shared = seat->shared;
    result->started = ks_unix_time_s();
    return result;
}

void ks_result_mark_not_run(KsResult *result, KsReason reason, const char *cause)
{
    ks_result_set_status(result, reason, ks_intern_printf("not measured: %s", cause));
    result->wall_s = NAN;
}
