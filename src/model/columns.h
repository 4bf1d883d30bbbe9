/* The columns of a table: a schema's fields, and for cases one more for each parameter. */
#pragma once

#include "model/records.h"

/* Goes before the title of a column whose name a stored parameter has: rows outlive the plugin that
 * made them, and ksweep may have taken the name since. */
#define KS_OWN_PREFIX "ksweep."

typedef struct {
    const char *name;
    const KsField *field; /* NULL for a parameter, or a column that a later release wrote */
    KsType type;
    const char *title; /* as files and exports have it; no two columns share one */
    KsRole role;
    KsValue initial; /* what a record without it reads as */
    const char *unit, *help;
} KsColumn;

/* An array of KsColumn. */
GArray *ks_columns_new(const KsSchema *schema);
void ks_columns_add_field(GArray *columns, const KsField *field);

/* Parameters follow `problem`, which spells them out. There is one column for each name and type;
 * this returns it, valid until the next is added. A field of that name gives way. */
KsColumn *ks_columns_add_param(GArray *columns, const char *name, KsType type);
void ks_columns_add_params_of(GArray *columns, const KsCase *spec);

KsValue ks_column_get(const KsColumn *column, const void *record);
