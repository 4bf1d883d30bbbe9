#include "sweep/variant.h"

const ks_param *ks_platform_options(const KsPlatform *platform, const KsImplEntry *impl)
{
    void *options;
    if (!g_hash_table_lookup_extended(platform->options, impl, NULL, &options)) {
        const ks_impl *loaded = ks_impl_load(impl, NULL);
        options = loaded ? (void *)loaded->options : NULL;
        g_hash_table_insert(platform->options, (void *)impl, options);
    }
    return options;
}

static gboolean is_on_request(const KsRegistry *registry, const char *backend)
{
    return ks_module_is_on_request(ks_registry_backend(registry, backend)->module);
}

/* Those that the grid names, with real ones in place of "gpu"; NULL where it names none. */
static GPtrArray *name_backends(const KsGrid *grid, const KsPlatform *platform)
{
    GPtrArray *backends = grid->backend ? g_ptr_array_new() : NULL;
    for (int i = 0; backends && i < grid->backend->series.range_count; i++) {
        const char *name = grid->backend->series.ranges[i].first.text;
        gboolean is_any = ks_is_any_gpu(name);
        guint before = backends->len;
        for (const char *const *found = platform->present_backends; is_any && *found; found++)
            if (!g_str_equal(*found, KS_HOST_BACKEND))
                g_ptr_array_add(backends, (char *)*found);
        if (backends->len == before)
            g_ptr_array_add(backends, is_any ? KS_USUAL_GPU : (char *)name);
    }
    return backends;
}

KsGpuSearch ks_grid_gpu_search(const KsGrid *grid, const KsRegistry *registry)
{
    if (grid->backend && ks_series_has_text(&grid->backend->series, KS_TORCH_BACKEND))
        return KS_SEARCH_ALL;
    if (grid->backend)
        return ks_series_has_text(&grid->backend->series, KS_ANY_GPU) ? KS_SEARCH_ANY
                                                                      : KS_SEARCH_NATIVE;
    KS_FOR_EACH (const KsImplEntry, impl, registry->impls)
        if (grid->impl && g_str_equal(impl->op, grid->op->name) &&
            !ks_module_is_on_request(impl->module) && is_on_request(registry, impl->backend) &&
            (ks_series_has_text(&grid->impl->series, impl->name) ||
             ks_series_has_text(&grid->impl->series, KS_ALL_IMPLS)))
            return KS_SEARCH_ANY;
    return KS_SEARCH_NATIVE;
}

/* Adds those of `offered` that are on the backends named; or else on those present; or, so that
 * no work is lost without a row, on any. PyTorch's comes last. */
static void add_on_backends(GPtrArray *chosen, const GPtrArray *offered, const GPtrArray *backends,
                            const KsPlatform *platform)
{
    gboolean any_present = FALSE, any_native = FALSE;
    KS_FOR_EACH (const KsImplEntry, impl, offered) {
        any_present |= g_strv_contains(platform->present_backends, impl->backend);
        any_native |= !is_on_request(platform->registry, impl->backend);
    }
    KS_FOR_EACH (const KsImplEntry, impl, offered) {
        gboolean wanted = backends ? ks_names_have(backends, impl->backend)
                          : any_present
                              ? g_strv_contains(platform->present_backends, impl->backend)
                              : !any_native || !is_on_request(platform->registry, impl->backend);
        if (wanted)
            ks_set_add(chosen, impl);
    }
}

static int unfitness_as_default(const KsImplEntry *impl)
{
    return impl->is_last_resort ? 2 : impl->missing != NULL;
}

/* The backend's first that is built, or failing that its first. */
static const KsImplEntry *find_default(const GPtrArray *impls, const char *backend)
{
    const KsImplEntry *found = NULL;
    KS_FOR_EACH (const KsImplEntry, impl, impls)
        if (g_ascii_strcasecmp(impl->backend, backend) == 0 &&
            (!found || unfitness_as_default(impl) < unfitness_as_default(found)))
            found = impl;
    return found;
}

/* `name` is NULL for each backend's default. A last resort is chosen unnamed only for a backend
 * that is named and has nothing else. */
static void add_named(GPtrArray *chosen, const GPtrArray *impls, const char *name,
                      const GPtrArray *backends, const KsPlatform *platform)
{
    gboolean all = name && g_ascii_strcasecmp(name, KS_ALL_IMPLS) == 0;
    g_autoptr(GPtrArray) offered = g_ptr_array_new();
    KS_FOR_EACH (const KsImplEntry, impl, impls) {
        gboolean is_default = impl == find_default(impls, impl->backend);
        if (name && !all ? g_ascii_strcasecmp(impl->name, name) == 0
            : impl->is_last_resort
                ? is_default && backends
                : is_default || (all && (!impl->missing || impl->module->is_python)))
            g_ptr_array_add(offered, (void *)impl);
    }
    add_on_backends(chosen, offered, backends, platform);
}

