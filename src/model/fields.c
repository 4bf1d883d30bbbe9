#include "model/fields.h"

#define INITIAL_TEXT .text
#define INITIAL_INTEGER .integer
#define INITIAL_FLAG .integer
#define INITIAL_NUMBER .number
#define FIELD(type, name, initial, role, ...)                                                      \
    {#name,                                                                                        \
     offsetof(RECORD, name),                                                                       \
     {KS_##type, INITIAL_##type = (initial)},                                                      \
     KS_ROLE_##role,                                                                               \
     __VA_ARGS__},

static const KsField result_fields[] = {
#define RECORD KsCase
#include "model/fields/case.def"
#undef RECORD
#define RECORD KsResult
#include "model/fields/result.def"
#undef RECORD
};

static const KsField device_fields[] = {
#define RECORD KsDevice
#include "model/fields/device.def"
#undef RECORD
};

static const KsField run_fields[] = {
#define RECORD KsRun
#include "model/fields/run.def"
#undef RECORD
};

static const KsField reading_fields[] = {
#define RECORD KsReading
#include "model/fields/reading.def"
#undef RECORD
};

static const KsField workload_fields[] = {
#define RECORD KsWorkloadRow
#include "model/fields/workload.def"
#undef RECORD
};

#undef FIELD
#define FIELD(type, name, ...) CASE_FIELD_##name,
enum {
#include "model/fields/case.def"
    CASE_FIELD_COUNT
};

const KsSchema ks_case_schema = {result_fields, CASE_FIELD_COUNT, sizeof(KsCase)};
const KsSchema ks_result_schema = KS_SCHEMA(result_fields, KsResult);
const KsSchema ks_device_schema = KS_SCHEMA(device_fields, KsDevice);
const KsSchema ks_run_schema = KS_SCHEMA(run_fields, KsRun);
const KsSchema ks_reading_schema = KS_SCHEMA(reading_fields, KsReading);
const KsSchema ks_workload_schema = KS_SCHEMA(workload_fields, KsWorkloadRow);

const char *ks_role_name(KsRole role)
{
    static const char *const names[] = {"outcome",   "id",      "label",  "problem",
                                        "parameter", "work",    "place",  "limit",
                                        "regime",    "variant", "effort", "repeat"};
    return names[role];
}

KsRole ks_role_named(const char *name)
{
    KsRole role = KS_ROLE_REPEAT;
    while (role > KS_ROLE_OUTCOME && !g_str_equal(ks_role_name(role), name))
        role--;
    return role;
}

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
