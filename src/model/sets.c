#include "model/sets.h"

#include "model/value.h"

void ks_set_add(GPtrArray *set, const void *member)
{
    if (!g_ptr_array_find(set, member, NULL))
        g_ptr_array_add(set, (void *)member);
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
