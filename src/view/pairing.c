#include "view/pairing.h"

#include "model/median.h"
#include "view/say.h"
#include "view/section.h"

/* A bit for each trait, the weightiest highest: a match on one outweighs all below it together. */
typedef guint64 Traits;

struct KsPairing {
    const char *by, *baseline;
    KsColumn traits[64]; /* what else two variants of a problem may differ in */
    int trait_count;
    Traits binding;     /* rows that differ in one of these are not compared */
    Traits of_the_host; /* but a CPU has other types than an accelerator, one clock and no bus */
    int without_baseline, unlike;
    Traits obstacles; /* of the unlike ones */
};

/* The traits with this name; or, if it is NULL, with this role. */
static Traits traits_of(const KsPairing *pairing, const char *name, KsRole role)
{
    Traits traits = 0;
    for (int i = 0; i < pairing->trait_count; i++) {
        const KsColumn *column = &pairing->traits[i];
        traits = traits << 1 | (name ? g_str_equal(column->title, name) : column->role == role);
    }
    return traits;
}

static Traits trait(const KsPairing *pairing, const char *name)
{
    return traits_of(pairing, name, 0);
}

static gboolean has_trait(const KsPairing *pairing, Traits traits, int index)
{
    return traits >> (pairing->trait_count - 1 - index) & 1;
}

static void add_traits(KsPairing *pairing, const GArray *columns, const char *name, KsRole role)
{
    for (guint i = 0; i < columns->len && pairing->trait_count < (int)G_N_ELEMENTS(pairing->traits);
         i++) {
        const KsColumn *column = &g_array_index(columns, KsColumn, i);
        if (name ? g_str_equal(column->title, name) : column->role == role)
            pairing->traits[pairing->trait_count++] = *column;
    }
}

KsPairing *ks_pairing_new(const GArray *columns, const char *by, const char *baseline)
{
    KsPairing *pairing = g_new0(KsPairing, 1);
    pairing->by = by;
    pairing->baseline = ks_intern(baseline);
    static const char *const first[] = {"member_count", "members", "model", "dtype"};
    for (size_t i = 0; i < G_N_ELEMENTS(first); i++)
        add_traits(pairing, columns, first[i], 0);
    for (KsRole role = KS_ROLE_REGIME; role < KS_ROLE_REPEAT; role++)
        add_traits(pairing, columns, NULL, role);
    pairing->binding = traits_of(pairing, NULL, KS_ROLE_REGIME) | trait(pairing, "dtype") |
                       trait(pairing, "member_count");
    pairing->of_the_host = trait(pairing, "dtype") | trait(pairing, "timer") |
                           trait(pairing, "residency") | trait(pairing, "pinned");
    /* A parameter of that name is what is compared, and not the setting, whose title differs. */
    pairing->binding &= ~trait(pairing, by);
    return pairing;
}

const char *ks_pairing_value(const KsResult *row, const char *by)
{
    KsValue value;
    if (!ks_record_lookup(&ks_result_schema, &row->spec, by, &value))
        return NULL;
    g_autoptr(GString) text = g_string_new("");
    ks_value_append(text, value);
    return ks_intern(text->str);
}

static Traits difference(const KsPairing *pairing, const KsResult *a, const KsResult *b)
{
    Traits traits = 0;
    for (const KsColumn *column = pairing->traits; column < pairing->traits + pairing->trait_count;
         column++)
        traits = traits << 1 | !ks_value_equal(ks_column_get(column, a), ks_column_get(column, b));
    return traits;
}

static Traits obstacles(const KsPairing *pairing, const KsResult *a, const KsResult *b)
{
    gboolean one_is_host = g_str_equal(a->spec.backend, KS_HOST_BACKEND) !=
                           g_str_equal(b->spec.backend, KS_HOST_BACKEND);
    return difference(pairing, a, b) & pairing->binding & ~(one_is_host ? pairing->of_the_host : 0);
}

static char *problem_key(const KsCase *spec, const void *by)
{
    g_auto(GStrv) words = ks_words_split(spec->problem);
    g_autofree char *compared = g_strconcat(by, "=", NULL);
    GString *key = g_string_new("");
    for (char **word = words; *word; word++)
        if (!g_str_has_prefix(*word, compared))
            g_string_append_c(g_string_append(key, *word), ' ');
    return g_string_free(key, FALSE);
}

