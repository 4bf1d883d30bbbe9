/* The table of each record's fields, made from the files in fields/. */
#include "model/records.h"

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
