#include "view/pairing.h"

#include "model/fields.h"
#include "model/median.h"

/* What else two variants of a problem may differ in. A match on an earlier one outweighs all
 * the later ones together. */
static const char *const traits[] = {"members", "timer",  "cache",     "load",   "model",
                                     "backend", "dtype",  "residency", "pinned", "impl",
                                     "threads", "env",    "options",   "verify", "precision",
                                     "warmup",  "samples"};
#define TRAIT_COUNT ((int)G_N_ELEMENTS(traits))

const char *ks_pairing_value(const KsResult *row, const char *by)
{
    KsValue value;
    if (!ks_result_lookup(row, by, &value))
        return NULL;
    g_autoptr(GString) text = g_string_new("");
    ks_value_append(text, value);
    return ks_intern(text->str);
}

/* A bit for each trait in which they differ, the weightiest highest. */
static guint difference(const KsResult *a, const KsResult *b)
{
    guint bits = 0;
    for (int i = 0; i < TRAIT_COUNT; i++) {
        const KsField *field = ks_schema_find(&ks_result_schema, traits[i]);
        bits = bits << 1 | !ks_value_equal(ks_field_get(field, a), ks_field_get(field, b));
    }
    return bits;
}

static char *problem_key(const KsResult *row, const char *by)
{
    g_auto(GStrv) words = ks_words_split(row->spec.problem);
    g_autofree char *compared = g_strconcat(by, "=", NULL);
    GString *key = g_string_new("");
    for (char **word = words; *word; word++)
        if (!g_str_has_prefix(*word, compared))
            g_string_append_c(g_string_append(key, *word), ' ');
    return g_string_free(key, FALSE);
}

/* Arrays of the rows of each problem, in order. */
static GPtrArray *split_problems(const GPtrArray *rows, const char *by)
{
    GPtrArray *problems = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < rows->len; i++) {
        g_autofree char *key = problem_key(rows->pdata[i], by);
        GPtrArray *problem = g_hash_table_lookup(by_key, key);
        if (!problem) {
            g_ptr_array_add(problems, problem = g_ptr_array_new());
            g_hash_table_insert(by_key, g_steal_pointer(&key), problem);
        }
        g_ptr_array_add(problem, rows->pdata[i]);
    }
    return problems;
}

/* Takes the first of `rows`, and all that are the same variant, out of it. */
static KsRival take_variant(GPtrArray *rows, const char *by)
{
    const KsResult *first = rows->pdata[0];
    KsRival variant = {first, ks_pairing_value(first, by), .status = "ok", .median_s = NAN};
    g_autoptr(GArray) medians_s = g_array_new(FALSE, FALSE, sizeof(double));
    guint kept = 0;
    for (guint i = 0; i < rows->len; i++) {
        const KsResult *row = rows->pdata[i];
        if (ks_pairing_value(row, by) != variant.value || difference(row, first) != 0)
            rows->pdata[kept++] = rows->pdata[i];
        else if (ks_result_status(row) == KS_OK)
            g_array_append_val(medians_s, row->median_s);
        else
            variant.status = row->status;
    }
    g_ptr_array_set_size(rows, (int)kept);
    if (g_str_equal(variant.status, "ok"))
        variant.median_s = ks_sort_for_median((double *)medians_s->data, medians_s->len);
    return variant;
}

/* Of equally like baselines, the fastest: a speed-up should not be flattered. */
static KsLine *closest_line(GArray *lines, guint start, const KsRival *variant)
{
    KsLine *closest = NULL;
    guint least = G_MAXUINT;
    for (guint i = start; i < lines->len; i++) {
        KsLine *line = &g_array_index(lines, KsLine, i);
        guint bits = difference(line->baseline.row, variant->row);
        if (!closest || bits < least ||
            (bits == least && line->baseline.median_s < closest->baseline.median_s)) {
            closest = line;
            least = bits;
        }
    }
    return closest;
}

