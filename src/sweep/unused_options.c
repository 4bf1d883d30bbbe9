#include "sweep/unused_options.h"

#include "model/suggest.h"

/* Of an entry, or of the whole sweep. */
typedef struct {
    const KsSweep *sweep;
    const KsPlatform *platform;
    int64_t *case_total;
    GPtrArray *ops, *impls; /* in use */
    GArray *row_options;    /* of KsKeyValue: the first of each name */
} Survey;

static gboolean is_option(const KsKeyValue *item)
{
    return g_str_has_prefix(item->key, KS_OPTION_PREFIX);
}

static gboolean survey_grid(const KsGrid *grid, const KsLayer *row, const GArray *variants,
                            void *context, GError **error)
{
    Survey *survey = context;
    for (guint i = 0; i < variants->len; i++)
        ks_set_add(survey->impls, g_array_index(variants, KsVariant, i).impl);
    for (int i = 0; i < row->count; i++) {
        KsLayer seen = {.items = (KsKeyValue *)survey->row_options->data,
                        .count = (int)survey->row_options->len};
        if (is_option(&row->items[i]) && !ks_layer_find(&seen, row->items[i].key))
            g_array_append_val(survey->row_options, row->items[i]);
    }
    int64_t count = ks_times(ks_grid_count(grid), ks_variants_count(variants));
    return ks_count_cases(survey->sweep, grid->location, count, survey->case_total, error);
}

/* Adds the options of `impls` to `names`. FALSE where some cannot be known. */
static gboolean list_options(const Survey *survey, const GPtrArray *impls, GPtrArray *names)
{
    gboolean complete = TRUE;
    for (guint i = 0; i < impls->len; i++) {
        const ks_param *option = ks_platform_options(survey->platform, impls->pdata[i]);
        complete &= option != NULL;
        for (; option && option->name; option++)
            ks_names_add(names, option->name);
    }
    return complete;
}

static gboolean has_exactly(GPtrArray *names, const char *name)
{
    return g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL);
}

/* Those that the file may well mean, but that this machine or the command line rules out. */
static GPtrArray *list_ruled_out(const Survey *survey)
{
    const KsSweep *sweep = survey->sweep;
    gboolean narrowed =
        ks_layer_find(&sweep->overrides, "impl") || ks_layer_find(&sweep->overrides, "backend");
    const GPtrArray *known = ks_registry_impls(sweep->registry);
    GPtrArray *impls = g_ptr_array_new();
    for (guint i = 0; i < known->len; i++) {
        const KsImplEntry *impl = known->pdata[i];
        if (g_ptr_array_find(survey->ops, ks_registry_op(sweep->registry, impl->op), NULL) &&
            (narrowed || impl->missing ||
             !g_strv_contains(survey->platform->present_backends, impl->backend)))
            g_ptr_array_add(impls, (void *)impl);
    }
    return impls;
}

static gboolean is_near(const char *name, const GPtrArray *names)
{
    for (guint i = 0; i < names->len; i++)
        if (ks_nearest(name, (const char *[]){names->pdata[i], NULL}))
            return TRUE;
    return FALSE;
}

static gboolean check_option(const Survey *survey, const KsKeyValue *item, GError **error)
{
    const char *name = item->key + strlen(KS_OPTION_PREFIX);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    gboolean complete = list_options(survey, survey->impls, names);
    if (has_exactly(names, name))
        return TRUE;
    /* The same file has to run on a machine that lacks the implementation it tunes. */
    if (item->location.file) {
        g_autoptr(GPtrArray) others = list_ruled_out(survey);
        g_autoptr(GPtrArray) other_names = g_ptr_array_new();
        complete &= list_options(survey, others, other_names) || is_near(name, names);
        if (has_exactly(other_names, name))
            return TRUE;
    }
    if (complete)
        return ks_refuse_name(error, item->location, "no implementation in use has an option", name,
                              names);
    ks_warn_at(survey->sweep->warnings, item->location,
               "ignoring %s: no implementation in use that can be loaded here has it", item->key);
    return TRUE;
}

static gboolean check_options(const Survey *survey, const KsKeyValue *items, int count,
                              GError **error)
{
    for (int i = 0; i < count; i++)
        if (is_option(&items[i]) && !check_option(survey, &items[i], error))
            return FALSE;
    return TRUE;
}

static gboolean survey_entry(Survey *whole, const KsEntry *entry, GError **error)
{
    g_autoptr(GPtrArray) impls = g_ptr_array_new();
    g_autoptr(GArray) options = g_array_new(FALSE, FALSE, sizeof(KsKeyValue));
    Survey survey = {whole->sweep, whole->platform, whole->case_total, entry->ops, impls, options};
    if (!ks_entry_each_grid(whole->sweep, entry, whole->platform, survey_grid, &survey, error))
        return FALSE;
    for (guint i = 0; i < impls->len; i++)
        ks_set_add(whole->impls, impls->pdata[i]);
    return check_options(&survey, entry->layer.items, entry->layer.count, error) &&
           check_options(&survey, (const KsKeyValue *)options->data, (int)options->len, error);
}

gboolean ks_survey(const KsSweep *sweep, const KsPlatform *platform, GError **error)
{
    g_autoptr(GPtrArray) impls = g_ptr_array_new();
    int64_t case_total = 0;
    Survey whole = {sweep, platform, &case_total, sweep->ops, impls};
    for (guint i = 0; i < sweep->entries->len; i++)
        if (!survey_entry(&whole, sweep->entries->pdata[i], error))
            return FALSE;
    return check_options(&whole, sweep->defaults.items, sweep->defaults.count, error) &&
           check_options(&whole, sweep->overrides.items, sweep->overrides.count, error);
}
