#include "model/fields.h"

#define FIELD(member, ...)                                                                         \
    .name = #member, .offset = offsetof(RECORD, member), .initial = {__VA_ARGS__}
#define TEXT(member, value) FIELD(member, KS_TEXT, .text = (value))
#define INTEGER(member, value) FIELD(member, KS_INTEGER, .integer = (value))
#define FLAG(member) FIELD(member, KS_FLAG, .integer = 0)
#define NUMBER(member, value) FIELD(member, KS_NUMBER, .number = (value))
#define IN_ID .in_id = TRUE

static const KsField result_fields[] = {
#define RECORD KsCase
    {TEXT(case_id, "")},
    {TEXT(problem_id, "")},
    {TEXT(sweep, "")},
    {TEXT(name, "")},
    {TEXT(op, "")},
    {TEXT(tier, "")},
    {TEXT(backend, ""), IN_ID},
    {TEXT(impl, ""), IN_ID},
    {TEXT(dtype, "f32")},
    {TEXT(problem, "")},
    {TEXT(timer, "sync"), IN_ID,
     .setting = {"timer", "the host's clock around call and sync, or the device's own",
                 KS_ONE_OF("sync", "device")}},
    {TEXT(residency, "resident"), IN_ID,
     .setting = {"residency", "what else each timed call does",
                 KS_ONE_OF("resident", "alloc", "upload", "roundtrip")}},
    {FLAG(pinned), IN_ID, .setting = {"pinned", "pin the host side of transfers", KS_BOOL}},
    {TEXT(cache, "hot"), IN_ID,
     .setting = {"cache", "cold evicts the last-level cache before each sample",
                 KS_ONE_OF("hot", "cold")}},
    {TEXT(load, "burst"), IN_ID,
     .setting = {"load", "rest between samples, or run until the rate has settled",
                 KS_ONE_OF("burst", "sustained")}},
    {INTEGER(threads, -1), IN_ID,
     .setting = {"threads", "CPU threads, one a core", KS_INT, .min = 1, .max = 65536}},
    {TEXT(verify, "sample"), IN_ID,
     .setting = {"verify", "how much of the output meets the reference",
                 KS_ONE_OF("sample", "full")}},
    {INTEGER(warmup, -1), IN_ID,
     .setting = {"warmup", "untimed calls before sampling", KS_INT, .min = 0, .max = 1e9}},
    {INTEGER(samples, -1), IN_ID,
     .setting = {"samples", "timed samples", KS_INT, .min = 1, .max = 1e6}},
    {NUMBER(precision, 0.01), IN_ID,
     .setting = {"precision", "sample until the median's 95% interval is this tight", KS_FRACTION,
                 .min = 1e-6, .max = 1}},
    {NUMBER(max_time_s, 1),
     .setting = {"max_time", "stop sampling after this long", KS_SECONDS, .min = 1e-6, .max = 1e6}},
    {NUMBER(timeout_s, 120),
     .setting = {"timeout", "kill the case after this long", KS_SECONDS, .min = 1e-3, .max = 1e6}},
    {TEXT(options, ""), IN_ID},
    {TEXT(env, ""), IN_ID},
    {INTEGER(repeat, 0), IN_ID},
    {INTEGER(flop_count, -1)},
    {INTEGER(byte_count, -1)},
#define CASE_FIELD_COUNT 27 /* tests/unit/test_fields.c holds it to that */
#undef RECORD
#define RECORD KsResult
    {INTEGER(run, -1)},
    {INTEGER(device, -1)},
    {INTEGER(rank, -1)},
    {TEXT(mode, "spread")},
    {TEXT(host, "")},
    {TEXT(model, "")},
    {TEXT(uuid, "")},
    {FLAG(shared)},
    {TEXT(members, "")},
    {INTEGER(member_count, -1)},
    {TEXT(library, "")},
    {TEXT(algorithm, "")},
    {NUMBER(started, NAN)},
    {TEXT(status, "error")},
    {TEXT(message, "")},
    {NUMBER(rel_error, NAN)},
    {NUMBER(tolerance, NAN)},
    {NUMBER(median_s, NAN)},
    {NUMBER(mean_s, NAN)},
    {NUMBER(min_s, NAN)},
    {NUMBER(max_s, NAN)},
    {NUMBER(stddev_s, NAN)},
    {NUMBER(ci_low_s, NAN)},
    {NUMBER(ci_high_s, NAN)},
    {NUMBER(setup_s, NAN)},
    {NUMBER(wall_s, NAN)},
    {INTEGER(sample_offset, 0)},
    {INTEGER(sample_count, 0)},
    {INTEGER(calls_per_sample, 0)},
    {FLAG(converged)},
    {NUMBER(gflops, NAN)},
    {NUMBER(gbytes_s, NAN)},
    {NUMBER(busbw_gbytes_s, NAN)},
    {NUMBER(power_w, NAN)},
    {NUMBER(energy_j, NAN)},
    {NUMBER(clock_mhz, NAN)},
    {NUMBER(temperature_c, NAN)},
    {NUMBER(throttled, NAN)},
#undef RECORD
};

static const KsField device_fields[] = {
#define RECORD KsDevice
    {TEXT(host, "")},
    {TEXT(backend, "")},
    {INTEGER(ordinal, -1)},
    {TEXT(model, "")},
    {TEXT(uuid, "")},
    {TEXT(cpus, "")},
    {INTEGER(cores, -1)},
    {INTEGER(memory_bytes, -1)},
    {TEXT(driver, "")},
    {NUMBER(clock_mhz, NAN)},
    {NUMBER(memory_clock_mhz, NAN)},
    {NUMBER(power_limit_w, NAN)},
    {TEXT(pci, "")},
    {TEXT(link, "")},
#undef RECORD
};

static const KsField run_fields[] = {
#define RECORD KsRun
    {TEXT(label, "")},      {TEXT(command, "")},   {TEXT(sweep, "")},      {TEXT(hashes, "")},
    {TEXT(mode, "spread")}, {INTEGER(ranks, -1)},  {NUMBER(started, NAN)}, {NUMBER(finished, NAN)},
    {TEXT(version, "")},    {TEXT(libraries, "")}, {TEXT(slurm_job, "")},
#undef RECORD
};

const KsSchema ks_case_schema = {result_fields, CASE_FIELD_COUNT};
const KsSchema ks_result_schema = {result_fields, G_N_ELEMENTS(result_fields)};
const KsSchema ks_device_schema = {device_fields, G_N_ELEMENTS(device_fields)};
const KsSchema ks_run_schema = {run_fields, G_N_ELEMENTS(run_fields)};

const KsField *ks_schema_find(const KsSchema *schema, const char *name)
{
    for (int i = 0; i < schema->count; i++)
        if (schema->fields[i].name[0] == name[0] && g_str_equal(schema->fields[i].name, name))
            return &schema->fields[i];
    return NULL;
}

KsValue ks_field_get(const KsField *field, const void *record)
{
    const void *member = (const char *)record + field->offset;
    KsType type = field->initial.type;
    if (type == KS_TEXT)
        return (KsValue){type, .text = *(const char *const *)member};
    if (type == KS_NUMBER)
        return (KsValue){type, .number = *(const double *)member};
    return (KsValue){type, .integer = *(const int64_t *)member};
}

void ks_field_set(const KsField *field, void *record, KsValue value)
{
    void *member = (char *)record + field->offset;
    if (field->initial.type == KS_TEXT)
        *(const char **)member = value.text;
    else if (field->initial.type == KS_NUMBER)
        *(double *)member = value.number;
    else
        *(int64_t *)member = value.integer;
}
