#include "measure/measure.h"

#include "measure/check.h"
#include "measure/operands.h"
#include "measure/timing.h"
#include "model/clock.h"
#include "model/scalar.h"

static ks_status bind_options(KsTrial *trial)
{
    const ks_param *options = trial->impl->options;
    ks_binding_init(&trial->options, options);
    trial->task.options = trial->options.view;
    for (int i = 0; options[i].name; i++) {
        const char *text = ks_words_lookup(trial->spec->options, options[i].name);
        g_autoptr(GError) error = NULL;
        if (!text && options[i].required)
            return ks_fail(&trial->task.why, KS_ERROR, "opt.%s must be given", options[i].name);
        if (text && !ks_scalar_parse(&options[i], text, &trial->options.values[i], &error))
            return ks_fail(&trial->task.why, KS_ERROR, "opt.%s: %s", options[i].name,
                           error->message);
    }
    return KS_OK;
}

static ks_status check_settings(KsTrial *trial)
{
    const KsCase *spec = trial->spec;
    const KsBench *bench = trial->bench;
    ks_message *why = &trial->task.why;
    if (spec->threads > bench->threads)
        return ks_fail(why, KS_UNSUPPORTED, "threads=%d, and this device has %d core%s",
                       (int)spec->threads, bench->threads, bench->threads == 1 ? "" : "s");
    if (ks_trial_checks_every_call(trial) && !bench->backend->digest)
        return ks_fail(why, KS_UNSUPPORTED, "backend %s has no digest, which verify=every needs",
                       spec->backend);
    gboolean device_timer = g_str_equal(spec->timer, "device") && !bench->is_host;
    if (device_timer && !g_str_equal(spec->residency, "resident"))
        return ks_fail(why, KS_UNSUPPORTED, "timer=device times only residency=resident");
    if (device_timer && !bench->backend->record)
        return ks_fail(why, KS_UNSUPPORTED, "backend %s has no device timer", spec->backend);
    if (g_str_equal(spec->cache, "cold") && !bench->backend->evict)
        return ks_fail(why, KS_UNSUPPORTED, "backend %s cannot evict its cache", spec->backend);
    return KS_OK;
}

/* All that can turn a case away before it takes memory. */
static ks_status admit(KsTrial *trial, const KsImplEntry *entry)
{
    const KsBench *bench = trial->bench;
    ks_message *why = &trial->task.why;
    if (!bench->backend)
        return ks_fail(why, bench->failure, "%s", bench->why.text);
    g_autoptr(GError) error = NULL;
    trial->impl = ks_impl_load(entry, &error);
    if (!trial->impl)
        return ks_fail(why, KS_UNAVAILABLE, "%s", error->message);

    const ks_op *op = ks_registry_op(bench->registry, trial->spec->op);
    ks_problem_init_from_case(&trial->problem, op, trial->spec);
    if (trial->team) {
        trial->task.group = &trial->team->group;
        trial->problem.problem.rank = trial->team->group.rank;
        trial->problem.problem.ranks = trial->team->group.ranks;
    }
    const ks_backend *backend = bench->backend;
    trial->problem.problem.free_bytes = bench->is_host        ? bench->host_memory_bytes
                                        : backend->free_bytes ? backend->free_bytes(bench->device)
                                                              : 0;
    trial->task.data = trial->impl->data;
    KS_TRY(ks_problem_describe(&trial->problem, why));
    for (int i = trial->problem.input_count; i < trial->problem.work.operand_count; i++)
        if (!trial->problem.operands[i].reference)
            return ks_fail(why, KS_ERROR, "op %s has no reference to check its output by",
                           op->name);
    KS_TRY(check_settings(trial));
    KS_TRY(bind_options(trial));
    return trial->impl->supports ? trial->impl->supports(&trial->task) : KS_OK;
}

