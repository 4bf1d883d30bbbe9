#include "view/ratios.h"

#include "filter/filter.h"
#include "model/fault.h"
#include "model/sets.h"
#include "model/suggest.h"
#include "view/pairing.h"
#include "view/say.h"
#include "view/section.h"

/* One variant beside its baseline, for scripts: the variant's row, and four more fields. */
typedef struct {
    KsResult row;
    const char *baseline_case_id;
    double baseline_median_s, speedup, baseline_time_s;
} Pair;

static const KsField pair_fields[] = {
    {"baseline_case_id", offsetof(Pair, baseline_case_id), {KS_TEXT}},
    {"baseline_median_s", offsetof(Pair, baseline_median_s), {KS_NUMBER}},
    {"speedup", offsetof(Pair, speedup), {KS_NUMBER}},
    {"baseline_time_s", offsetof(Pair, baseline_time_s), {KS_NUMBER}},
};

static gboolean check_column(const GPtrArray *results, const char *by, GError **error)
{
    g_autoptr(GArray) columns = ks_columns_new(&ks_result_schema);
    for (guint i = 0; i < results->len; i++) {
        if (ks_pairing_value(results->pdata[i], by))
            return TRUE;
        ks_columns_add_params_of(columns, results->pdata[i]);
    }
    g_autofree const char **names = g_new0(const char *, columns->len + 1);
    for (guint i = 0; i < columns->len; i++)
        names[i] = g_array_index(columns, KsColumn, i).name;
    g_autofree char *hint = ks_suggest(by, names);
    return ks_refuse(error, "--by: no row has a column \"%s\"; %s", by, hint);
}

/* The baseline as the rows spell it. It may be typed in any way that --only takes. */
static const char *find_baseline(const GPtrArray *results, const KsRegistry *registry,
                                 const char *by, const char *typed, GError **error)
{
    g_autoptr(GPtrArray) values = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < results->len; i++) {
        const char *value = ks_pairing_value(results->pdata[i], by);
        if (value && (!typed || g_str_equal(value, typed)))
            return value;
        if (value && g_hash_table_add(seen, (char *)value))
            g_ptr_array_add(values, (char *)value);
    }
    g_autoptr(GPtrArray) matches = g_ptr_array_new();
    g_ptr_array_extend(matches, (GPtrArray *)results, NULL, NULL);
    g_autofree char *condition = g_strconcat(by, "=", typed, NULL);
    if (ks_filter_results(matches, registry, (const char *[]){condition, NULL}, NULL) &&
        matches->len > 0)
        return ks_pairing_value(matches->pdata[0], by);
    g_ptr_array_add(values, NULL);
    g_autofree char *hint = ks_suggest(typed, (const char *const *)values->pdata);
    ks_refuse(error, "--baseline: no row has %s; %s", condition, hint);
    return NULL;
}

static const KsVariantTime *find_labelled(const KsComparison *line, const char *label)
{
    for (guint i = 0; i < line->others->len; i++)
        if (g_array_index(line->others, KsVariantTime, i).label == label)
            return &g_array_index(line->others, KsVariantTime, i);
    return NULL;
}

static void add_time(KsLayout *layout, const KsVariantTime *variant)
{
    if (variant && isnan(variant->time_s))
        ks_layout_add(layout, variant->status);
    else
        ks_layout_add_time(layout, variant ? variant->time_s : NAN);
}

static void add_speedup(KsLayout *layout, double speedup)
{
    if (isnan(speedup))
        ks_layout_add(layout, "");
    else
        ks_layout_add_printf(layout, speedup < 0.1 ? "%.2gx" : "%.2fx", speedup);
}

static double speedup_of(const KsComparison *line, const KsVariantTime *variant)
{
    return variant ? line->baseline.time_s / variant->time_s : NAN;
}

static void add_means(KsSection *section, const GArray *lines, const GPtrArray *labels)
{
    for (guint i = 0; i < section->keys->len; i++)
        ks_layout_add(section->layout, "");
    ks_layout_add(section->layout, "geomean");
    for (guint v = 0; v < labels->len; v++) {
        double log_sum = 0, count = 0;
        for (guint i = 0; i < lines->len; i++) {
            const KsComparison *line = &g_array_index(lines, KsComparison, i);
            double speedup = speedup_of(line, find_labelled(line, labels->pdata[v]));
            log_sum += isnan(speedup) ? 0 : log(speedup);
            count += !isnan(speedup);
        }
        ks_layout_add(section->layout, "");
        add_speedup(section->layout, count > 0 ? exp(log_sum / count) : NAN);
    }
}

