#include "model/sets.h"

#include "model/value.h"

void ks_set_add(GPtrArray *set, const void *member)
{
    if (!g_ptr_array_find(set, member, NULL))
        g_ptr_array_add(set, (void *)member);
}

GPtrArray *ks_split(const GPtrArray *items, KsKeyOf key_of, const void *context)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    KS_FOR_EACH (void, item, items) {
        g_autofree char *key = key_of(item, context);
        GPtrArray *group = g_hash_table_lookup(by_key, key);
        if (!group) {
            g_ptr_array_add(groups, group = g_ptr_array_new());
            g_hash_table_insert(by_key, g_steal_pointer(&key), group);
        }
        g_ptr_array_add(group, item);
    }
    return groups;
}

static char *member_at(const void *item, const void *offset)
{
    return g_strdup(G_STRUCT_MEMBER(const char *, item, *(const size_t *)offset));
}

GPtrArray *ks_split_by_member(const GPtrArray *items, size_t offset)
{
    return ks_split(items, member_at, &offset);
}

gboolean ks_same_text(const char *a, const char *b)
{
    if (g_str_is_ascii(a) || g_str_is_ascii(b))
        return g_ascii_strcasecmp(a, b) == 0;
    g_autofree char *lower_a = g_utf8_strdown(a, -1), *lower_b = g_utf8_strdown(b, -1);
    return g_str_equal(lower_a, lower_b);
}

gboolean ks_names_have(const GPtrArray *names, const char *name)
{
    KS_FOR_EACH (const char, known, names)
        if (g_ascii_strcasecmp(known, name) == 0)
            return TRUE;
    return FALSE;
}

void ks_names_add(GPtrArray *names, const char *name)
{
    if (!ks_names_have(names, name))
        g_ptr_array_add(names, (char *)name);
}

const char *ks_join_names(const GPtrArray *names, const char *last)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < names->len; i++) {
        const char *joint = i == 0 ? "" : i + 1 < names->len ? ", " : last;
        g_string_append_printf(text, "%s%s", joint, (const char *)names->pdata[i]);
    }
    return ks_intern(text->str);
}
