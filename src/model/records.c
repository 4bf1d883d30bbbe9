#include "model/records.h"

#include "model/secrets.h"

const char *const ks_status_names[] = {"ok",    "unsupported", "unavailable", "oom",
                                       "wrong", "timeout",     "crashed",     "error"};

static const struct {
    const char *name;
    ks_status status;
} reason_table[] = {
    [KS_OK] = {"", KS_OK},
    [KS_UNSUPPORTED] = {"refused", KS_UNSUPPORTED},
    [KS_NO_TYPE] = {"no_type", KS_UNSUPPORTED},
    [KS_UNAVAILABLE] = {"no_library", KS_UNAVAILABLE},
    [KS_NO_DEVICE] = {"no_device", KS_UNAVAILABLE},
    [KS_NO_GROUP] = {"no_group", KS_UNAVAILABLE},
    [KS_TOO_MANY_PAIRS] = {"too_many_pairs", KS_UNAVAILABLE},
    [KS_OOM] = {"memory", KS_OOM},
    [KS_WRONG] = {"check", KS_WRONG},
    [KS_TIMEOUT] = {"time_limit", KS_TIMEOUT},
    [KS_CRASHED] = {"crash", KS_CRASHED},
    [KS_JOB_ENDED] = {"job_ended", KS_CRASHED},
    [KS_JOB_ENDED_TWICE] = {"job_ended_twice", KS_CRASHED},
    [KS_ERROR] = {"error", KS_ERROR},
    [KS_DEVICE_RETIRED] = {"device_retired", KS_ERROR},
    [KS_RANK_LOST] = {"rank_lost", KS_ERROR},
    [KS_INTERRUPTED] = {"interrupted", KS_ERROR},
};

KsResult *ks_result_new(const KsCase *spec)
{
    KsResult *result = ks_record_new(&ks_result_schema);
    if (spec) {
        result->spec = *spec;
        result->spec.params = g_memdup2(spec->params, spec->param_count * sizeof *spec->params);
    }
    return result;
}

KsResult *ks_result_copy(const KsResult *result)
{
    KsResult *copy = g_memdup2(result, sizeof *result);
    copy->spec.params =
        g_memdup2(result->spec.params, result->spec.param_count * sizeof(KsNamedValue));
    copy->samples_s = g_memdup2(result->samples_s, result->sample_count * sizeof(double));
    return copy;
}

void ks_case_free(KsCase *spec)
{
    if (spec)
        g_free(spec->params);
    g_free(spec);
}

void ks_result_free(KsResult *result)
{
    if (!result)
        return;
    g_free(result->spec.params);
    g_free(result->samples_s);
    g_free(result);
}

gboolean ks_record_lookup(const KsSchema *schema, const KsCase *spec, const char *name,
                          KsValue *value)
{
    for (int i = 0; i < spec->param_count; i++) {
        if (g_str_equal(spec->params[i].name, name)) {
            *value = spec->params[i].value;
            return TRUE;
        }
    }
    const KsField *field = ks_schema_find(schema, name);
    if (field) {
        *value = ks_field_get(field, spec);
        return TRUE;
    }
    if (!ks_is_word_key(name))
        return FALSE;
    const char *words = g_str_has_prefix(name, KS_OPTION_PREFIX) ? spec->options : spec->env;
    *value = (KsValue){KS_TEXT, .text = ks_words_lookup(words, strchr(name, '.') + 1)};
    return value->text != NULL;
}

gboolean ks_case_lookup(const KsCase *spec, const char *name, KsValue *value)
{
    return ks_record_lookup(&ks_case_schema, spec, name, value);
}

void ks_result_set_status(KsResult *result, int reason, const char *message)
{
    ks_status status = reason_table[reason].status;
    g_autofree char *line = g_strdelimit(g_strndup(message, sizeof(ks_message)), "\r\n\t", ' ');
    result->status = g_intern_static_string(ks_status_names[status]);
    result->reason = g_intern_static_string(reason_table[reason].name);
    result->message = ks_redact(line);
    if (status == KS_OK)
        return;
    result->median_s = result->mean_s = result->min_s = result->max_s = result->stddev_s = NAN;
    result->time_s = result->ci_low_s = result->ci_high_s = NAN;
    result->gflops = result->gbytes_s = result->busbw_gbytes_s = result->energy_j = NAN;
    result->converged = result->sample_count = result->calls_per_sample = 0;
    g_clear_pointer(&result->samples_s, g_free);
}

const char *ks_result_device_key(const KsResult *result)
{
    KsValue group;
    if (!*result->members)
        return g_str_equal(result->mode, "replicate") ? result->uuid : result->model;
    gboolean is_world = ks_case_lookup(&result->spec, "group", &group) && group.type == KS_TEXT &&
                        g_str_equal(group.text, "world");
    return is_world ? "world" : result->members;
}

ks_status ks_result_status(const KsResult *result)
{
    for (ks_status status = KS_OK; status < KS_ERROR; status++)
        if (g_str_equal(result->status, ks_status_names[status]))
            return status;
    return KS_ERROR;
}

const char *ks_reason_name(int reason)
{
    return reason_table[reason].name;
}

int ks_result_reason(const KsResult *result)
{
    for (int reason = KS_ERROR + 1; reason < (int)G_N_ELEMENTS(reason_table); reason++)
        if (g_str_equal(result->reason, reason_table[reason].name))
            return reason;
    return ks_result_status(result);
}

const char *ks_throttle_words(unsigned reasons)
{
    static const char *const words[] = {"power_cap", "thermal", "power_brake", "slowdown",
                                        "clock_setting"};
    g_autoptr(GString) text = g_string_new("");
    for (size_t bit = 0; bit < G_N_ELEMENTS(words); bit++)
        if (reasons >> bit & 1)
            g_string_append_printf(text, "%s%s", text->len ? " " : "", words[bit]);
    return ks_intern(text->str);
}

gboolean ks_throttle_is_abnormal(const char *words)
{
    return *words && !g_str_equal(words, "power_cap");
}
