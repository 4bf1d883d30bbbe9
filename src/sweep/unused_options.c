/* Holds each opt.NAME to the implementations that could take it. */
#include "model/suggest.h"
#include "sweep/entry.h"

/* Adds the implementation's options to `names`. FALSE where they cannot be known. */
static gboolean list_options(const KsPlatform *platform, const KsImplEntry *impl, GPtrArray *names)
{
    const ks_param *options = ks_platform_options(platform, impl);
    for (const ks_param *option = options; option && option->name; option++)
        ks_names_add(names, option->name);
    return options != NULL;
}

/* The same for those that a file may well mean, but this machine or the command line rules out. */
static gboolean list_ruled_out(const KsSweep *sweep, const KsPlatform *platform,
                               const GPtrArray *ops, GPtrArray *names)
{
    gboolean complete = TRUE, narrowed = ks_layer_find(&sweep->overrides, "impl") ||
                                         ks_layer_find(&sweep->overrides, "backend");
    KS_FOR_EACH (const KsImplEntry, impl, sweep->registry->impls)
        if (g_ptr_array_find((GPtrArray *)ops, ks_registry_op(sweep->registry, impl->op), NULL) &&
            (narrowed || impl->missing ||
             !g_strv_contains(platform->present_backends, impl->backend)))
            complete &= list_options(platform, impl, names);
    return complete;
}

static gboolean has_exactly(GPtrArray *names, const char *name)
{
    return g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL);
}

static gboolean is_near(const char *name, const GPtrArray *names)
{
    KS_FOR_EACH (const char, known, names)
        if (ks_nearest(name, (const char *[]){known, NULL}))
            return TRUE;
    return FALSE;
}

gboolean ks_check_options(const KsSweep *sweep, const KsPlatform *platform, const KsLayer *keys,
                          const GPtrArray *ops, const GPtrArray *impls, GError **error)
{
    for (int i = 0; i < keys->count; i++) {
        const KsKeyValue *item = &keys->items[i];
        if (!g_str_has_prefix(item->key, KS_OPTION_PREFIX))
            continue;
        const char *name = item->key + strlen(KS_OPTION_PREFIX);
        g_autoptr(GPtrArray) in_use = g_ptr_array_new(), ruled_out = g_ptr_array_new();
        guint known = 0;
        KS_FOR_EACH (const KsImplEntry, impl, impls)
            known += list_options(platform, impl, in_use);
        gboolean complete = known == impls->len;
        if (item->location.file && known == 0 && !complete)
            continue; /* its cases will be `unavailable`, so nothing is measured without it */
        /* The same file has to run on a machine that lacks the implementation it tunes. */
        if (item->location.file && !has_exactly(in_use, name))
            complete &= list_ruled_out(sweep, platform, ops, ruled_out) || is_near(name, in_use);
        if (has_exactly(in_use, name) || has_exactly(ruled_out, name))
            continue;
        if (complete)
            return ks_refuse_name(error, item->location, "no implementation in use has an option",
                                  name, in_use);
        ks_warn_at(sweep->info.warnings, item->location,
                   "ignoring %s: no implementation in use that can be loaded here has it",
                   item->key);
    }
    return TRUE;
}
