#include "executor/run_case.h"

#include "check/check.h"
#include "executor/busy_cores.h"
#include "measure/heap.h"
#include "measure/operands.h"
#include "measure/timing.h"
#include "model/clock.h"
#include "model/scalar.h"

#define CLOCK_RECOVERY_S 0.2

static ks_status bind_options(KsActiveCase *active)
{
    const ks_param *options = active->impl->options;
    ks_binding_init(&active->options, options);
    active->task.options = active->options.view;
    for (int i = 0; options[i].name; i++) {
        const char *text = ks_words_lookup(active->spec->options, options[i].name);
        g_autoptr(GError) error = NULL;
        if (!text && options[i].required)
            return ks_fail(&active->task.why, KS_ERROR, "opt.%s must be given", options[i].name);
        if (text && !ks_scalar_parse(&options[i], text, &active->options.values[i], &error))
            return ks_fail(&active->task.why, KS_ERROR, "opt.%s: %s", options[i].name,
                           error->message);
    }
    return KS_OK;
}

static ks_status check_settings(KsActiveCase *active)
{
    const KsCase *spec = active->spec;
    const KsOpenDevice *device = active->device;
    ks_message *why = &active->task.why;
    if (spec->threads > device->threads)
        return ks_fail(why, KS_UNSUPPORTED, "threads=%d, and this device has %d core%s",
                       (int)spec->threads, device->threads, device->threads == 1 ? "" : "s");
    if (ks_checks_every_call(active) && !device->backend->digest)
        return ks_fail(why, KS_UNSUPPORTED, "backend %s has no digest, which verify=every needs",
                       spec->backend);
    gboolean only_reads =
        g_str_equal(spec->residency, "resident") || g_str_equal(spec->residency, "upload");
    if (active->problem.op->keeps_outputs && !only_reads)
        return ks_fail(why, KS_UNSUPPORTED,
                       "op %s leaves its results with PyTorch, so it has no residency=alloc or "
                       "roundtrip",
                       spec->op);
    gboolean device_timer = g_str_equal(spec->timer, "device") && !device->is_host;
    if (device_timer && !g_str_equal(spec->residency, "resident"))
        return ks_fail(why, KS_UNSUPPORTED, "timer=device times only residency=resident");
    if (device_timer && !device->backend->record)
        return ks_fail(why, KS_UNSUPPORTED, "backend %s has no device timer", spec->backend);
    if (g_str_equal(spec->cache, "cold") && !device->backend->evict)
        return ks_fail(why, KS_UNSUPPORTED, "backend %s cannot evict its cache", spec->backend);
    return KS_OK;
}

/* An implementation that is older than a parameter would compute another problem. */
static ks_status check_opt_ins(KsActiveCase *active)
{
    const ks_param *params = active->problem.op->params;
    const char *const *handled = active->impl->handles;
    for (int i = 0; params[i].name; i++)
        if (params[i].opt_in && !ks_is_fallback(&params[i], active->problem.params.values[i]) &&
            !(handled && g_strv_contains(handled, params[i].name)))
            return ks_fail(&active->task.why, KS_UNSUPPORTED,
                           "this implementation does not handle %s; one that does names it in "
                           "`handles`, or in Python takes it as a keyword",
                           params[i].name);
    return KS_OK;
}

/* All that can turn a case away before it takes memory. */
static ks_status admit(KsActiveCase *active, const KsImplEntry *entry)
{
    const KsOpenDevice *device = active->device;
    ks_message *why = &active->task.why;
    if (!device->backend)
        return ks_fail(why, device->failure, "%s", device->why.text);
    g_autoptr(GError) error = NULL;
    active->impl = ks_impl_load(entry, &error);
    const ks_op *op = active->impl ? ks_op_load(device->registry, entry->op, &error) : NULL;
    if (!op)
        return ks_fail(why, KS_UNAVAILABLE, "%s", error->message);

    ks_problem_init_from_case(&active->problem, op, active->spec);
    if (active->team) {
        active->task.group = &active->team->group;
        active->problem.problem.rank = active->team->group.rank;
        active->problem.problem.ranks = active->team->group.ranks;
    }
    const ks_backend *backend = device->backend;
    active->problem.problem.free_bytes = device->is_host       ? device->host_memory_bytes
                                         : backend->free_bytes ? backend->free_bytes(device->handle)
                                                               : 0;
    active->task.data = active->impl->data;
    KS_TRY(ks_problem_describe(&active->problem, why));
    for (int i = active->problem.input_count; i < active->problem.work.operand_count; i++)
        if (!active->problem.operands[i].reference && !op->check)
            return ks_fail(why, KS_ERROR, "op %s has no reference or checker for its output",
                           op->name);
    KS_TRY(check_settings(active));
    KS_TRY(check_opt_ins(active));
    KS_TRY(bind_options(active));
    KS_TRY(op->begin ? op->begin(&active->task, backend, device->handle, device->stream) : KS_OK);
    return active->impl->supports ? active->impl->supports(&active->task) : KS_OK;
}

