/* The columns of a table: a schema's fields, and for cases one more for each parameter. */
#pragma once

#include "model/fields.h"

/* Goes before the title of a column of ksweep's own whose name a plugin's parameter has. */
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
 * this returns it, valid until the next is added. It takes its name as its title from a field, and
 * with `claims` from another parameter too. */
KsColumn *ks_columns_add_param(GArray *columns, const char *name, KsType type, gboolean claims);
void ks_columns_add_params_of(GArray *columns, const KsCase *spec);

KsValue ks_column_get(const KsColumn *column, const void *record);
