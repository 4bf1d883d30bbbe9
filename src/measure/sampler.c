#include "measure/sampler.h"

#include "measure/operands.h"
#include "model/clock.h"

#define HOST_SAMPLE_S 100e-6
#define HOST_COPIES_SAMPLE_S 10e-6 /* many copies of an operand would not stay in a CPU's cache */
#define DEVICE_SAMPLE_S 300e-6     /* too short for the power cap to answer */
#define SUSTAINED_SAMPLE_S 10e-3
#define SUSTAINED_DEVICE_SAMPLE_S 40e-3 /* a GPU idles for 0.3 ms or more between replays */
#define MAX_HOST_CALLS 1000000
#define MAX_RECORDED_CALLS 128 /* each costs microseconds to record */
#define MAX_SUSTAINED_RECORDED_CALLS 2048

#define IDLE_WAITS 8

#define REST_PER_WORK 1.0
#define MAX_REST_S 0.2
#define SPIN_S 2e-3 /* the end of a rest: a core that has just woken launches slowly */

static double idle_wait_s(KsActiveCase *active)
{
    double least_s = INFINITY;
    for (int i = 0; i < IDLE_WAITS; i++) {
        double start_s = ks_now_s();
        ks_sync_device(active);
        least_s = fmin(least_s, ks_now_s() - start_s);
    }
    return least_s;
}

void ks_sampler_init(KsSampler *sampler, KsActiveCase *active)
{
    const KsCase *spec = active->spec;
    int64_t rotation = ks_operands_rotation(active->operands);
    gboolean device_timer = g_str_equal(spec->timer, "device") && active->device->backend->record;
    *sampler = (KsSampler){
        .active = active,
        .on_device = device_timer && !active->task.waits,
        .spans = device_timer && active->task.waits,
        .wait_s = device_timer && active->task.waits ? idle_wait_s(active) : 0,
        .evicts = g_str_equal(spec->cache, "cold") && !rotation,
        .sustained = g_str_equal(spec->load, "sustained"),
        .calls = MAX(rotation, 1),
        .call_limit = MAX_HOST_CALLS,
        .target_s = HOST_SAMPLE_S,
    };
    sampler->paced = !sampler->sustained && !active->device->is_host && !active->team;
    int64_t copies = ks_operands_call_limit(active->operands);
    if (sampler->on_device) {
        sampler->target_s = DEVICE_SAMPLE_S;
        sampler->call_limit =
            sampler->sustained ? MAX_SUSTAINED_RECORDED_CALLS : MAX_RECORDED_CALLS;
    }
    /* Where operands come to lie in a GPU's cache is chance. It moves a short kernel's time by up
     * to 5%, and lasts until they are evicted: so each sample draws anew, or all would agree on one
     * draw. A sustained sample is long enough to warm the cache itself. */
    gboolean draws = sampler->on_device && !active->team && copies == INT64_MAX &&
                     active->device->backend->evict && active->problem.work.operand_count > 0;
    sampler->rewarms = draws && sampler->paced;
    sampler->evicts |= draws && sampler->sustained;
    if (active->device->is_host && copies != INT64_MAX)
        sampler->target_s = HOST_COPIES_SAMPLE_S;
    else if (sampler->sustained)
        sampler->target_s = sampler->on_device ? SUSTAINED_DEVICE_SAMPLE_S : SUSTAINED_SAMPLE_S;
    sampler->call_limit = MIN(sampler->call_limit, copies);
    sampler->call_limit -= sampler->call_limit % sampler->calls;
}

KsSampler ks_sampler_of_single_calls(const KsSampler *sampler)
{
    return (KsSampler){sampler->active, sampler->on_device, .wait_s = sampler->wait_s, .calls = 1,
                       .clock_s = sampler->clock_s};
}

void ks_sampler_clear(KsSampler *sampler)
{
    const KsOpenDevice *device = sampler->active->device;
    if (sampler->recording)
        device->backend->forget(device->handle, g_steal_pointer(&sampler->recording));
}

/* Every sample gets the same rest, since even a short one changes the next sample's time. It runs
 * from the end of the last sample, of whichever case, so the host's own work is part of it. */
static void rest(const KsSampler *sampler)
{
    if (!sampler->paced)
        return;
    double until_s = sampler->active->device->cool_at_s;
    ks_sleep_s(until_s - ks_now_s() - SPIN_S);
    while (ks_now_s() < until_s)
        continue;
}

/* The call has run before, so what it refuses here is to be recorded. */
static ks_status enqueue(void *context)
{
    const KsSampler *sampler = context;
    sampler->active->task.is_recorded = true;
    ks_status status = ks_operands_run(sampler->active->operands, sampler->calls, FALSE);
    sampler->active->task.is_recorded = false;
    return status == KS_UNSUPPORTED ? KS_ERROR : status;
}