static ks_status prepare(KsTrial *trial)
{
    KS_TRY(ks_trial_sync(trial));
    if (!trial->impl->prepare)
        return KS_OK;
    KS_TRY(trial->impl->prepare(&trial->task, ks_operands_given(trial->operands),
                                trial->bench->stream));
    KS_TRY(ks_trial_sync(trial));
    return ks_operands_reset(trial->operands, 1, KS_ACTIVATIONS | KS_WEIGHTS);
}

/* What filling leaves in a GPU's cache can outlast every call, and move a streaming kernel's time
 * by 5% from one case to the next. */
static ks_status clear_cache(KsTrial *trial)
{
    const KsBench *bench = trial->bench;
    if (bench->is_host || !bench->backend->evict || trial->problem.work.operand_count == 0)
        return KS_OK;
    return bench->backend->evict(bench->device, &trial->task.why);
}

static ks_status time_and_check(KsTrial *trial, KsResult *result)
{
    g_auto(KsSampler) sampler;
    ks_sampler_init(&sampler, trial);
    KsCheck check;
    KS_TRY(ks_check_begin(&check, &sampler, result));
    KS_TRY(ks_trial_agree(trial, clear_cache(trial), NULL, 0));
    KS_TRY(ks_warm_up(&sampler));
    KS_TRY(ks_check_watch(&check));
    return ks_check_end(&check, ks_time_samples(&sampler, result));
}

static ks_status run_on_operands(KsTrial *trial, const KsImplEntry *entry, KsResult *result)
{
    KS_TRY(ks_trial_agree(trial, ks_operands_reserve(trial->operands, 1), NULL, 0));
    ks_status status = ks_trial_agree(trial, prepare(trial), NULL, 0);
    if (status == KS_OK)
        status = time_and_check(trial, result);
    result->library = ks_impl_library(entry);
    result->algorithm = ks_intern(trial->task.algorithm.text);
    ks_message why = trial->task.why;
    if (trial->impl->release)
        trial->impl->release(&trial->task);
    trial->task.why = why;
    return status;
}

static ks_status run_trial(KsTrial *trial, KsResult *result)
{
    const KsCase *spec = trial->spec;
    const KsImplEntry *entry =
        ks_registry_impl(trial->bench->registry, spec->op, spec->backend, spec->impl);
    KS_TRY(ks_trial_agree(trial, admit(trial, entry), NULL, 0));
    ks_operands_init(trial);
    ks_status status = run_on_operands(trial, entry, result);
    ks_operands_clear(trial);
    return status;
}

/* A collective's work depends on its group, which the sweep did not know. */
static void set_rates(KsResult *result, const KsTrial *trial)
{
    const ks_work *work = &trial->problem.work;
    result->spec.flop_count = llround(work->flop_count);
    result->spec.byte_count = llround(work->byte_count);
    result->gflops = result->spec.flop_count / result->time_s / 1e9;
    result->gbytes_s = result->spec.byte_count / result->time_s / 1e9;
    result->busbw_gbytes_s = trial->team ? result->gbytes_s * work->bus_factor : NAN;
    result->energy_j = result->power_w * result->time_s;
}

void ks_measure(KsBench *bench, const KsTeam *team, KsResult *result)
{
    KsTrial trial = {.bench = bench, .team = team, .spec = &result->spec, .start_s = ks_now_s()};
    trial.task = (ks_task){
        .problem = &trial.problem.problem, .work = &trial.problem.work, .threads = bench->threads};
    ks_status status = run_trial(&trial, result);
    if (status == KS_OK && !(result->time_s > 0))
        status =
            ks_fail(&trial.task.why, KS_ERROR, "the timer saw no work; is it on the stream given?");
    if (status == KS_OK)
        set_rates(result, &trial);
    const char *remark = team && team->group.ranks == 1 ? "one member, so nothing was communicated"
                                                        : trial.task.remark.text;
    ks_result_set_status(result, MIN((guint)status, KS_ERROR),
                         status == KS_OK ? remark : trial.task.why.text);
    result->setup_s += bench->unreported_setup_s;
    bench->unreported_setup_s = 0;
}
