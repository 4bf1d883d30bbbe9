#include "store/migration.h"

#define MOST_DEVICES_OF_ALL_PAIRS 256 /* in the releases that stored no reason */

/* The only place where a message is read. */
static int reason_of(const KsResult *row, const KsRun *run)
{
    ks_status status = ks_result_status(row);
    const char *message = row->message;
    if (status == KS_UNAVAILABLE && g_str_has_prefix(message, "group=all_pairs") && run &&
        run->ranks > MOST_DEVICES_OF_ALL_PAIRS)
        return KS_TOO_MANY_PAIRS;
    if (status == KS_UNAVAILABLE && row->device < 0)
        return g_str_has_prefix(message, "group=") ? KS_NO_GROUP : KS_NO_DEVICE;
    if (status == KS_CRASHED && g_str_has_prefix(message, "the job ended during"))
        return g_str_has_suffix(message, ", twice") ? KS_JOB_ENDED_TWICE : KS_JOB_ENDED;
    if (status == KS_ERROR && g_str_has_suffix(message, " fell silent"))
        return KS_RANK_LOST;
    if (status == KS_ERROR && g_str_has_prefix(message, "not measured: "))
        return g_str_has_suffix(message, " was retired") ? KS_DEVICE_RETIRED : KS_INTERRUPTED;
    return status;
}

void ks_migrate_result(KsResult *result, KsRun *run)
{
    if (ks_result_status(result) != KS_OK) {
        if (!*result->reason)
            result->reason = ks_reason_name(reason_of(result, run));
        return;
    }
    /* Method 1 had only the median, which later releases copied to `time_s` as they resumed. */
    gboolean is_median = isnan(result->time_s) || (g_str_equal(result->spec.load, "sustained") &&
                                                   result->time_s != result->mean_s);
    if (run && run->method == 2 && is_median)
        run->method = 1;
    if (isnan(result->time_s))
        result->time_s = result->median_s;
}
