/* The top level of a sweep file: sections, a bare list of entries, or a single entry. */
#include "model/suggest.h"
#include "sweep/entry.h"

/* Top-level keys that start with this are a place for anchors, and are not read. */
#define SPARE_PREFIX "x-"
#define MAX_ENTRIES 100000

static gboolean refuse_key(const KsNode *key, const char *lead, const char *const *known,
                           GError **error)
{
    return ks_refuse_at(error, key->location, "%s \"%s\"; %s", lead, key->text,
                        ks_suggest(key->text, known));
}

static gboolean read_show(KsSweep *sweep, const KsNode *show, GError **error)
{
    static const char *const keys[] = {"by", "baseline", NULL};
    for (int i = 0; show->kind == KS_NODE_MAP && i < show->count; i += 2) {
        const KsNode *key = show->items[i], *value = show->items[i + 1];
        if (!g_strv_contains(keys, key->text))
            return refuse_key(key, "`show` has no key", keys, error);
        if (!ks_node_is_text(value) || ks_node_is_empty(value))
            return ks_refuse_at(error, key->location, "%s takes one value", key->text);
        *(g_str_equal(key->text, "by") ? &sweep->info.show_by : &sweep->info.show_baseline) =
            value->text;
        sweep->show_location = show->location;
    }
    return sweep->info.show_by ||
           ks_refuse_at(error, show->location,
                        "write show: {by: COLUMN}, with baseline: VALUE or not");
}

static gboolean read_entries(KsSweep *sweep, const KsNode *entries, GError **error)
{
    if (ks_node_length(entries) > MAX_ENTRIES)
        return ks_refuse_at(error, entries->location,
                            "more than the limit of %d entries; use a shapes file", MAX_ENTRIES);
    for (int i = 0; i < ks_node_length(entries); i++)
        if (!ks_layer_from_map(&ks_add_entry(sweep)->layer, ks_node_at(entries, i), "an entry",
                               error))
            return FALSE;
    return sweep->entries->len > 0 ||
           ks_refuse_at(error, entries->location, "there are no entries; list them under `sweeps`");
}

gboolean ks_read_top_level(KsSweep *sweep, const KsNode *root, GError **error)
{
    static const char *const sections[] = {"defaults", "sweeps", "show", NULL};
    const KsNode *entries = root->kind == KS_NODE_MAP ? NULL : root, *defaults = NULL;
    g_autoptr(GPtrArray) rest = g_ptr_array_new();
    for (int i = 0; root->kind == KS_NODE_MAP && i < root->count; i += 2) {
        const KsNode *key = root->items[i], *value = root->items[i + 1];
        if (g_str_equal(key->text, "sweeps")) {
            entries = value;
        } else if (g_str_equal(key->text, "defaults")) {
            defaults = ks_node_is_empty(value) ? NULL : value;
        } else if (g_str_equal(key->text, "show")) {
            if (!read_show(sweep, value, error))
                return FALSE;
        } else if (!g_str_has_prefix(key->text, SPARE_PREFIX)) {
            g_ptr_array_add(rest, (void *)key);
            g_ptr_array_add(rest, (void *)value);
        }
    }
    /* Keys that are no section are an entry's, unless the file has sections for entries. */
    for (guint i = 0; i < rest->len; i += 2) {
        const KsNode *key = rest->pdata[i], *value = rest->pdata[i + 1];
        gboolean holds_entries = value->kind == KS_NODE_LIST && value->count > 0 &&
                                 value->items[0]->kind == KS_NODE_MAP &&
                                 g_ascii_strncasecmp(key->text, "sw", 2) == 0;
        if (entries || defaults || holds_entries)
            return refuse_key(key, "a sweep file has no section", sections, error);
    }
    if (!entries)
        entries = ks_node_new_parent(sweep->pool, root->location, KS_NODE_MAP, rest);
    return read_entries(sweep, entries, error) &&
           (!defaults || ks_layer_from_map(&sweep->defaults, defaults, "`defaults`", error));
}
