#include "model/codec.h"

#include "model/dictionary.h"

static void add_value(KsDictWriter *writer, const char *name, KsValue value)
{
    KsDictEntry entry = {name, "d", (const char *)&value.number, sizeof value.number};
    if (value.type == KS_TEXT)
        entry = (KsDictEntry){name, "s", value.text, strlen(value.text) + 1};
    else if (value.type == KS_INTEGER)
        entry = (KsDictEntry){name, "x", (const char *)&value.integer, sizeof value.integer};
    else if (value.type == KS_FLAG)
        entry = (KsDictEntry){name, "b", value.integer > 0 ? "\1" : "", 1};
    ks_dict_add(writer, &entry);
}

static gboolean decode_value(const KsDictEntry *entry, KsValue *value)
{
    int type = entry->size > 0 && !entry->type[1] ? entry->type[0] : 0;
    if (type == 's' && !entry->data[entry->size - 1]) {
        *value = (KsValue){KS_TEXT, .text = ks_intern(entry->data)};
    } else if (type == 'b') {
        *value = (KsValue){KS_FLAG, .integer = entry->data[0] != 0};
    } else if ((type == 'x' || type == 'd') && entry->size == 8) {
        *value = (KsValue){type == 'x' ? KS_INTEGER : KS_NUMBER};
        memcpy(type == 'x' ? (void *)&value->integer : &value->number, entry->data, 8);
    } else {
        return FALSE;
    }
    return TRUE;
}

static KsDictWriter begin(const KsSchema *schema, const void *record)
{
    KsDictWriter writer = ks_dict_begin();
    KS_FOR_EACH_FIELD (field, schema) {
        KsValue value = ks_field_get(field, record);
        if (!ks_value_equal(value, field->initial))
            add_value(&writer, field->name, value);
    }
    return writer;
}

static KsDictWriter begin_case(const KsSchema *schema, const KsCase *spec)
{
    KsDictWriter writer = begin(schema, spec), params = ks_dict_begin();
    for (int i = 0; i < spec->param_count; i++)
        add_value(&params, spec->params[i].name, spec->params[i].value);
    g_autoptr(GVariant) encoded = ks_dict_end(&params);
    ks_dict_add(&writer, &(KsDictEntry){"/params", "a{sv}", g_variant_get_data(encoded),
                                        g_variant_get_size(encoded)});
    return writer;
}

GVariant *ks_record_encode(const KsSchema *schema, const void *record)
{
    KsDictWriter writer = begin(schema, record);
    return ks_dict_end(&writer);
}

GVariant *ks_case_encode(const KsCase *spec)
{
    KsDictWriter writer = begin_case(&ks_case_schema, spec);
    return ks_dict_end(&writer);
}

GVariant *ks_result_encode(const KsResult *result)
{
    KsDictWriter writer = begin_case(&ks_result_schema, &result->spec);
    ks_dict_add(&writer, &(KsDictEntry){"/samples", "ad", (const char *)result->samples_s,
                                        result->sample_count * sizeof(double)});
    return ks_dict_end(&writer);
}

static void decode_field(const KsSchema *schema, void *record, const KsDictEntry *entry)
{
    const KsField *field = ks_schema_find(schema, entry->name);
    KsValue value;
    if (field && decode_value(entry, &value) && value.type == field->initial.type)
        ks_field_set(field, record, value);
}

void *ks_record_decode(const KsSchema *schema, GVariant *fields)
{
    void *record = ks_record_new(schema);
    KsDictReader reader = ks_dict_read(g_variant_get_data(fields), g_variant_get_size(fields));
    for (KsDictEntry entry; ks_dict_next(&reader, &entry);)
        decode_field(schema, record, &entry);
    return record;
}

GVariant *ks_records_encode(const KsSchema *schema, const GPtrArray *records)
{
    GVariantBuilder rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    KS_FOR_EACH (const void, record, records)
        g_variant_builder_add_value(&rows, ks_record_encode(schema, record));
    return g_variant_new_parsed("{'/rows': %v}", g_variant_builder_end(&rows));
}

GPtrArray *ks_records_decode(const KsSchema *schema, GVariant *fields)
{
    GPtrArray *records = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GVariantIter) rows = NULL;
    GVariant *row;
    g_variant_lookup(fields, "/rows", "aa{sv}", &rows);
    while (rows && g_variant_iter_loop(rows, "@a{sv}", &row))
        g_ptr_array_add(records, ks_record_decode(schema, row));
    return records;
}

static void decode_params(KsCase *spec, const KsDictEntry *params)
{
    KsDictReader reader = ks_dict_read(params->data, params->size);
    KsValue value;
    for (KsDictEntry entry; ks_dict_next(&reader, &entry);) {
        if (!decode_value(&entry, &value))
            continue;
        spec->params = g_renew(KsNamedValue, spec->params, spec->param_count + 1);
        spec->params[spec->param_count++] = (KsNamedValue){ks_intern(entry.name), value};
    }
}

KsResult *ks_result_decode(GVariant *fields)
{
    KsResult *result = ks_result_new(NULL);
    KsDictEntry samples = {0};
    KsDictReader reader = ks_dict_read(g_variant_get_data(fields), g_variant_get_size(fields));
    for (KsDictEntry entry; ks_dict_next(&reader, &entry);) {
        if (entry.name[0] != '/')
            decode_field(&ks_result_schema, result, &entry);
        else if (g_str_equal(entry.name, "/params") && g_str_equal(entry.type, "a{sv}"))
            decode_params(&result->spec, &entry);
        else if (g_str_equal(entry.name, "/samples") && g_str_equal(entry.type, "ad"))
            samples = entry;
    }
    result->sample_count = (int64_t)(samples.size / sizeof(double));
    result->samples_s = g_memdup2(samples.data, result->sample_count * sizeof(double));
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
