/* The one table of fields. It drives the wire, the journal, HDF5, the sweep's settings, the ids
 * and printing, so a new column or setting is a member in records.h and a line in fields.c. */
#pragma once

#include "model/records.h"

typedef struct {
    const char *name;
    size_t offset;
    KsValue initial; /* and the field's type; a setting's default, which never changes */
    gboolean in_id;  /* hashed into case_id unless it has its initial value */
    /* If it has a name, the sweep key that fills this field. A count that starts as -1 also
     * takes the word "auto". */
    ks_param setting;
} KsField;

typedef struct {
    const KsField *fields;
    int count;
} KsSchema;

extern const KsSchema ks_case_schema; /* the first fields of ks_result_schema */
extern const KsSchema ks_result_schema, ks_device_schema, ks_run_schema;

const KsField *ks_schema_find(const KsSchema *schema, const char *name);

KsValue ks_field_get(const KsField *field, const void *record);
void ks_field_set(const KsField *field, void *record, KsValue value);
