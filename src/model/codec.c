#include "model/codec.h"

static void add(GVariantBuilder *builder, const char *name, GVariant *value)
{
    g_variant_builder_add_value(builder, g_variant_new_dict_entry(g_variant_new_string(name),
                                                                  g_variant_new_variant(value)));
}

static GVariant *encode_value(KsValue value)
{
    switch (value.type) {
    case KS_TEXT:
        return g_variant_new_string(value.text);
    case KS_INTEGER:
        return g_variant_new_int64(value.integer);
    case KS_FLAG:
        return g_variant_new_boolean(value.integer > 0);
    default:
        return g_variant_new_double(value.number);
    }
}

static gboolean decode_value(GVariant *encoded, KsValue *value)
{
    switch (g_variant_classify(encoded)) {
    case G_VARIANT_CLASS_STRING:
        *value = (KsValue){KS_TEXT, .text = ks_intern(g_variant_get_string(encoded, NULL))};
        return TRUE;
    case G_VARIANT_CLASS_INT64:
        *value = (KsValue){KS_INTEGER, .integer = g_variant_get_int64(encoded)};
        return TRUE;
    case G_VARIANT_CLASS_BOOLEAN:
        *value = (KsValue){KS_FLAG, .integer = g_variant_get_boolean(encoded)};
        return TRUE;
    case G_VARIANT_CLASS_DOUBLE:
        *value = (KsValue){KS_NUMBER, .number = g_variant_get_double(encoded)};
        return TRUE;
    default:
        return FALSE;
    }
}

static void begin(GVariantBuilder *builder, const KsSchema *schema, const void *record)
{
    g_variant_builder_init(builder, G_VARIANT_TYPE_VARDICT);
    for (int i = 0; i < schema->count; i++) {
        const KsField *field = &schema->fields[i];
        KsValue value = ks_field_get(field, record);
        if (!ks_value_equal(value, field->initial))
            add(builder, field->name, encode_value(value));
    }
}

static void add_params(GVariantBuilder *builder, const KsCase *spec)
{
    GVariantBuilder params;
    g_variant_builder_init(&params, G_VARIANT_TYPE_VARDICT);
    for (int i = 0; i < spec->param_count; i++)
        add(&params, spec->params[i].name, encode_value(spec->params[i].value));
    add(builder, "/params", g_variant_builder_end(&params));
}

GVariant *ks_record_encode(const KsSchema *schema, const void *record)
{
    GVariantBuilder builder;
    begin(&builder, schema, record);
    return g_variant_builder_end(&builder);
}

GVariant *ks_case_encode(const KsCase *spec)
{
    GVariantBuilder builder;
    begin(&builder, &ks_case_schema, spec);
    add_params(&builder, spec);
    return g_variant_builder_end(&builder);
}

GVariant *ks_result_encode(const KsResult *result)
{
    GVariantBuilder builder;
    begin(&builder, &ks_result_schema, result);
    add_params(&builder, &result->spec);
    add(&builder, "/samples",
        g_variant_new_fixed_array(G_VARIANT_TYPE_DOUBLE, result->samples_s, result->sample_count,
                                  sizeof(double)));
    return g_variant_builder_end(&builder);
}

static void decode_field(const KsSchema *schema, void *record, const char *name, GVariant *encoded)
{
    const KsField *field = ks_schema_find(schema, name);
    KsValue value;
    if (field && decode_value(encoded, &value) && value.type == field->initial.type)
        ks_field_set(field, record, value);
}

void ks_record_decode(const KsSchema *schema, void *record, GVariant *fields)
{
    GVariantIter iter;
    const char *name;
    GVariant *encoded;
    g_variant_iter_init(&iter, fields);
    while (g_variant_iter_loop(&iter, "{&sv}", &name, &encoded))
        decode_field(schema, record, name, encoded);
}

GVariant *ks_records_encode(const KsSchema *schema, const GPtrArray *records)
{
    GVariantBuilder rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    for (guint i = 0; i < records->len; i++)
        g_variant_builder_add_value(&rows, ks_record_encode(schema, records->pdata[i]));
    return g_variant_new_parsed("{'/rows': %v}", g_variant_builder_end(&rows));
}

GPtrArray *ks_records_decode(const KsSchema *schema, GVariant *fields)
{
    GPtrArray *records = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GVariantIter) rows = NULL;
    GVariant *row;
    g_variant_lookup(fields, "/rows", "aa{sv}", &rows);
    while (rows && g_variant_iter_loop(rows, "@a{sv}", &row)) {
        g_ptr_array_add(records, ks_record_new(schema));
        ks_record_decode(schema, records->pdata[records->len - 1], row);
    }
    return records;
}

static void decode_params(KsCase *spec, GVariant *params)
{
    GVariantIter iter;
    const char *name;
    GVariant *encoded;
    spec->params = g_renew(KsNamedValue, spec->params, g_variant_iter_init(&iter, params));
    spec->param_count = 0;
    while (g_variant_iter_loop(&iter, "{&sv}", &name, &encoded)) {
        KsNamedValue *param = &spec->params[spec->param_count];
        param->name = ks_intern(name);
        spec->param_count += decode_value(encoded, &param->value);
    }
}

KsResult *ks_result_decode(GVariant *fields)
{
    KsResult *result = ks_result_new(NULL);
    gsize sample_count = 0;
    GVariantIter iter;
    const char *name;
    GVariant *encoded;
    g_variant_iter_init(&iter, fields);
    while (g_variant_iter_loop(&iter, "{&sv}", &name, &encoded)) {
        const char *type = g_variant_get_type_string(encoded);
        if (g_str_equal(name, "/params") && g_str_equal(type, "a{sv}")) {
            decode_params(&result->spec, encoded);
        } else if (g_str_equal(name, "/samples") && g_str_equal(type, "ad")) {
            const double *samples =
                g_variant_get_fixed_array(encoded, &sample_count, sizeof(double));
            g_free(result->samples_s);
            result->samples_s = g_memdup2(samples, sample_count * sizeof(double));
        } else {
            decode_field(&ks_result_schema, result, name, encoded);
        }
    }
    result->sample_count = (int64_t)sample_count;
    return result;
}

GBytes *ks_serialize(GVariant *value)
{
    g_autoptr(GVariant) boxed =
        g_variant_ref_sink(g_variant_new_variant(value ? value : g_variant_new("()")));
    return g_variant_get_data_as_bytes(boxed);
}

GVariant *ks_deserialize(GBytes *bytes)
{
    g_autoptr(GVariant) boxed =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE_VARIANT, bytes, TRUE));
    return g_variant_get_variant(boxed);
}