static void print_section(const GArray *lines, const char *by, const char *baseline)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new(), labels = g_ptr_array_new();
    for (guint i = 0; i < lines->len; i++) {
        const KsComparison *line = &g_array_index(lines, KsComparison, i);
        g_ptr_array_add(rows, (KsResult *)line->baseline.row);
        for (guint v = 0; v < line->others->len; v++)
            ks_set_add(labels, g_array_index(line->others, KsVariantTime, v).label);
    }
    KsSection section;
    ks_section_begin(&section, &ks_result_schema, rows, by);
    ks_layout_add_column(section.layout, baseline, TRUE);
    for (guint v = 0; v < labels->len; v++) {
        ks_layout_add_column(section.layout, labels->pdata[v], TRUE);
        ks_layout_add_column(section.layout, "", TRUE);
    }
    for (guint i = 0; i < lines->len; i++) {
        const KsComparison *line = &g_array_index(lines, KsComparison, i);
        ks_section_add_keys(&section, line->baseline.row);
        add_time(section.layout, &line->baseline);
        for (guint v = 0; v < labels->len; v++) {
            const KsVariantTime *variant = find_labelled(line, labels->pdata[v]);
            add_time(section.layout, variant);
            add_speedup(section.layout, speedup_of(line, variant));
        }
    }
    if (lines->len > 1 && labels->len > 0)
        add_means(&section, lines, labels);
    ks_section_end(&section);
}

/* A section for each run of lines whose baselines are of one sweep. */
static void print_sections(const GArray *lines, const char *by, const char *baseline)
{
    g_autoptr(GArray) part = g_array_new(FALSE, FALSE, sizeof(KsComparison));
    for (guint i = 0; i < lines->len; i++) {
        const KsComparison *line = &g_array_index(lines, KsComparison, i);
        g_array_append_vals(part, line, 1);
        if (i + 1 == lines->len ||
            !g_str_equal(line[0].baseline.row->spec.sweep, line[1].baseline.row->spec.sweep)) {
            print_section(part, by, baseline);
            g_array_set_size(part, 0);
        }
    }
}

static void add_pairs(GPtrArray *pairs, GArray *columns, const GArray *lines)
{
    for (guint i = 0; i < lines->len; i++) {
        const KsComparison *line = &g_array_index(lines, KsComparison, i);
        ks_columns_add_params_of(columns, &line->baseline.row->spec);
        for (guint v = 0; v < line->others->len; v++) {
            const KsVariantTime *variant = &g_array_index(line->others, KsVariantTime, v);
            Pair pair = {*variant->row, line->baseline.row->spec.case_id, line->baseline.median_s,
                         speedup_of(line, variant), line->baseline.time_s};
            pair.row.time_s = variant->time_s;
            pair.row.median_s = variant->median_s;
            pair.row.status = variant->status;
            g_ptr_array_add(pairs, g_memdup2(&pair, sizeof pair));
        }
    }
}

/* Only what holds for all the rows that a variant stands for. */
static GArray *pair_columns(const char *by)
{
    GArray *columns = ks_columns_new(&ks_case_schema);
    static const char *const kept[] = {"model", "members", "status", "median_s", "time_s", NULL};
    for (int i = ks_case_schema.count; i < ks_result_schema.count; i++) {
        const KsField *field = &ks_result_schema.fields[i];
        if (g_strv_contains(kept, field->name) || g_str_equal(field->name, by))
            ks_columns_add_field(columns, field);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(pair_fields); i++)
        ks_columns_add_field(columns, &pair_fields[i]);
    return columns;
}

gboolean ks_ratios_print(const GPtrArray *results, const GArray *columns,
                         const KsRegistry *registry, KsFormat format, const char *by,
                         const char *baseline, GError **error)
{
    if (!check_column(results, by, error) ||
        !(baseline = find_baseline(results, registry, by, baseline, error)))
        return FALSE;
    gboolean for_people = format == KS_FORMAT_TABLE;
    g_autoptr(GPtrArray) sections = ks_sections_split(results, FALSE);
    g_autoptr(GPtrArray) pairs = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) exported = pair_columns(by);
    g_autoptr(KsPairing) pairing = ks_pairing_new(columns, by, baseline);
    for (guint i = 0; i < sections->len; i++) {
        g_autoptr(GArray) lines = ks_pairing_lines(pairing, sections->pdata[i]);
        if (!for_people)
            add_pairs(pairs, exported, lines);
        else
            print_sections(lines, by, baseline);
    }
    if (for_people)
        puts("A ratio is the baseline's time over the variant's: above 1x is faster.");
    else
        ks_export(format, exported, pairs);
    ks_pairing_warn(pairing);
    return TRUE;
}