static ks_status prepare(KsActiveCase *active)
{
    KS_TRY(ks_sync_device(active));
    if (!active->impl->prepare)
        return KS_OK;
    KS_TRY(active->impl->prepare(&active->task, ks_operands_given(active->operands),
                                 active->device->stream));
    KS_TRY(ks_sync_device(active));
    return ks_operands_reset(active->operands, 1, KS_ACTIVATIONS | KS_WEIGHTS);
}

/* What filling leaves in a GPU's cache can outlast every call, and move a streaming kernel's time
 * by 5% from one case to the next. */
static ks_status clear_cache(KsActiveCase *active)
{
    const KsOpenDevice *device = active->device;
    if (device->is_host || !device->backend->evict || active->problem.work.operand_count == 0)
        return KS_OK;
    return KS_CALL_BACKEND(active, evict);
}

/* A clock that the warm-up has pulled down slows launches too, but recovers. */
static gboolean stays_slowed(const KsOpenDevice *device)
{
    if (!device->backend->is_slowed || !device->backend->is_slowed(device->handle))
        return FALSE;
    ks_sleep_s(CLOCK_RECOVERY_S);
    return device->backend->is_slowed(device->handle);
}

/* Each case is timed as it would be in a process of its own. Its warm-up may be what completes the
 * harm that earlier cases began. */
static ks_status require_full_speed(KsActiveCase *active)
{
    KsOpenDevice *device = active->device;
    device->needs_restart = device->may_restart && stays_slowed(device);
    if (!device->needs_restart)
        return KS_OK;
    return ks_fail(&active->task.why, KS_ERROR, "the executor's launches have become slower");
}

/* A row whose cores other programs took is marked as one whose device other ranks had. */
static ks_status time_samples(KsSampler *sampler, KsResult *result)
{
    KsActiveCase *active = sampler->active;
    KsCoreUse before = ks_core_use(active);
    KS_TRY(ks_time_samples(sampler, result));
    double were_busy = !result->shared && ks_cores_were_busy(sampler, before, result);
    KS_TRY(ks_agree_on(active, KS_OK, &were_busy, 1));
    if (!were_busy)
        return KS_OK;
    result->shared = TRUE;
    return ks_fail(&active->task.remark, KS_OK, KS_BUSY_CORES);
}

static ks_status time_and_check(KsActiveCase *active, KsResult *result)
{
    g_auto(KsSampler) sampler;
    ks_sampler_init(&sampler, active);
    KsCheck check;
    KS_TRY(ks_check_begin(&check, &sampler, result));
    KS_TRY(ks_agree(active, clear_cache(active)));
    G_GNUC_UNUSED g_autoptr(KsSettledHeap) heap = active->team ? NULL : ks_heap_settle();
    KS_TRY(ks_warm_up(&sampler));
    KS_TRY(require_full_speed(active));
    KS_TRY(ks_check_every_call(&check));
    return ks_check_end(&check, time_samples(&sampler, result));
}

static ks_status run_on_operands(KsActiveCase *active, const KsImplEntry *entry, KsResult *result)
{
    KS_TRY(ks_agree(active, ks_operands_reserve(active->operands, 1)));
    ks_status status = ks_agree(active, prepare(active));
    if (status == KS_OK)
        status = time_and_check(active, result);
    result->library = ks_impl_library(entry);
    result->algorithm = ks_intern(active->task.algorithm.text);
    ks_message why = active->task.why;
    if (active->impl->release)
        active->impl->release(&active->task);
    active->task.why = why;
    return status;
}

