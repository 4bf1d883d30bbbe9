#include "model/fields.h"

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
    KS_FOR_EACH_FIELD (field, schema)
        if (field->name[0] == name[0] && g_str_equal(field->name, name))
            return field;
    return NULL;
}

/* A member of any type is as wide as KsValue's union. */
G_STATIC_ASSERT(sizeof(const char *) == sizeof(int64_t) && sizeof(double) == sizeof(int64_t));

KsValue ks_field_get(const KsField *field, const void *record)
{
    KsValue value = {field->initial.type};
    memcpy(&value.integer, (const char *)record + field->offset, sizeof value.integer);
    return value;
}

void ks_field_set(const KsField *field, void *record, KsValue value)
{
    memcpy((char *)record + field->offset, &value.integer, sizeof value.integer);
}

void *ks_record_new(const KsSchema *schema)
{
    void *record = g_malloc0(schema->record_size);
    KS_FOR_EACH_FIELD (field, schema)
        ks_field_set(field, record, field->initial);
    return record;
}