static double median_of(const GPtrArray *rows, const char *column)
{
    const KsField *field = ks_schema_find(&ks_result_schema, column);
    g_autofree double *values = g_new(double, rows->len);
    for (guint i = 0; i < rows->len; i++)
        values[i] = ks_field_get(field, rows->pdata[i]).number;
    return ks_sort_for_median(values, rows->len);
}

/* Takes the first of `rows`, and all that are the same variant, out of it. */
static KsVariantTime take_variant(const KsPairing *pairing, GPtrArray *rows)
{
    const KsResult *first = rows->pdata[0];
    KsVariantTime variant = {first, ks_pairing_value(first, pairing->by), NULL, NAN, NAN, "ok"};
    g_autoptr(GPtrArray) timed = g_ptr_array_new();
    guint kept = 0;
    for (guint i = 0; i < rows->len; i++) {
        KsResult *row = rows->pdata[i];
        if (ks_pairing_value(row, pairing->by) != variant.value || difference(pairing, row, first))
            rows->pdata[kept++] = row;
        else if (ks_result_status(row) == KS_OK)
            g_ptr_array_add(timed, row);
        else
            variant.status = row->status;
    }
    g_ptr_array_set_size(rows, (int)kept);
    if (g_str_equal(variant.status, "ok")) {
        variant.time_s = median_of(timed, "time_s");
        variant.median_s = median_of(timed, "median_s");
    }
    return variant;
}

/* Of equally like baselines, the fastest: a speed-up should not be flattered. */
static void add_to_closest_line(KsPairing *pairing, GArray *lines, guint start,
                                const KsVariantTime *variant)
{
    KsComparison *closest = NULL;
    Traits least = 0, in_the_way = ~(Traits)0;
    for (guint i = start; i < lines->len; i++) {
        KsComparison *line = &g_array_index(lines, KsComparison, i);
        Traits traits = difference(pairing, line->baseline.row, variant->row);
        Traits barring = obstacles(pairing, line->baseline.row, variant->row);
        in_the_way = MIN(in_the_way, barring);
        if (!barring && (!closest || traits < least ||
                         (traits == least && line->baseline.time_s < closest->baseline.time_s))) {
            closest = line;
            least = traits;
        }
    }
    if (closest) {
        g_array_append_vals(closest->others, variant, 1);
    } else if (start == lines->len) {
        pairing->without_baseline++;
    } else {
        pairing->unlike++;
        pairing->obstacles |= in_the_way;
    }
}

static void pair_problem(KsPairing *pairing, GArray *lines, GPtrArray *rows)
{
    guint start = lines->len;
    g_autoptr(GArray) others = g_array_new(FALSE, FALSE, sizeof(KsVariantTime));
    while (rows->len > 0) {
        KsVariantTime variant = take_variant(pairing, rows);
        if (variant.value == pairing->baseline) {
            KsComparison line = {variant, g_array_new(FALSE, FALSE, sizeof(KsVariantTime))};
            g_array_append_val(lines, line);
        } else if (variant.value) {
            g_array_append_val(others, variant);
        }
    }
    for (guint i = 0; i < others->len; i++)
        add_to_closest_line(pairing, lines, start, &g_array_index(others, KsVariantTime, i));
}

/* What a ratio must own up to. Another backend has its own device and kernels without saying. */
static Traits departures(const KsPairing *pairing, const KsResult *baseline, const KsResult *row)
{
    Traits traits = difference(pairing, baseline, row);
    Traits implied = trait(pairing, pairing->by) | trait(pairing, "options");
    if (traits & trait(pairing, "backend"))
        implied |= trait(pairing, "backend") | trait(pairing, "model") | trait(pairing, "impl") |
                   trait(pairing, "threads");
    if (g_str_has_prefix(pairing->by, KS_ENV_PREFIX))
        implied |= trait(pairing, "env");
    return traits & ~implied;
}

