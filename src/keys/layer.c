#include "keys/layer.h"

#include "keys/key.h"
#include "keys/yaml.h"
#include "model/secrets.h"

#define MAX_NAME_BYTES 256 /* every row of the results is as wide as the longest */

void ks_layer_clear(KsLayer *layer)
{
    g_free(layer->items);
    *layer = (KsLayer){0};
}

const KsKeyValue *ks_layer_find(const KsLayer *layer, const char *key)
{
    for (int i = 0; i < layer->count; i++)
        if (g_str_equal(layer->items[i].key, key))
            return &layer->items[i];
    return NULL;
}

/* opt: {plan: ...}, env: {NAME: ...} and columns: {THEIRS: OURS} */
static const char *const groups[] = {"opt", "env", "columns", NULL};

static gboolean check_variable(const KsKeyValue *item, GError **error)
{
    const char *name = item->key + strlen(KS_ENV_PREFIX);
    for (int i = 0; i < ks_node_length(&item->value); i++) {
        const KsNode *value = ks_node_at(&item->value, i);
        if (ks_is_secret(name, ks_node_is_text(value) ? value->text : ""))
            return ks_refuse_at(error, item->location,
                                "%s looks like a secret, and the results file would store it; "
                                "export it in the shell instead",
                                item->key);
    }
    if (*name && !g_ascii_isdigit(*name) &&
        !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")])
        return TRUE;
    return ks_refuse_at(error, item->location,
                        "\"%s\" cannot be an environment variable; use letters, digits and _",
                        name);
}

static gboolean add_group(KsLayer *layer, const KsKeyValue *group, GError **error)
{
    const KsNode *map = &group->value;
    if (ks_node_is_empty(map))
        return TRUE;
    if (map->kind != KS_NODE_MAP)
        return ks_refuse_at(error, group->location,
                            "write %s.NAME=VALUE, or in a file %s: {NAME: VALUE}", group->key,
                            group->key);
    for (int i = 0; i < map->count; i += 2) {
        const KsNode *name = map->items[i];
        KsKeyValue item = {ks_intern_printf("%s.%s", group->key, name->text), name->location,
                           *map->items[i + 1]};
        if (!ks_layer_add(layer, item, error))
            return FALSE;
    }
    return TRUE;
}

gboolean ks_layer_add(KsLayer *layer, KsKeyValue item, GError **error)
{
    if (g_strv_contains(groups, item.key))
        return add_group(layer, &item, error);
    if (g_str_has_prefix(item.key, KS_COLUMN_PREFIX) &&
        (!ks_node_is_text(&item.value) || ks_node_is_empty(&item.value)))
        return ks_refuse_at(error, item.location, "%s takes one key, or the word ignore", item.key);
    if (ks_layer_find(layer, item.key))
        return ks_refuse_at(error, item.location,
                            "duplicate key \"%s\"; give its values as one list", item.key);
    if (layer->count == KS_MAX_KEYS)
        return ks_refuse_at(error, item.location, "more than the limit of %d keys", KS_MAX_KEYS);
    layer->items = g_renew(KsKeyValue, layer->items, layer->count + 1);
    layer->items[layer->count++] = item;
    return TRUE;
}

gboolean ks_layer_from_map(KsLayer *layer, const KsNode *map, const char *what, GError **error)
{
    *layer = (KsLayer){map->location};
    if (map->kind != KS_NODE_MAP)
        return ks_refuse_at(error, map->location,
                            "%s is a mapping of `key: value`, with a space after each colon", what);
    for (int i = 0; i < map->count; i += 2) {
        const KsNode *key = map->items[i];
        KsKeyValue item = {ks_intern(key->text), key->location, *map->items[i + 1]};
        if (!ks_layer_add(layer, item, error))
            return FALSE;
    }
    return TRUE;
}

gboolean ks_layer_add_assignment(KsLayer *layer, GPtrArray *pool, const char *assignment,
                                 GError **error)
{
    KsLocation location = {0};
    const char *equals = strchr(assignment, '=');
    if (!equals || equals == assignment)
        return ks_refuse_at(error, location, "\"%s\" is not KEY=VALUE", assignment);
    g_autofree char *key = g_strstrip(g_strndup(assignment, equals - assignment));
    g_autofree char *text = g_strstrip(g_strdup(equals + 1));
    gboolean is_yaml = *text == '[' || (*text == '{' && !g_str_has_prefix(key, KS_ENV_PREFIX));
    const KsNode *value = is_yaml ? ks_yaml_parse(pool, NULL, text, error)
                                  : ks_node_new_text(pool, location, KS_NODE_ARGUMENT, text);
    return value && ks_layer_add(layer, (KsKeyValue){ks_intern(key), location, *value}, error);
}

gboolean ks_layer_name(const KsLayer *layer, const char **name, GError **error)
{
    const KsKeyValue *item = ks_layer_find(layer, "name");
    if (!item)
        return TRUE;
    if (!ks_node_is_text(&item->value) || strlen(item->value.text) > MAX_NAME_BYTES)
        return ks_refuse_at(error, item->location, "a name is one text of at most %d bytes",
                            MAX_NAME_BYTES);
    *name = ks_intern(item->value.text);
    return TRUE;
}

static gboolean refuse_key(const KsKeyValue *item, const GPtrArray *ops, GError **error)
{
    if (g_str_has_prefix(item->key, KS_ENV_PREFIX))
        return ks_refuse_at(error, item->location,
                            "a collective takes no %s, as it runs in the ranks themselves; set the "
                            "variable for the launcher",
                            item->key);
    g_autoptr(GPtrArray) keys = ks_all_keys(ops);
    for (const char *const *group = groups; *group; group++)
        ks_names_add(keys, *group);
    const char *lead = ks_intern_printf(
        ops->len == 1 ? "%s has no parameter" : "none of %s has a parameter", ks_op_names(ops));
    return ks_refuse_name(error, item->location, lead, item->key, keys);
}

static gboolean check_names(const KsKeyValue *item, const KsKey *key, const KsRegistry *registry,
                            const GPtrArray *ops, GError **error)
{
    g_autoptr(GPtrArray) names = ks_key_names(registry, ops, item->key);
    gboolean is_impl = key->kind == KS_KEY_IMPL;
    ks_names_add(names, is_impl ? KS_ALL_IMPLS : KS_ANY_GPU);
    g_auto(KsSeries) series = {0};
    if (!ks_series_parse(&series, &key->syntax, &item->value, error))
        return FALSE;
    for (int i = 0; i < series.range_count; i++) {
        const char *name = series.ranges[i].first.text;
        if (ks_names_have(names, name))
            continue;
        const char *lead = is_impl ? ks_intern_printf("%s has no implementation", ks_op_names(ops))
                                   : "there is no backend";
        return ks_refuse_name(error, item->location, lead, name, names);
    }
    return TRUE;
}

gboolean ks_layer_check(const KsLayer *layer, const KsRegistry *registry, const GPtrArray *ops,
                        GError **error)
{
    for (int i = 0; i < layer->count; i++) {
        const KsKeyValue *item = &layer->items[i];
        KsKey key;
        if (!ks_key_find_any(ops, item->key, &key))
            return refuse_key(item, ops, error);
        if (key.kind == KS_KEY_ENV && !check_variable(item, error))
            return FALSE;
        if ((key.kind == KS_KEY_BACKEND || key.kind == KS_KEY_IMPL) &&
            !check_names(item, &key, registry, ops, error))
            return FALSE;
    }
    return TRUE;
}
