#include "measure/timing.h"

#include "measure/meter.h"
#include "measure/stats.h"
#include "model/clock.h"

#define HOST_WARMUP_S 20e-3   /* for thread pools to start and a core's clock to rise */
#define HOST_SAMPLING_S 10e-3 /* spans several of the scheduler's ticks */
#define FEW_SAMPLES 3         /* slow calls get this many if they fit in OVERTIME times max_time */
#define OVERTIME 5
#define MAX_BURST_SAMPLES 100000
#define MAX_SUSTAINED_SAMPLES 8192

/* Where each sample draws its places in the cache anew, they can fall into two humps. Their median
 * would then never settle, as the means of several do. */
#define MAX_DRAWN_SAMPLES 24

#define COOL_DOWN_S 1.0
#define PROGRESS_S 1.0

/* When it is full, neighbours are merged, and so are the sampler's samples from then on. */
typedef struct {
    KsSampler *sampler;
    GArray *samples_s;
    guint capacity;
    int64_t merged, pending; /* of the sampler's, in each of ours and in the next */
    double pending_sum_s;
    double start_s, reported_s; /* by the sampler's clock */
} Series;

static Series series_new(KsSampler *sampler)
{
    gboolean is_counted = sampler->active->spec->samples >= 0;
    guint capacity = is_counted           ? G_MAXUINT
                     : sampler->sustained ? MAX_SUSTAINED_SAMPLES
                     : sampler->rewarms   ? MAX_DRAWN_SAMPLES
                                          : MAX_BURST_SAMPLES;
    return (Series){sampler, g_array_new(FALSE, FALSE, sizeof(double)), capacity, 1,
                    .start_s = sampler->clock_s};
}

static void series_clear(Series *series)
{
    g_array_unref(series->samples_s);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Series, series_clear)

static void series_append(Series *series, double call_s)
{
    series->pending_sum_s += call_s;
    if (++series->pending < series->merged)
        return;
    double mean_s = series->pending_sum_s / series->merged;
    series->pending_sum_s = series->pending = 0;
    if (g_array_append_val(series->samples_s, mean_s)->len < series->capacity)
        return;
    double *sample_s = (double *)series->samples_s->data;
    for (size_t i = 0; i < series->capacity / 2; i++)
        sample_s[i] = (sample_s[2 * i] + sample_s[2 * i + 1]) / 2;
    g_array_set_size(series->samples_s, series->capacity / 2);
    series->merged *= 2;
}

static void report_progress(Series *series)
{
    const KsSampler *sampler = series->sampler;
    double interval_s = fmin(PROGRESS_S, sampler->active->spec->timeout_s / 4);
    if (!sampler->sustained || sampler->clock_s < series->reported_s + interval_s)
        return;
    series->reported_s = sampler->clock_s;
    ks_report_progress(sampler->active);
}

/* Adds one sample; or, if it was too short to time, starts the series again with longer ones. Past
 * the first second, a short one is kept, so that hours are not lost to it. */
static ks_status add_sample(Series *series)
{
    KsSampler *sampler = series->sampler;
    double call_s = 0;
    KS_TRY(ks_sampler_take(sampler, &call_s));
    report_progress(series);
    gboolean is_young =
        series->samples_s->len < FEW_SAMPLES || sampler->clock_s < series->start_s + 1;
    if (is_young && series->merged == 1 && ks_sampler_fit(sampler, call_s)) {
        g_array_set_size(series->samples_s, 0);
        series->start_s = sampler->clock_s;
    } else {
        series_append(series, call_s);
    }
    return KS_OK;
}

/* Takes at least one sample that is long enough, and throws them away. */
static ks_status run_for(KsSampler *sampler, double duration_s)
{
    g_auto(Series) scrap = series_new(sampler);
    double until_s = sampler->clock_s + duration_s;
    while (scrap.samples_s->len == 0 || sampler->clock_s < until_s)
        KS_TRY(add_sample(&scrap));
    return KS_OK;
}

/* A library's lazy loading cannot be recorded, so the device timer always needs one call first. */
ks_status ks_warm_up(KsSampler *sampler)
{
    const KsCase *spec = sampler->active->spec;
    int64_t calls = spec->warmup < 0 ? 1 : MAX(spec->warmup, sampler->on_device);
    for (int64_t call = 0; call < calls; call++)
        KS_TRY(ks_sampler_call(sampler));
    KS_TRY(ks_sampler_try_recording(sampler));
    if (spec->warmup >= 0)
        return KS_OK;
    gboolean is_host = sampler->active->device->is_host;
    return run_for(sampler, is_host ? fmin(HOST_WARMUP_S, spec->max_time_s) : 0);
}

