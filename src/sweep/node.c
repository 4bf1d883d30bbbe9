#include "sweep/node.h"

#include <string.h>

#include "model/fault.h"
#include "model/suggest.h"

#define MAX_WARNINGS 100

GPtrArray *ks_node_pool_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

/* The node and its contents are one block. */
static KsNode *node_new(GPtrArray *pool, KsPlace place, KsNodeKind kind, const void *contents,
                        size_t size_bytes)
{
    KsNode *node = g_malloc(sizeof *node + size_bytes);
    *node = (KsNode){place, kind, .text = (const char *)(node + 1)};
    if (size_bytes > 0)
        memcpy(node + 1, contents, size_bytes);
    g_ptr_array_add(pool, node);
    return node;
}

const KsNode *ks_node_new_text(GPtrArray *pool, KsPlace place, KsNodeKind kind, const char *text)
{
    return node_new(pool, place, kind, text, strlen(text) + 1);
}

const KsNode *ks_node_new_parent(GPtrArray *pool, KsPlace place, KsNodeKind kind,
                                 const GPtrArray *items)
{
    KsNode *node = node_new(pool, place, kind, items->pdata, items->len * sizeof(KsNode *));
    node->count = (int)items->len;
    return node;
}

/* One line, whatever the user's text in it holds. */
static char *locate(KsPlace place, const char *cause)
{
    char *line = place.file && place.line
                     ? g_strdup_printf("%s:%d: %s", place.file, place.line, cause)
                     : g_strdup_printf("%s: %s", place.file ? place.file : "command line", cause);
    for (char *c = line; *c; c++)
        if (g_ascii_iscntrl(*c))
            *c = ' ';
    return line;
}

gboolean ks_refuse_at(GError **error, KsPlace place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = locate(place, cause);
    return ks_refuse(error, "%s", line);
}

gboolean ks_refuse_name(GError **error, KsPlace place, const char *lead, const char *typed,
                        GPtrArray *names)
{
    g_ptr_array_add(names, NULL);
    g_autofree char *hint = ks_suggest(typed, (const char *const *)names->pdata);
    g_ptr_array_remove_index(names, names->len - 1);
    return ks_refuse_at(error, place, "%s \"%s\"; %s", lead, typed, hint);
}

gboolean ks_blame(GError **error, KsPlace place, const char *key)
{
    if (!error)
        return FALSE;
    g_autoptr(GError) cause = g_steal_pointer(error);
    return ks_refuse_at(error, place, "%s: %s", key, cause->message);
}

void ks_warn_at(GPtrArray *warnings, KsPlace place, const char *format, ...)
{
    if (warnings->len == MAX_WARNINGS)
        g_ptr_array_add(warnings, g_strdup("further warnings are left out"));
    if (warnings->len > MAX_WARNINGS)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = locate(place, cause);
    if (!ks_names_have(warnings, line))
        g_ptr_array_add(warnings, g_steal_pointer(&line));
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
    for (guint i = 0; i < names->len; i++)
        if (g_ascii_strcasecmp(names->pdata[i], name) == 0)
            return TRUE;
    return FALSE;
}

void ks_names_add(GPtrArray *names, const char *name)
{
    if (!ks_names_have(names, name))
        g_ptr_array_add(names, (char *)name);
}
