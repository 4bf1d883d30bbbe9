/* The rows under an entry's `shapes`, whether they are written inline or lie in files. */
#include "keys/key.h"
#include "keys/text_file.h"
#include "sweep/entry.h"

static char *resolve_path(const char *path, KsLocation location)
{
    if (g_str_has_prefix(path, "~/")) /* not every shell expands it after an = */
        return g_build_filename(g_get_home_dir(), path + 2, NULL);
    g_autofree char *folder = g_path_get_dirname(location.file ? location.file : ".");
    if (g_path_is_absolute(path) || g_str_equal(folder, "."))
        return g_strdup(path);
    return g_build_filename(folder, path, NULL);
}

/* All that the parsing of a file depends on. */
static char *cache_key(const char *identity, const KsShapesContext *context)
{
    GString *key = g_string_new(ks_op_names(context->ops));
    for (int i = 0; i < context->renames->count; i++) {
        const KsKeyValue *item = &context->renames->items[i];
        g_string_append_printf(key, "\n%s=%s", item->key, item->value.text);
    }
    return g_string_free(g_string_append(g_string_append_c(key, '\n'), identity), FALSE);
}

static gboolean add_file(KsSweep *sweep, GArray *shapes, const char *written, KsLocation location,
                         const KsShapesContext *context, GError **error)
{
    if (!*written)
        return ks_refuse_at(error, location, "shapes: a file name is missing");
    g_autofree char *path = resolve_path(written, location);
    g_autofree char *real_path = realpath(path, NULL);
    const char *identity = real_path ? real_path : path;
    g_autofree char *key = cache_key(identity, context);
    KsShapesFile *file = g_hash_table_lookup(sweep->parsed, key);
    if (!file) {
        char *known = g_hash_table_lookup(sweep->texts, identity);
        char *text = known ? known : ks_text_file_read(path, error);
        if (!text)
            return ks_prefix_location(error, location, "shapes");
        if (!known)
            g_hash_table_insert(sweep->texts, g_strdup(identity), text);
        if (!(file = ks_shapes_file_parse(ks_intern(path), text, context, error)))
            return FALSE;
        if (!known)
            g_ptr_array_add(sweep->info.hashes, g_strdup_printf("%s  %s", file->hash, path));
        g_hash_table_insert(sweep->parsed, g_steal_pointer(&key), file);
    }
    g_array_append_val(shapes, ((KsShapeSource){.file = file}));
    return TRUE;
}

gboolean ks_read_shape_sources(KsSweep *sweep, GArray *shapes, const KsNode *node,
                               const KsShapesContext *context, GError **error)
{
    if (node->kind == KS_NODE_MAP) {
        if (context->ops->len == 0)
            return ks_refuse_at(error, node->location,
                                "no op is named; add `op: NAME` to the entry");
        g_array_append_val(shapes, ((KsShapeSource){.map = node}));
        return TRUE;
    }
    if (node->kind == KS_NODE_LIST) {
        for (int i = 0; i < node->count; i++)
            if (!ks_read_shape_sources(sweep, shapes, node->items[i], context, error))
                return FALSE;
        return node->count > 0 || ks_refuse_at(error, node->location, "shapes: the list is empty");
    }
    g_autofree char *whole = resolve_path(node->text, node->location);
    if (!strchr(node->text, ',') || g_file_test(whole, G_FILE_TEST_EXISTS))
        return add_file(sweep, shapes, node->text, node->location, context, error);
    g_auto(GStrv) paths = g_strsplit(node->text, ",", -1);
    for (char **path = paths; *path; path++)
        if (!add_file(sweep, shapes, g_strstrip(*path), node->location, context, error))
            return FALSE;
    return TRUE;
}