static KsSummary summarise(const Series *series)
{
    return ks_summarise((const double *)series->samples_s->data, series->samples_s->len);
}

static gboolean is_time_up(const Series *series, double duration_s)
{
    guint count = series->samples_s->len;
    return count > 0 && series->sampler->clock_s - series->start_s >=
                            duration_s * (count < FEW_SAMPLES ? OVERTIME : 1);
}

static ks_status sample_until_precise(Series *series)
{
    const KsSampler *sampler = series->sampler;
    const KsCase *spec = sampler->active->spec;
    double least_s = sampler->active->device->is_host ? HOST_SAMPLING_S : 0;
    for (int64_t look = ks_next_look(0); !is_time_up(series, spec->max_time_s);) {
        KS_TRY(add_sample(series));
        int64_t taken = series->samples_s->len * series->merged;
        if (taken < look || sampler->clock_s - series->start_s < least_s)
            continue;
        KsSummary summary = summarise(series);
        if (ks_summary_may_stop(&summary, spec->precision))
            break;
        look = ks_next_look(taken);
    }
    return KS_OK;
}

/* At its power cap, a GPU's rate swings with a period of one second. */
static double sustained_duration_s(const KsCase *spec)
{
    return spec->max_time_s < 1 ? spec->max_time_s : ceil(spec->max_time_s);
}

static ks_status sample_as_asked(Series *series)
{
    const KsCase *spec = series->sampler->active->spec;
    if (spec->samples < 0 && !series->sampler->sustained)
        return sample_until_precise(series);
    while (spec->samples < 0 ? !is_time_up(series, sustained_duration_s(spec))
                             : series->samples_s->len < spec->samples)
        KS_TRY(add_sample(series));
    return KS_OK;
}

static ks_status sample_with_sensors(Series *series, KsResult *result)
{
    KsOpenDevice *device = series->sampler->active->device;
    KsMeter *meter = series->sampler->sustained ? ks_meter_start(device) : NULL;
    ks_status status = sample_as_asked(series);
    if (meter) {
        ks_meter_stop(meter, result);
        device->cool_at_s = ks_now_s() + COOL_DOWN_S;
    } else {
        ks_meter_read_once(device, result);
    }
    return status;
}

static void set_times(KsResult *result, Series *series)
{
    const KsSampler *sampler = series->sampler;
    KsSummary summary = summarise(series);
    result->timed_by = sampler->on_device ? "graph" : sampler->spans ? "span" : "sync";
    ks_message *remark = &sampler->active->task.remark;
    if (sampler->spans && !remark->text[0])
        ks_fail(remark, KS_OK,
                "cannot be recorded, so the time includes the host's part of the call");
    result->time_s = result->median_s = summary.median;
    result->mean_s = summary.mean;
    result->min_s = summary.min;
    result->max_s = summary.max;
    result->stddev_s = summary.stddev;
    result->ci_low_s = summary.low;
    result->ci_high_s = summary.high;
    result->converged = ks_summary_converged(&summary, result->spec.precision);
    result->calls_per_sample = sampler->calls * series->merged;
    result->sample_count = series->samples_s->len;
    result->samples_s = g_array_steal(series->samples_s, NULL);
    if (!sampler->sustained)
        return;
    double margin_s = ks_margin_of_mean(result->samples_s, result->sample_count,
                                        sampler->clock_s - series->start_s);
    result->time_s = summary.mean;
    result->ci_low_s = isnan(margin_s) ? NAN : fmax(summary.min, summary.mean - margin_s);
    result->ci_high_s = isnan(margin_s) ? NAN : fmin(summary.max, summary.mean + margin_s);
    result->converged = margin_s <= result->spec.precision * summary.mean;
}

static ks_status set_clock(KsSampler *sampler)
{
    sampler->clock_s = ks_now_s() - sampler->active->start_s;
    return ks_agree_on(sampler->active, KS_OK, &sampler->clock_s, 1);
}

ks_status ks_time_samples(KsSampler *sampler, KsResult *result)
{
    const KsListener *listener = &sampler->active->device->listener;
    if (listener->await_start)
        listener->await_start(listener->data);
    KS_TRY(set_clock(sampler));
    if (sampler->sustained)
        KS_TRY(run_for(sampler, KS_LEAD_IN_S));
    result->setup_s = sampler->clock_s;
    g_auto(Series) series = series_new(sampler);
    KS_TRY(sample_with_sensors(&series, result));
    set_times(result, &series);
    return KS_OK;
}