/* For each value, the Traits in which its variants differ from a baseline or from each other. */
static GHashTable *find_telling_traits(const KsPairing *pairing, const GArray *lines)
{
    GHashTable *telling = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint l = 0; l < lines->len; l++) {
        const KsComparison *line = &g_array_index(lines, KsComparison, l);
        g_autoptr(GHashTable) firsts = g_hash_table_new(NULL, NULL);
        for (guint i = 0; i < line->others->len; i++) {
            const KsVariantTime *variant = &g_array_index(line->others, KsVariantTime, i);
            char *value = (char *)variant->value;
            if (!g_hash_table_contains(firsts, value))
                g_hash_table_insert(firsts, value, (KsResult *)variant->row);
            if (!g_hash_table_contains(telling, value))
                g_hash_table_insert(telling, value, g_new0(Traits, 1));
            *(Traits *)g_hash_table_lookup(telling, value) |=
                difference(pairing, g_hash_table_lookup(firsts, value), variant->row) |
                departures(pairing, line->baseline.row, variant->row);
        }
    }
    return telling;
}

static const char *label_of(const KsPairing *pairing, const KsVariantTime *variant, Traits telling)
{
    g_autoptr(GString) label = g_string_new(variant->value);
    for (int i = 0; i < pairing->trait_count; i++) {
        const KsColumn *column = &pairing->traits[i];
        KsValue value = ks_column_get(column, variant->row);
        if (!has_trait(pairing, telling, i) || ks_value_equal(value, ks_value_none(value.type)))
            continue;
        g_string_append_printf(label, value.type == KS_TEXT ? " " : " %s=", column->title);
        ks_value_append(label, value);
    }
    return ks_intern(label->str);
}

static int compare_positions(const void *a, const void *b, void *positions)
{
    const char *x = ((const KsComparison *)a)->baseline.row->spec.sweep,
               *y = ((const KsComparison *)b)->baseline.row->spec.sweep;
    return GPOINTER_TO_INT(g_hash_table_lookup(positions, x)) -
           GPOINTER_TO_INT(g_hash_table_lookup(positions, y));
}

static void group_by_sweep(GArray *lines, const GPtrArray *rows)
{
    g_autoptr(GHashTable) positions = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = rows->len; i-- > 0;)
        g_hash_table_insert(positions, (char *)((const KsCase *)rows->pdata[i])->sweep,
                            GINT_TO_POINTER(i));
    g_array_sort_with_data(lines, compare_positions, positions);
}

static void clear_line(void *line)
{
    g_array_unref(((KsComparison *)line)->others);
}

GArray *ks_pairing_lines(KsPairing *pairing, const GPtrArray *rows)
{
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(KsComparison));
    g_array_set_clear_func(lines, clear_line);
    g_autoptr(GPtrArray) problems = ks_records_split(rows, problem_key, pairing->by);
    for (guint i = 0; i < problems->len; i++)
        pair_problem(pairing, lines, problems->pdata[i]);
    group_by_sweep(lines, rows);
    g_autoptr(GHashTable) telling = find_telling_traits(pairing, lines);
    for (guint l = 0; l < lines->len; l++) {
        KsComparison *line = &g_array_index(lines, KsComparison, l);
        line->baseline.label = line->baseline.value;
        for (guint i = 0; i < line->others->len; i++) {
            KsVariantTime *variant = &g_array_index(line->others, KsVariantTime, i);
            variant->label =
                label_of(pairing, variant, *(Traits *)g_hash_table_lookup(telling, variant->value));
        }
    }
    return lines;
}

void ks_pairing_warn(const KsPairing *pairing)
{
    int count = pairing->without_baseline;
    if (count > 0)
        ks_say("warning: left out %d variant%s whose problem has no %s=%s", count,
               count == 1 ? "" : "s", pairing->by, pairing->baseline);
    g_autoptr(GString) names = g_string_new("");
    for (int i = 0; i < pairing->trait_count; i++)
        if (has_trait(pairing, pairing->obstacles, i))
            g_string_append_printf(names, "%s%s", names->len ? " or " : "",
                                   pairing->traits[i].title);
    if (pairing->unlike > 0)
        ks_say("warning: left out %d variant%s that cannot be compared with %s=%s, which had "
               "another %s",
               pairing->unlike, pairing->unlike == 1 ? "" : "s", pairing->by, pairing->baseline,
               names->str);
}
