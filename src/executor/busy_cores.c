#include "executor/busy_cores.h"

#include <time.h>

#define WAKING_S 100e-6 /* a thread may wait this long for an idle core, each time that it wakes   \
                         */
#define LEAST_WAIT_S 10e-3 /* a daemon's turn is shorter */
#define LEAST_SHARE 0.2    /* of the time; a program that never sleeps takes a half */

/* Linux counts how long a thread was ready to run but had no core, and the turns that it got. */
static double waiting_s_of(const char *thread)
{
    g_autofree char *path = g_strdup_printf("/proc/self/task/%s/schedstat", thread), *text = NULL;
    double waiting_ns = 0, turns = 0;
    if (g_file_get_contents(path, &text, NULL, NULL))
        sscanf(text, "%*f %lf %lf", &waiting_ns, &turns);
    return waiting_ns * 1e-9 - turns * WAKING_S;
}

KsCoreUse ks_core_use(const KsActiveCase *active)
{
    gboolean is_ignored = g_strcmp0(g_getenv("KSWEEP_IGNORE_BUSY_CORES"), "1") == 0; /* by tests */
    if (!active->device->is_host || is_ignored)
        return (KsCoreUse){0};
    struct timespec running;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &running);
    KsCoreUse use = {(double)running.tv_sec + (double)running.tv_nsec * 1e-9};
    g_autoptr(GDir) threads = g_dir_open("/proc/self/task", 0, NULL);
    for (const char *thread; threads && (thread = g_dir_read_name(threads));)
        use.waiting_s += waiting_s_of(thread);
    return use;
}

/* Threads that fill the cores wait only for each other, which is the library's own doing. And a
 * wait that fell into a few samples has raised their mean, but not a median. */
gboolean ks_cores_were_busy(const KsSampler *sampler, KsCoreUse before, const KsResult *result)
{
    KsCoreUse after = ks_core_use(sampler->active);
    double timed_s = sampler->clock_s - result->setup_s + (sampler->sustained ? KS_LEAD_IN_S : 0);
    double unused_s =
        timed_s * sampler->active->device->threads - (after.running_s - before.running_s);
    double waited_s = fmin(after.waiting_s - before.waiting_s, unused_s);
    double harmless_share = fmax(0, 1 - result->time_s / result->mean_s);
    return waited_s > fmax(LEAST_WAIT_S, timed_s * (LEAST_SHARE + harmless_share));
}
