/* The columns of a table: a schema's fields, and for cases one more for each parameter. */
#pragma once

#include "model/fields.h"

typedef struct {
    const char *name;
    const KsField *field; /* NULL for a parameter */
    KsType type;
} KsColumn;

/* An array of KsColumn. */
GArray *ks_columns_new(const KsSchema *schema);
void ks_columns_add_field(GArray *columns, const KsField *field);

/* Parameters follow `problem`, which spells them out. A name that is there already is left alone.
 */
void ks_columns_add_param(GArray *columns, const char *name, KsType type);
void ks_columns_add_params_of(GArray *columns, const KsCase *spec);

/* A parameter that the record lacks reads as "none". */
KsValue ks_column_get(const KsColumn *column, const void *record);
