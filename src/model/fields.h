/* The one table of fields, made from the files in fields/. It drives the wire, the journal, HDF5,
 * the sweep's settings, the ids, pairing and printing, and reaches Python as /columns. */
#pragma once

#include "model/records.h"

/* What a column of /results is for. docs/results.md explains each. */
typedef enum {
    KS_ROLE_OUTCOME,
    KS_ROLE_ID,
    KS_ROLE_LABEL,
    KS_ROLE_PROBLEM,
    KS_ROLE_PARAMETER,
    KS_ROLE_WORK,
    KS_ROLE_PLACE,
    KS_ROLE_LIMIT,
    KS_ROLE_REGIME, /* from here on, the choices that make a problem a case */
    KS_ROLE_VARIANT,
    KS_ROLE_EFFORT,
    KS_ROLE_REPEAT,
} KsRole;

const char *ks_role_name(KsRole role);
KsRole ks_role_named(const char *name); /* an unknown one is an outcome */

/* Such a field is hashed into case_id, unless it has its initial value. */
static inline gboolean ks_role_is_choice(KsRole role)
{
    return role >= KS_ROLE_REGIME;
}

typedef struct {
    const char *name;
    size_t offset;
    KsValue initial; /* and the field's type; a setting's default, which never changes */
    KsRole role;
    const char *unit, *help;
    /* If it has a name, the sweep key that fills this field. A count that starts as -1 also
     * takes the word "auto". */
    ks_param setting;
} KsField;

typedef struct {
    const KsField *fields;
    int count;
    size_t record_size;
} KsSchema;

#define KS_SCHEMA(fields, Record)                                                                  \
    {                                                                                              \
        fields, G_N_ELEMENTS(fields), sizeof(Record)                                               \
    }

extern const KsSchema ks_case_schema; /* the first fields of ks_result_schema */
extern const KsSchema ks_result_schema, ks_device_schema, ks_run_schema, ks_reading_schema,
    ks_workload_schema;

/* With every field at its initial value. g_free() it. */
void *ks_record_new(const KsSchema *schema);

const KsField *ks_schema_find(const KsSchema *schema, const char *name);

/* As ks_case_lookup(), for a record of this schema: a case, or the one that starts a result. */
gboolean ks_record_lookup(const KsSchema *schema, const KsCase *spec, const char *name,
                          KsValue *value);

KsValue ks_field_get(const KsField *field, const void *record);
void ks_field_set(const KsField *field, void *record, KsValue value);
