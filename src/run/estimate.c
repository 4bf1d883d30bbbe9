#include "run/estimate.h"

#include "measure/device.h"
#include "model/sets.h"
#include "view/say.h"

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

static const char *total_text(const GPtrArray *cases, const End *end)
{
    double total_s = 0;
    KS_FOR_EACH (const KsCase, spec, cases)
        total_s += case_s(spec, end);
    return ks_duration_text(total_s);
}

const char *ks_estimate_text(const GPtrArray *cases)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GPtrArray) backends = ks_split_by_member(cases, offsetof(KsCase, backend));
    KS_FOR_EACH (const GPtrArray, own, backends) {
        const char *least = total_text(own, &ends[0]), *most = total_text(own, &ends[1]);
        g_string_append_printf(text, "%s%s %s", text->len ? ", " : "",
                               ((const KsCase *)own->pdata[0])->backend, least);
        if (least != most)
            g_string_append_printf(text, " to %s", most);
    }
    return ks_intern(text->str);
}