static void pair_problem(GArray *lines, GPtrArray *rows, const char *by, const char *baseline,
                         int *unpaired)
{
    guint start = lines->len;
    g_autoptr(GArray) others = g_array_new(FALSE, FALSE, sizeof(KsRival));
    while (rows->len > 0) {
        KsRival variant = take_variant(rows, by);
        if (variant.value == baseline) {
            KsLine line = {variant, g_array_new(FALSE, FALSE, sizeof(KsRival))};
            g_array_append_val(lines, line);
        } else if (variant.value) {
            g_array_append_val(others, variant);
        }
    }
    for (guint i = 0; i < others->len; i++) {
        KsLine *line = closest_line(lines, start, &g_array_index(others, KsRival, i));
        if (line)
            g_array_append_val(line->others, g_array_index(others, KsRival, i));
        *unpaired += !line;
    }
}

static guint trait_bit(const char *name)
{
    for (int i = 0; i < TRAIT_COUNT; i++)
        if (g_str_equal(traits[i], name))
            return 1U << (TRAIT_COUNT - 1 - i);
    return 0;
}

/* What a ratio must own up to. Another backend has its own device and kernels without saying. */
static guint departures(const KsResult *baseline, const KsResult *row, const char *by)
{
    guint bits = difference(baseline, row), implied = trait_bit(by) | trait_bit("options");
    if (bits & trait_bit("backend"))
        implied |=
            trait_bit("backend") | trait_bit("model") | trait_bit("impl") | trait_bit("threads");
    if (g_str_has_prefix(by, "env."))
        implied |= trait_bit("env");
    return bits & ~implied;
}

/* For each value, the traits in which its variants differ from a baseline or from each other. */
static GHashTable *find_telling_traits(const GArray *lines, const char *by)
{
    GHashTable *telling = g_hash_table_new(NULL, NULL);
    for (guint l = 0; l < lines->len; l++) {
        const KsLine *line = &g_array_index(lines, KsLine, l);
        g_autoptr(GHashTable) firsts = g_hash_table_new(NULL, NULL);
        for (guint i = 0; i < line->others->len; i++) {
            const KsRival *variant = &g_array_index(line->others, KsRival, i);
            const KsResult *first = g_hash_table_lookup(firsts, variant->value);
            if (!first)
                g_hash_table_insert(firsts, (char *)variant->value,
                                    (KsResult *)(first = variant->row));
            guint bits = GPOINTER_TO_UINT(g_hash_table_lookup(telling, variant->value)) |
                         difference(first, variant->row) |
                         departures(line->baseline.row, variant->row, by);
            g_hash_table_insert(telling, (char *)variant->value, GUINT_TO_POINTER(bits));
        }
    }
    return telling;
}

static const char *label_of(const KsRival *variant, guint telling_bits)
{
    g_autoptr(GString) label = g_string_new(variant->value);
    for (int i = 0; i < TRAIT_COUNT; i++) {
        const KsField *field = ks_schema_find(&ks_result_schema, traits[i]);
        KsValue value = ks_field_get(field, variant->row);
        if (!(telling_bits & trait_bit(traits[i])) ||
            ks_value_equal(value, ks_value_none(value.type)))
            continue;
        g_string_append_printf(label, value.type == KS_TEXT ? " " : " %s=", field->name);
        ks_value_append(label, value);
    }
    return ks_intern(label->str);
}

static int compare_positions(const void *a, const void *b, void *positions)
{
    const char *x = ((const KsLine *)a)->baseline.row->spec.sweep,
               *y = ((const KsLine *)b)->baseline.row->spec.sweep;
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
    g_array_unref(((KsLine *)line)->others);
}

GArray *ks_pairing_lines(const GPtrArray *rows, const char *by, const char *baseline, int *unpaired)
{
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(KsLine));
    g_array_set_clear_func(lines, clear_line);
    g_autoptr(GPtrArray) problems = split_problems(rows, by);
    for (guint i = 0; i < problems->len; i++)
        pair_problem(lines, problems->pdata[i], by, ks_intern(baseline), unpaired);
    group_by_sweep(lines, rows);
    g_autoptr(GHashTable) telling = find_telling_traits(lines, by);
    for (guint l = 0; l < lines->len; l++) {
        KsLine *line = &g_array_index(lines, KsLine, l);
        line->baseline.label = line->baseline.value;
        for (guint i = 0; i < line->others->len; i++) {
            KsRival *variant = &g_array_index(line->others, KsRival, i);
            variant->label =
                label_of(variant, GPOINTER_TO_UINT(g_hash_table_lookup(telling, variant->value)));
        }
    }
    return lines;
}