static gboolean report_missing_impls(const GPtrArray *chosen, const GPtrArray *impls,
                                     const KsGrid *grid, const GPtrArray *backends,
                                     const KsPlatform *platform, GError **error)
{
    const KsAxis *backend = grid->backend, *impl = grid->impl;
    if (impls->len == 0)
        return ks_refuse_at(error, grid->row->location,
                            "%s has no implementation; give one with --plugin", grid->op->name);
    for (guint i = 0; backend && i < backends->len; i++) {
        const char *name = backends->pdata[i];
        if (!find_default(impls, name))
            ks_warn_at(platform->warnings, backend->item.location,
                       "leaving out %s on %s, which has no implementation of it", grid->op->name,
                       name);
    }
    if (chosen->len > 0 || !backend || !impl)
        return TRUE;
    const char *impl_name = impl->series.ranges[0].first.text;
    const char *backend_name = backends->pdata[0];
    if (impl->level == KS_LEVEL_ENTRY && backend->level == KS_LEVEL_ENTRY &&
        ks_series_has_text(&backend->series, backend_name))
        return ks_refuse_at(error, impl->item.location,
                            "%s has no implementation \"%s\" on %s; leave out `backend`",
                            grid->op->name, impl_name, backend_name);
    ks_warn_at(platform->warnings, impl->item.location,
               "leaving out %s, which has no implementation \"%s\" on %s", grid->op->name,
               impl_name, backend_name);
    return TRUE;
}

static GPtrArray *choose_impls(const KsGrid *grid, const KsPlatform *platform, GError **error)
{
    g_autoptr(GPtrArray) impls = g_ptr_array_new();
    KS_FOR_EACH (KsImplEntry, impl, platform->registry->impls)
        if (g_str_equal(impl->op, grid->op->name))
            g_ptr_array_add(impls, impl);

    g_autoptr(GPtrArray) chosen = g_ptr_array_new(), backends = name_backends(grid, platform);
    if (!grid->impl)
        add_named(chosen, impls, NULL, backends, platform);
    for (int i = 0; grid->impl && i < grid->impl->series.range_count; i++)
        add_named(chosen, impls, grid->impl->series.ranges[i].first.text, backends, platform);
    return report_missing_impls(chosen, impls, grid, backends, platform, error)
               ? g_steal_pointer(&chosen)
               : NULL;
}

/* Gives the key of an option its syntax. FALSE where the implementation lacks the key. */
static gboolean adapt_key(KsKey *key, const KsImplEntry *impl, const KsPlatform *platform)
{
    if (key->kind != KS_KEY_OPTION)
        return g_str_equal(impl->backend, KS_HOST_BACKEND) &&
               !ks_registry_op(platform->registry, impl->op)->collective;
    const char *name = key->syntax.param.name;
    for (const ks_param *option = ks_platform_options(platform, impl); option && option->name;
         option++) {
        if (g_str_equal(option->name, name + strlen(KS_OPTION_PREFIX))) {
            key->syntax = (KsSyntax){KS_FORM_PARAM, *option};
            key->syntax.param.name = name;
            return TRUE;
        }
    }
    return FALSE;
}

static int compare_axes(const void *a, const void *b)
{
    return strcmp((*(const KsAxis **)a)->item.key, (*(const KsAxis **)b)->item.key);
}

static gboolean add_axes(KsVariant *variant, const KsGrid *grid, const KsPlatform *platform,
                         GError **error)
{
    KS_FOR_EACH (const KsAxis, given, grid->per_impl) {
        KsAxis axis = *given;
        if (!adapt_key(&axis.key, variant->impl, platform))
            continue;
        if (!ks_series_parse(&axis.series, &axis.key.syntax, &axis.item.value, error))
            return FALSE;
        g_ptr_array_add(variant->axes, g_memdup2(&axis, sizeof axis));
    }
    g_ptr_array_sort(variant->axes, compare_axes);
    return TRUE;
}

static void clear_variant(void *variant)
{
    g_ptr_array_unref(((KsVariant *)variant)->axes);
}

GArray *ks_variants_new(const KsGrid *grid, const KsPlatform *platform, GError **error)
{
    g_autoptr(GPtrArray) impls = choose_impls(grid, platform, error);
    if (!impls)
        return NULL;
    g_autoptr(GArray) variants = g_array_new(FALSE, FALSE, sizeof(KsVariant));
    g_array_set_clear_func(variants, clear_variant);
    KS_FOR_EACH (const KsImplEntry, impl, impls) {
        KsVariant variant = {impl, g_ptr_array_new_with_free_func((GDestroyNotify)ks_axis_free)};
        g_array_append_val(variants, variant);
        if (!add_axes(&variant, grid, platform, error))
            return NULL;
    }
    return g_steal_pointer(&variants);
}
