#include "executor/busy_cores.h"

#include <sched.h>

#include "model/clock.h"

#define WAKING_S 100e-6 /* a thread may wait this long for an idle core whenever it wakes */
#define TICK_S 10e-3    /* the unit of /proc/stat */
#define LEAST_SHARE 0.2 /* of the time; a program that never sleeps takes a half */

/* Linux counts how long a thread was ready to run but had no core, and the turns that it got. */
static double waiting_s_of(const char *thread)
{
    g_autofree char *path = g_strdup_printf("/proc/self/task/%s/schedstat", thread), *text = NULL;
    double waiting_ns = 0, turns = 0;
    if (g_file_get_contents(path, &text, NULL, NULL))
        sscanf(text, "%*f %lf %lf", &waiting_ns, &turns);
    return waiting_ns * 1e-9 - turns * WAKING_S;
}

static double others_s(void)
{
    cpu_set_t own[8];
    g_autofree char *text = NULL;
    if (sched_getaffinity(0, sizeof own, own) != 0 ||
        !g_file_get_contents("/proc/stat", &text, NULL, NULL))
        return 0;
    double total_s = -ks_clock_s(CLOCK_PROCESS_CPUTIME_ID), now_s = ks_now_s();
    for (const char *line = text; (line = strstr(line + 1, "\ncpu"));) {
        unsigned cpu = 0;
        double idle = 0, iowait = 0;
        if (sscanf(line, "\ncpu%u %*f %*f %*f %lf %lf", &cpu, &idle, &iowait) == 3 &&
            CPU_ISSET_S(cpu, sizeof own, own))
            total_s += now_s - (idle + iowait) * TICK_S;
    }
    return total_s;
}

KsCoreUse ks_core_use(const KsActiveCase *active)
{
    gboolean is_ignored = g_strcmp0(g_getenv("KSWEEP_IGNORE_BUSY_CORES"), "1") == 0; /* by tests */
    if (!active->device->is_host || is_ignored)
        return (KsCoreUse){0};
    KsCoreUse use = {.others_s = others_s()};
    g_autoptr(GDir) threads = g_dir_open("/proc/self/task", 0, NULL);
    for (const char *thread; threads && (thread = g_dir_read_name(threads));)
        use.waiting_s += waiting_s_of(thread);
    return use;
}

/* Both signs are needed: our threads also wait for each other, and others may take a core that we
 * do not use. A wait that fell into a few samples has raised their mean, but not a median. */
gboolean ks_cores_were_busy(const KsSampler *sampler, KsCoreUse before, const KsResult *result)
{
    KsCoreUse after = ks_core_use(sampler->active);
    double rounding_s = TICK_S * sqrt(sampler->active->device->threads);
    double lost_s =
        fmin(after.waiting_s - before.waiting_s, after.others_s - before.others_s - rounding_s);
    double timed_s = sampler->clock_s - result->setup_s + (sampler->sustained ? KS_LEAD_IN_S : 0);
    double harmless_share = fmax(0, 1 - result->time_s / result->mean_s);
    return lost_s > timed_s * (LEAST_SHARE + harmless_share);
}
