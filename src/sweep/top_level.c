#include "sweep/top_level.h"

/* Top-level keys that start with this are a place for anchors, and are not read. */
#define SPARE_PREFIX "x-"
#define MAX_ENTRIES 100000

static gboolean refuse_key(const KsNode *key, const char *lead, const char *const *known,
                           GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (; *known; known++)
        ks_names_add(names, *known);
    return ks_refuse_name(error, key->location, lead, key->text, names);
}

static gboolean read_show(KsTopLevel *top, const KsNode *show, GError **error)
{
    static const char *const keys[] = {"by", "baseline", NULL};
    for (int i = 0; show->kind == KS_NODE_MAP && i < show->count; i += 2) {
        const KsNode *key = show->items[i], *value = show->items[i + 1];
        if (!g_strv_contains(keys, key->text))
            return refuse_key(key, "`show` has no key", keys, error);
        if (!ks_node_is_text(value) || ks_node_is_empty(value))
            return ks_refuse_at(error, key->location, "%s takes one value", key->text);
        *(g_str_equal(key->text, "by") ? &top->by : &top->baseline) = value;
    }
    return top->by || ks_refuse_at(error, show->location,
                                   "write show: {by: COLUMN}, with baseline: VALUE or not");
}

/* Keys that are no section are an entry's, unless the file has sections for entries. */
static gboolean read_rest(KsTopLevel *top, GPtrArray *pool, const KsNode *root,
                          const GPtrArray *rest, GError **error)
{
    static const char *const sections[] = {"defaults", "sweeps", "show", NULL};
    for (guint i = 0; i < rest->len; i += 2) {
        const KsNode *key = rest->pdata[i], *value = rest->pdata[i + 1];
        gboolean holds_entries = value->kind == KS_NODE_LIST && value->count > 0 &&
                                 value->items[0]->kind == KS_NODE_MAP &&
                                 g_ascii_strncasecmp(key->text, "sw", 2) == 0;
        if (top->entries || top->defaults || holds_entries)
            return refuse_key(key, "a sweep file has no section", sections, error);
    }
    if (!top->entries)
        top->entries = ks_node_new_parent(pool, root->location, KS_NODE_MAP, rest);
    return TRUE;
}

static gboolean read_sections(KsTopLevel *top, GPtrArray *pool, const KsNode *root, GError **error)
{
    g_autoptr(GPtrArray) rest = g_ptr_array_new();
    for (int i = 0; i < root->count; i += 2) {
        const KsNode *key = root->items[i], *value = root->items[i + 1];
        if (g_str_equal(key->text, "sweeps")) {
            top->entries = value;
        } else if (g_str_equal(key->text, "defaults")) {
            top->defaults = ks_node_is_empty(value) ? NULL : value;
        } else if (g_str_equal(key->text, "show")) {
            if (!read_show(top, value, error))
                return FALSE;
        } else if (!g_str_has_prefix(key->text, SPARE_PREFIX)) {
            g_ptr_array_add(rest, (void *)key);
            g_ptr_array_add(rest, (void *)value);
        }
    }
    return read_rest(top, pool, root, rest, error);
}

gboolean ks_top_level_read(KsTopLevel *top, GPtrArray *pool, const KsNode *root, GError **error)
{
    *top = (KsTopLevel){root->kind == KS_NODE_MAP ? NULL : root};
    if (root->kind == KS_NODE_MAP && !read_sections(top, pool, root, error))
        return FALSE;
    if (ks_node_length(top->entries) > MAX_ENTRIES)
        return ks_refuse_at(error, top->entries->location,
                            "more than the limit of %d entries; use a shapes file", MAX_ENTRIES);
    return ks_node_length(top->entries) > 0 ||
           ks_refuse_at(error, top->entries->location,
                        "there are no entries; list them under `sweeps`");
}