static ks_status admit_and_run(KsActiveCase *active, KsResult *result)
{
    const KsCase *spec = active->spec;
    const KsImplEntry *entry =
        ks_registry_impl(active->device->registry, spec->op, spec->backend, spec->impl);
    KS_TRY(ks_agree(active, admit(active, entry)));
    ks_operands_init(active);
    ks_status status = run_on_operands(active, entry, result);
    ks_operands_clear(active);
    return status;
}

static void report_one_step(KsResult *result, int64_t steps)
{
    double *times_s[] = {&result->time_s, &result->median_s, &result->mean_s,   &result->min_s,
                         &result->max_s,  &result->stddev_s, &result->ci_low_s, &result->ci_high_s};
    for (size_t i = 0; i < G_N_ELEMENTS(times_s); i++)
        *times_s[i] /= steps;
    for (int64_t i = 0; i < result->sample_count; i++)
        result->samples_s[i] /= steps;
    result->calls_per_sample *= steps;
}

/* A collective's work depends on its group, which the sweep did not know. */
static void set_rates(KsResult *result, const KsActiveCase *active)
{
    const ks_work *work = &active->problem.work;
    result->spec.flop_count = llround(work->flop_count);
    result->spec.byte_count = llround(work->byte_count);
    result->gflops = result->spec.flop_count / result->time_s / 1e9;
    result->gbytes_s = result->spec.byte_count / result->time_s / 1e9;
    result->busbw_gbytes_s = active->team ? result->gbytes_s * work->bus_factor : NAN;
    result->energy_j = result->power_w * result->time_s;
}

static gboolean lacks_type(const KsActiveCase *active)
{
    const KsOpenDevice *device = active->device;
    return active->problem.op && device->backend->has_type &&
           !device->backend->has_type(device->handle, active->problem.problem.dtype);
}

/* Rounding to TF32 costs a product 2.6e-4 of its RMS. A library may ignore the request, and no
 * switch need show it. The largest of a few errors could be small by chance. */
static gboolean lacks_tf32_error(const KsActiveCase *active, const KsResult *result)
{
    const KsProblem *problem = &active->problem;
    return problem->problem.dtype == KS_TF32 && result->tolerance > 1e-3 &&
           result->rel_error < 1e-4 && problem->operands[problem->input_count].count >= 16;
}

/* What the harness itself has to say of an ok row, or NULL. */
static const char *doubt_about(const KsActiveCase *active, const KsResult *result)
{
    if (active->team && active->team->group.ranks == 1)
        return "one member, so nothing was communicated";
    if (result->checked_share < 1)
        return "only part of the output was checked, since the op's reference is slow; "
               "verify=full checks all";
    if (lacks_tf32_error(active, result))
        return "its error is as small as f32's, so the library has not used TF32";
    return NULL;
}

static const char *remark_on(const KsActiveCase *active, const KsResult *result)
{
    const char *doubt = doubt_about(active, result), *remark = active->task.remark.text;
    return doubt ? ks_intern_printf("%s%s%s", doubt, *remark ? "; " : "", remark) : remark;
}

void ks_run_case(KsOpenDevice *device, const KsTeam *team, KsResult *result)
{
    KsActiveCase active = {
        .device = device, .team = team, .spec = &result->spec, .start_s = ks_now_s()};
    active.task = (ks_task){.problem = &active.problem.problem,
                            .work = &active.problem.work,
                            .threads = device->threads};
    ks_status status = admit_and_run(&active, result);
    if (status == KS_OK && !(result->time_s > 0))
        status = ks_fail(&active.task.why, KS_ERROR,
                         "the timer saw no work; is it on the stream given?");
    report_one_step(result, MAX(active.problem.work.steps, 1));
    if (status == KS_OK)
        set_rates(result, &active);
    gboolean no_type = status == KS_UNSUPPORTED && lacks_type(&active);
    ks_result_set_status(result, no_type ? KS_NO_TYPE : MIN((guint)status, KS_ERROR),
                         status == KS_OK ? remark_on(&active, result) : active.task.why.text);
    result->setup_s += device->unreported_setup_s;
    device->unreported_setup_s = 0;
}
