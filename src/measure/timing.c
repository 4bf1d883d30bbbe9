#include "measure/timing.h"

#include "measure/meter.h"
#include "measure/stats.h"
#include "model/clock.h"

#define HOST_WARMUP_S 20e-3   /* for thread pools to start and a core's clock to rise */
#define HOST_SAMPLING_S 10e-3 /* spans several of the scheduler's ticks */
#define MAX_SAMPLES 100000
#define FEW_SAMPLES 3 /* slow calls get this many if they fit in OVERTIME times max_time */
#define OVERTIME 5

#define SETTLE_WINDOW_S 0.25
#define SETTLE_WINDOWS 4 /* this many in a row must agree */
#define SETTLE_SPREAD 0.02
#define MIN_SETTLE_S 1.5 /* an H100 takes a second to reach its power cap */
#define MAX_SETTLE_S 8.0
#define COOL_DOWN_S 1.0

/* Adds one sample; or, if it was too short to time, starts the series again with longer ones. */
static ks_status add_sample(KsSampler *sampler, GArray *samples_s)
{
    double call_s = 0;
    gboolean grown = FALSE;
    KS_TRY(ks_sampler_take(sampler, &call_s));
    KS_TRY(ks_sampler_fit(sampler, call_s, &grown));
    if (grown)
        g_array_set_size(samples_s, 0);
    else
        g_array_append_val(samples_s, call_s);
    return KS_OK;
}

/* Replaces `samples_s` by at least one sample, taken over `duration_s`. */
static ks_status sample_for(KsSampler *sampler, double duration_s, GArray *samples_s)
{
    double until_s = sampler->clock_s + duration_s;
    g_array_set_size(samples_s, 0);
    while (samples_s->len == 0 || sampler->clock_s < until_s)
        KS_TRY(add_sample(sampler, samples_s));
    return KS_OK;
}

static KsSummary summarise(const GArray *samples_s)
{
    return ks_summarise((const double *)samples_s->data, samples_s->len);
}

/* A library's lazy loading cannot be recorded, so the device timer always needs one call first. */
static ks_status warm_up(KsSampler *sampler, GArray *scrap)
{
    const KsCase *spec = sampler->trial->spec;
    int64_t calls = spec->warmup < 0 ? 1 : MAX(spec->warmup, sampler->on_device);
    for (int64_t call = 0; call < calls; call++)
        KS_TRY(ks_sampler_call(sampler));
    if (spec->warmup >= 0)
        return KS_OK;
    gboolean is_host = sampler->trial->bench->is_host;
    return sample_for(sampler, is_host ? fmin(HOST_WARMUP_S, spec->max_time_s) : 0, scrap);
}

/* Runs without rest until the rate has stopped moving, or for as long as we are willing to. */
static ks_status settle(KsSampler *sampler, GArray *scrap, gboolean *settled)
{
    double start_s = sampler->clock_s, medians_s[SETTLE_WINDOWS] = {0};
    *settled = FALSE;
    for (int window = 0; !*settled && sampler->clock_s - start_s < MAX_SETTLE_S; window++) {
        KS_TRY(sample_for(sampler, SETTLE_WINDOW_S, scrap));
        medians_s[window % SETTLE_WINDOWS] = summarise(scrap).median;
        KsSummary recent = ks_summarise(medians_s, SETTLE_WINDOWS);
        *settled = sampler->clock_s - start_s >= MIN_SETTLE_S &&
                   recent.max - recent.min <= SETTLE_SPREAD * recent.median;
    }
    return KS_OK;
}

/* A sustained load takes all of max_time, since its power needs a long look. */
static ks_status sample_adaptively(KsSampler *sampler, GArray *samples_s)
{
    const KsCase *spec = sampler->trial->spec;
    double start_s = sampler->clock_s;
    double least_s = sampler->sustained               ? spec->max_time_s
                     : sampler->trial->bench->is_host ? HOST_SAMPLING_S
                                                      : 0;
    for (int64_t look = ks_next_look(0); samples_s->len < MAX_SAMPLES;) {
        KS_TRY(add_sample(sampler, samples_s));
        double spent_s = sampler->clock_s - start_s;
        int64_t count = samples_s->len;
        if (count > 0 && spent_s >= spec->max_time_s * (count < FEW_SAMPLES ? OVERTIME : 1))
            break;
        if (count < look || spent_s < least_s)
            continue;
        KsSummary summary = summarise(samples_s);
        if (ks_summary_may_stop(&summary, spec->precision))
            break;
        look = ks_next_look(count);
    }
    return KS_OK;
}

static ks_status sample_as_asked(KsSampler *sampler, GArray *samples_s)
{
    int64_t wanted = sampler->trial->spec->samples;
    g_array_set_size(samples_s, 0);
    if (wanted < 0)
        return sample_adaptively(sampler, samples_s);
    while (samples_s->len < wanted)
        KS_TRY(add_sample(sampler, samples_s));
    return KS_OK;
}

static ks_status sample_with_sensors(KsSampler *sampler, GArray *samples_s, KsResult *result)
{
    KsBench *bench = sampler->trial->bench;
    KsMeter *meter = sampler->sustained ? ks_meter_start(bench) : NULL;
    ks_status status = sample_as_asked(sampler, samples_s);
    if (meter) {
        ks_meter_stop(meter, result);
        bench->cool_at_s = ks_now_s() + COOL_DOWN_S;
    } else {
        ks_meter_glance(bench, result);
    }
    return status;
}

ks_status ks_time_samples(KsSampler *sampler, KsResult *result)
{
    g_autoptr(GArray) samples_s = g_array_new(FALSE, FALSE, sizeof(double));
    gboolean settled = TRUE;
    KS_TRY(warm_up(sampler, samples_s));
    const KsListener *listener = &sampler->trial->bench->listener;
    if (listener->await_start)
        listener->await_start(listener->data);
    if (sampler->sustained)
        KS_TRY(settle(sampler, samples_s, &settled));
    double own_clock_s = ks_now_s() - sampler->trial->start_s;
    KS_TRY(ks_trial_agree(sampler->trial, KS_OK, &own_clock_s, 1));
    result->setup_s = sampler->clock_s = own_clock_s;
    KS_TRY(sample_with_sensors(sampler, samples_s, result));

    KsSummary summary = summarise(samples_s);
    result->median_s = summary.median;
    result->mean_s = summary.mean;
    result->min_s = summary.min;
    result->max_s = summary.max;
    result->stddev_s = summary.stddev;
    result->ci_low_s = summary.low;
    result->ci_high_s = summary.high;
    result->converged = settled && ks_summary_converged(&summary, result->spec.precision);
    result->calls_per_sample = sampler->calls;
    result->sample_count = samples_s->len;
    result->samples_s = g_array_steal(samples_s, NULL);
    return KS_OK;
}