/* The members of a team could fail apart, and leave their library out of step. */
ks_status ks_sampler_try_recording(KsSampler *sampler)
{
    KsActiveCase *active = sampler->active;
    if (!sampler->on_device || active->team)
        return KS_OK;
    KS_TRY(ks_operands_reserve(active->operands, sampler->calls));
    ks_status status = KS_CALL_BACKEND(active, record, enqueue, sampler, &sampler->recording);
    if (status != KS_ERROR)
        return status;
    active->task.waits = true;
    ks_sampler_init(sampler, active);
    return ks_sampler_call(sampler);
}

/* An implementation that delivers its outputs would lose those of its recording to a plain call. */
static ks_status rewarm(KsSampler *sampler)
{
    KsActiveCase *active = sampler->active;
    double unused_s = 0;
    KS_TRY(KS_CALL_BACKEND(active, evict));
    if (!active->impl->deliver)
        return ks_operands_run(active->operands, 1, FALSE);
    return KS_CALL_BACKEND(active, replay, sampler->recording, &unused_s);
}

/* All that comes before a sample, untimed. */
static ks_status make_ready(KsSampler *sampler, int64_t calls, gboolean on_device)
{
    KsActiveCase *active = sampler->active;
    KS_TRY(ks_operands_reserve(active->operands, calls));
    if (on_device && !sampler->recording)
        KS_TRY(KS_CALL_BACKEND(active, record, enqueue, sampler, &sampler->recording));
    if (sampler->rewarms && sampler->paced && calls > 1)
        KS_TRY(rewarm(sampler));
    rest(sampler);
    KS_TRY(ks_operands_reset(active->operands, calls, KS_CONSUMED));
    if (sampler->evicts)
        KS_TRY(KS_CALL_BACKEND(active, evict));
    return ks_sync_device(active);
}

static ks_status time_calls(KsSampler *sampler, int64_t calls, gboolean on_device,
                            double *elapsed_s)
{
    KsActiveCase *active = sampler->active;
    if (on_device)
        return KS_CALL_BACKEND(active, replay, sampler->recording, elapsed_s);
    double start_s = ks_now_s();
    ks_status status = ks_operands_run(active->operands, calls, TRUE);
    *elapsed_s = fmax(ks_now_s() - start_s - calls * sampler->wait_s, 1e-9);
    return status;
}

/* The first agreement is the team's starting line, and the second finds its slowest member. */
static ks_status sample(KsSampler *sampler, int64_t calls, gboolean on_device, double *elapsed_s)
{
    KsActiveCase *active = sampler->active;
    KS_TRY(ks_agree(active, make_ready(sampler, calls, on_device)));
    double times_s[2] = {0};
    ks_status status = time_calls(sampler, calls, on_device, &times_s[0]);
    if (status == KS_OK && active->impl->inspect)
        status = active->impl->inspect(&active->task);
    if (status == KS_OK && sampler->inspect)
        status = sampler->inspect(sampler->inspector, calls);
    times_s[1] = ks_now_s() - active->start_s;
    status = ks_agree_on(active, status, times_s, 2);
    *elapsed_s = times_s[0];
    sampler->clock_s = times_s[1];
    return status;
}

ks_status ks_sampler_call(KsSampler *sampler)
{
    double elapsed_s = 0;
    return sample(sampler, 1, FALSE, &elapsed_s);
}

ks_status ks_sampler_take(KsSampler *sampler, double *call_s)
{
    double elapsed_s = 0;
    KS_TRY(sample(sampler, sampler->calls, sampler->on_device, &elapsed_s));
    if (sampler->paced)
        sampler->active->device->cool_at_s =
            ks_now_s() + fmin(REST_PER_WORK * elapsed_s, MAX_REST_S);
    *call_s = elapsed_s / sampler->calls;
    return KS_OK;
}

ks_status ks_sampler_take_untimed(KsSampler *sampler)
{
    double elapsed_s = 0;
    gboolean paced = sampler->paced;
    sampler->paced = FALSE;
    ks_status status = sample(sampler, sampler->calls, sampler->on_device, &elapsed_s);
    sampler->paced = paced;
    return status;
}

gboolean ks_sampler_fit(KsSampler *sampler, double call_s)
{
    KsActiveCase *active = sampler->active;
    if (sampler->calls >= sampler->call_limit || call_s * sampler->calls >= sampler->target_s / 2)
        return FALSE;
    double step = fmax(ks_operands_rotation(active->operands), 1);
    double wanted = step * ceil(sampler->target_s / fmax(call_s, 1e-9) / step);
    sampler->calls = (int64_t)fmin(wanted, sampler->call_limit);
    ks_sampler_clear(sampler);
    return TRUE;
}
