#include "view/progress.h"

#include <unistd.h>

#include "model/clock.h"
#include "view/say.h"

#define TERMINAL_INTERVAL_S 0.2
#define MIN_LOG_INTERVAL_S 2.0 /* it grows with the run, so that a long job's log stays short */
#define MAX_LOG_INTERVAL_S 60.0
#define MAX_FAILURES_REPORTED 20
#define MAX_REMARKS 50

static void show(KsProgress *progress, gboolean last)
{
    const KsTally *tally = &progress->tally;
    int64_t done = tally->ok + tally->skipped + tally->failed;
    progress->shown_at_s = ks_now_s();
    double elapsed_s = progress->shown_at_s - progress->start_s;
    g_autoptr(GString) line = g_string_new("");
    g_string_printf(line,
                    "%" G_GINT64_FORMAT "/%" G_GINT64_FORMAT " done, %" G_GINT64_FORMAT " failed",
                    done, progress->total, tally->failed);
    if (last) {
        g_string_append_printf(line, ", in %s", ks_duration_text(elapsed_s));
    } else if (tally->ok + tally->failed > 0) { /* skipped cases take no time, and predict none */
        double left_s = fmax(elapsed_s * (progress->total - done) / (tally->ok + tally->failed),
                             ks_progress_time_left_s(progress));
        g_string_append_printf(line, ", about %s left", ks_duration_text(left_s));
    }
    if (isatty(STDERR_FILENO) && !last)
        fprintf(stderr, "\r\033[K%s", line->str);
    else
        ks_say("%s", line->str);
}

const char *ks_device_name(const char *host, const char *uuid)
{
    return ks_intern_printf("%s (%s)", host, uuid);
}

void ks_progress_begin(KsProgress *progress, double duration_s, gboolean quiet)
{
    *progress = (KsProgress){quiet, .start_s = ks_now_s(), .duration_s = duration_s};
}

void ks_progress_expect(KsProgress *progress, int64_t more_rows)
{
    progress->total += more_rows;
    if (!progress->quiet && more_rows > 0 && progress->total == more_rows)
        show(progress, FALSE);
}

double ks_progress_time_left_s(const KsProgress *progress)
{
    return progress->start_s + progress->duration_s - ks_now_s();
}

/* Whether this has not been asked before, so that a long run reports each trouble once. */
static gboolean is_first_time(const char *subject, const char *trouble)
{
    static GHashTable *known;
    if (!known)
        known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return g_hash_table_add(known, g_strconcat(subject, " ", trouble, NULL));
}

void ks_progress_report(KsProgress *progress, const KsResult *result)
{
    const KsCase *spec = &result->spec;
    ks_status status = ks_result_status(result);
    if (ks_status_is_failure(status) && !ks_result_was_not_run(result) &&
        (is_first_time(result->uuid, result->status) |
         (++progress->reported <= MAX_FAILURES_REPORTED)))
        ks_say("%s: %s %s %s with %s on %s: %s", result->status, spec->op, spec->dtype,
               spec->problem, spec->impl,
               *result->members ? result->members : ks_device_name(result->host, result->uuid),
               result->message);
    if (status == KS_OK && *result->message && is_first_time(spec->impl, result->message) &&
        ++progress->remarks <= MAX_REMARKS)
        ks_warn("%s: %s", spec->impl, result->message);
    ks_warn_of_throttling(result->host, result->uuid, result->throttle);
}

void ks_warn_of_throttling(const char *host, const char *uuid, const char *reasons)
{
    if (ks_throttle_is_abnormal(reasons))
        ks_warn("%s is throttled: %s", ks_device_name(host, uuid), reasons);
}

void ks_progress_tick(KsProgress *progress)
{
    double now_s = ks_now_s();
    double interval_s = isatty(STDERR_FILENO) ? TERMINAL_INTERVAL_S
                                              : CLAMP((now_s - progress->start_s) / 5,
                                                      MIN_LOG_INTERVAL_S, MAX_LOG_INTERVAL_S);
    if (!progress->quiet && now_s - progress->shown_at_s >= interval_s)
        show(progress, FALSE);
}

void ks_progress_end(KsProgress *progress)
{
    if (!progress->quiet && progress->total > 0)
        show(progress, TRUE);
}
