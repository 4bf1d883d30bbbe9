#include "run/estimate.h"

#include "measure/device.h"

/* The two ends: a fast device whose cases converge at once, and a slow one whose cases never do. */
typedef struct {
    double host_pace, device_pace; /* a call's time, over its `cost_s` */
    double setup_s;
    gboolean converges;
} End;

static const End ends[] = {{0.3, 0.003, 0.01, TRUE}, {20, 0.05, 1, FALSE}};

#define UNTIMED_CALLS 4 /* to warm up and to check */
#define LEAST_SAMPLES 8

static double case_s(const KsCase *spec, const End *end)
{
    gboolean on_host = g_str_equal(spec->backend, KS_HOST_BACKEND);
    double pace = on_host ? end->host_pace : end->device_pace;
    double work_s = MAX(spec->flop_count, 0) / 1e12 + MAX(spec->byte_count, 0) / 1e11;
    double call_s = work_s * pace + fmax(spec->cost_s - work_s, 0); /* a wait is not hurried */
    gboolean sustained = g_str_equal(spec->load, "sustained");
    double sampling_s = fmax(spec->max_time_s, call_s);
    if (spec->samples >= 0)
        sampling_s = spec->samples * call_s;
    else if (!sustained && end->converges)
        sampling_s = fmin(sampling_s, LEAST_SAMPLES * call_s);
    return end->setup_s + (UNTIMED_CALLS + MAX(spec->warmup, 0)) * call_s + sampling_s +
           (sustained ? KS_LEAD_IN_S : 0);
}

static char *total_text(const GPtrArray *cases, const char *backend, const End *end)
{
    double total_s = 0;
    KS_FOR_EACH (const KsCase, spec, cases)
        if (g_str_equal(spec->backend, backend))
            total_s += case_s(spec, end);
    if (total_s < 90)
        return g_strdup_printf("%.0f s", fmax(total_s, 1));
    if (total_s < 2 * 3600)
        return g_strdup_printf("%.0f min", total_s / 60);
    return g_strdup_printf("%.0f h", total_s / 3600);
}

char *ks_estimate_text(const GPtrArray *cases)
{
    GString *text = g_string_new(NULL);
    g_autoptr(GHashTable) backends = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < cases->len; i++) {
        const char *backend = ((const KsCase *)cases->pdata[i])->backend;
        if (!g_hash_table_add(backends, (char *)backend))
            continue;
        g_autofree char *least = total_text(cases, backend, &ends[0]);
        g_autofree char *most = total_text(cases, backend, &ends[1]);
        g_string_append_printf(text, "%s%s %s", i > 0 ? ", " : "", backend, least);
        if (!g_str_equal(least, most))
            g_string_append_printf(text, " to %s", most);
    }
    return g_string_free(text, FALSE);
}
