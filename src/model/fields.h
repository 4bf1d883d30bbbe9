/* A record's fields as a table, which the files in fields/ fill. It drives the wire, the journal,
 * HDF5, the sweep's settings, the ids, pairing and printing, and reaches Python as /columns. */
#pragma once

#include "model/value.h"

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

#define KS_FOR_EACH_FIELD(field, schema)                                                           \
    for (const KsField *(field) = (schema)->fields; (field) < (schema)->fields + (schema)->count;  \
         (field)++)

/* With every field at its initial value. g_free() it. */
void *ks_record_new(const KsSchema *schema);

const KsField *ks_schema_find(const KsSchema *schema, const char *name);

KsValue ks_field_get(const KsField *field, const void *record);
void ks_field_set(const KsField *field, void *record, KsValue value);
