#include "view/ratios.h"

#include "filter/filter.h"
#include "model/fault.h"
#include "model/sets.h"
#include "model/suggest.h"
#include "view/listing.h"
#include "view/pairing.h"
#include "view/progress.h"
#include "view/say.h"
#include "view/section.h"

#define MAX_SUGGESTIONS 1000

static const KsField pair_fields[] = {
    {"baseline_case_id", offsetof(KsPooled, baseline_case_id), {KS_TEXT}},
    {"baseline_median_s", offsetof(KsPooled, baseline_median_s), {KS_NUMBER}},
    {"speedup", offsetof(KsPooled, speedup), {KS_NUMBER}},
    {"baseline_time_s", offsetof(KsPooled, baseline_time_s), {KS_NUMBER}},
};

/* The baseline as the rows spell it. It may be typed in any way that --only takes. */
static const char *find_baseline(const GPtrArray *results, const GArray *columns,
                                 const KsRegistry *registry, const char *by, const char *typed,
                                 GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new(), matches = g_ptr_array_new();
    KS_FOR_EACH (KsResult, row, results) {
        const char *value = ks_pairing_value(row, by);
        if (value && (!typed || g_str_equal(value, typed)))
            return value;
        if (value && names->len < MAX_SUGGESTIONS)
            ks_set_add(names, value);
        if (value)
            g_ptr_array_add(matches, row);
    }
    gboolean has_column = names->len > 0;
    g_autofree char *condition = g_strconcat(by, "=", typed, NULL);
    if (has_column &&
        ks_filter(matches, &ks_result_schema, registry, (char *[]){condition, NULL}, NULL) &&
        matches->len > 0)
        return ks_pairing_value(matches->pdata[0], by);
    for (guint i = 0; !has_column && i < columns->len; i++)
        ks_set_add(names, g_array_index(columns, KsColumn, i).name);
    g_ptr_array_add(names, NULL);
    const char *hint = ks_suggest(has_column ? typed : by, (const char *const *)names->pdata);
    if (has_column)
        ks_refuse(error, "--baseline: no row has %s; %s", condition, hint);
    else
        ks_refuse(error, "--by: no row has a column \"%s\"; %s", by, hint);
    return NULL;
}

static const KsPooled *find_labelled(const KsPooled *baseline, const char *label)
{
    KS_FOR_EACH (const KsPooled, variant, baseline->others)
        if (variant->label == label)
            return variant;
    return NULL;
}

/* Two cells: the time, and how far off it may be if it did not converge. */
static void add_time(KsLayout *layout, const KsPooled *variant)
{
    if (variant && isnan(variant->row.time_s))
        ks_layout_add(layout, variant->row.status);
    else
        ks_layout_add_time(layout, variant ? variant->row.time_s : NAN);
    ks_layout_add_spread(layout, variant ? variant->unconverged : NULL);
}

/* The geometric mean of these baselines' variants with this label. That of several follows a cell
 * which says how many it covers, unless that is all of them. */
static void add_speedup(KsLayout *layout, void *const *baselines, guint baseline_count,
                        const char *label)
{
    double log_sum = 0, count = 0;
    gboolean converged = TRUE;
    for (guint i = 0; i < baseline_count; i++) {
        const KsPooled *baseline = baselines[i], *variant = find_labelled(baseline, label);
        if (!variant || isnan(variant->speedup))
            continue;
        log_sum += log(variant->speedup);
        count++;
        converged &= !variant->unconverged && !baseline->unconverged;
    }
    gboolean is_part = count > 0 && count < baseline_count;
    if (baseline_count > 1)
        ks_layout_add(layout, is_part ? ks_intern_printf("%.0f of %u", count, baseline_count) : "");
    double mean = exp(log_sum / count);
    if (count > 0)
        ks_layout_add_printf(layout, mean < 0.1 ? "%.2gx%c" : "%.2fx%c", mean,
                             converged ? ' ' : '*');
    else
        ks_layout_add(layout, "");
}

static void print_section(const GPtrArray *baselines, const char *by, const char *value)
{
    g_autoptr(GPtrArray) labels = g_ptr_array_new();
    KS_FOR_EACH (const KsPooled, baseline, baselines)
        KS_FOR_EACH (const KsPooled, variant, baseline->others)
            ks_set_add(labels, variant->label);
    KsSection section;
    ks_section_begin(&section, &ks_result_schema, baselines, by);
    KsLayout *layout = section.layout;
    ks_layout_add_columns(layout, TRUE, value, "+/- ", NULL);
    KS_FOR_EACH (const char, label, labels)
        ks_layout_add_columns(layout, TRUE, label, "+/- ", "", "", NULL);
    for (guint i = 0; i < baselines->len; i++) {
        ks_section_add_keys(&section, baselines->pdata[i]);
        add_time(layout, baselines->pdata[i]);
        KS_FOR_EACH (const char, label, labels) {
            const KsPooled *variant = find_labelled(baselines->pdata[i], label);
            add_time(layout, variant);
            gboolean is_whole = variant && variant->label == ks_intern(variant->row.spec.impl);
            ks_layout_add(layout, is_whole ? variant->row.spec.options : "");
            add_speedup(layout, &baselines->pdata[i], 1, label);
        }
    }
    if (baselines->len > 1 && labels->len > 0) {
        for (guint i = 0; i < section.keys->len + 2; i++)
            ks_layout_add(layout, i == section.keys->len ? "geomean" : "");
        KS_FOR_EACH (const char, label, labels) {
            add_time(layout, NULL);
            add_speedup(layout, baselines->pdata, baselines->len, label);
        }
    }
    ks_section_end(&section);
}

/* Only the columns that hold for all the rows that a variant stands for. */
static void export_pairs(KsFormat format, const GPtrArray *baselines, const char *by)
{
    g_autoptr(GArray) columns = ks_columns_new(&ks_case_schema);
    const char *const kept[] = {"model",  "members",   "status", "median_s",
                                "time_s", "converged", by,       NULL};
    for (int i = ks_case_schema.count; i < ks_result_schema.count; i++)
        if (g_strv_contains(kept, ks_result_schema.fields[i].name))
            ks_columns_add_field(columns, &ks_result_schema.fields[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(pair_fields); i++)
        ks_columns_add_field(columns, &pair_fields[i]);
    g_autoptr(GPtrArray) pairs = g_ptr_array_new();
    KS_FOR_EACH (const KsPooled, baseline, baselines) {
        ks_columns_add_params_of(columns, &baseline->row.spec);
        g_ptr_array_extend(pairs, baseline->others, NULL, NULL);
    }
    ks_export(format, columns, pairs);
}

gboolean ks_ratios_print(const GPtrArray *results, const GArray *columns,
                         const KsRegistry *registry, KsFormat format, const char *by,
                         const char *baseline, GError **error)
{
    if (!(baseline = find_baseline(results, columns, registry, by, baseline, error)))
        return FALSE;
    g_autoptr(GPtrArray) warnings = g_ptr_array_new();
    g_autoptr(GPtrArray) baselines = ks_pair(results, columns, by, baseline, warnings);
    if (format == KS_FORMAT_TABLE) {
        g_autoptr(GPtrArray) sections = ks_sections_split(baselines);
        KS_FOR_EACH (const GPtrArray, section, sections)
            print_section(section, by, baseline);
        puts("A ratio is the baseline's time over the variant's: above 1x is faster.");
    } else {
        export_pairs(format, baselines, by);
    }
    ks_say_warnings(warnings);
    KS_FOR_EACH (const KsResult, row, results)
        ks_warn_of_throttling(row->host, row->uuid, row->throttle);
    return TRUE;
}
