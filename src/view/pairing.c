#include "view/pairing.h"

#include "model/median.h"
#include "model/sets.h"
#include "view/listing.h"
#include "view/section.h"

#define STALL 1.25 /* a repeat counts as at most this much slower than the middle one */
#define SIGMAS 3   /* within which an option is tied with the fastest */
#define UNREPEATED_NOISE 0.01

/* A bit for each key, the weightiest highest: a match on one outweighs all below it together. */
typedef guint64 KeySet;
#define BIT(index) ((KeySet)1 << (63 - (index)))

typedef struct {
    const char *by, *baseline;
    KsColumn keys[64]; /* what else two variants of a problem may differ in */
    int key_count;
    KeySet must_match;
    KeySet ignored;         /* in telling variants apart */
    KeySet waived_for_cpu;  /* which has other types than an accelerator, one clock and no bus */
    GHashTable *most_bytes; /* by problem_id: the row that moved them */
    int without_baseline, unlike;
    KeySet obstacles; /* of the unlike ones */
    GPtrArray *warnings;
} Pairing;

static KeySet key_named(const Pairing *pairing, const char *title)
{
    for (int i = 0; i < pairing->key_count; i++)
        if (g_str_equal(pairing->keys[i].title, title))
            return BIT(i);
    return 0;
}

/* Adds the columns with this title; or, if it is NULL, with this role. */
static KeySet add_keys(Pairing *pairing, const GArray *columns, const char *title, KsRole role)
{
    KeySet added = 0;
    for (guint i = 0; i < columns->len && pairing->key_count < 64; i++) {
        const KsColumn *column = &g_array_index(columns, KsColumn, i);
        if (title ? g_str_equal(column->title, title) : column->role == role) {
            added |= BIT(pairing->key_count);
            pairing->keys[pairing->key_count++] = *column;
        }
    }
    return added;
}

static void choose_keys(Pairing *pairing, const GArray *columns)
{
    KeySet must_match = add_keys(pairing, columns, "member_count", 0);
    add_keys(pairing, columns, "members", 0);
    add_keys(pairing, columns, "model", 0);
    must_match |= add_keys(pairing, columns, "dtype", 0);
    must_match |= add_keys(pairing, columns, NULL, KS_ROLE_REGIME);
    add_keys(pairing, columns, NULL, KS_ROLE_VARIANT);
    add_keys(pairing, columns, NULL, KS_ROLE_EFFORT);
    pairing->must_match = must_match & ~key_named(pairing, pairing->by);
    pairing->waived_for_cpu = key_named(pairing, "dtype") | key_named(pairing, "timer") |
                              key_named(pairing, "residency") | key_named(pairing, "pinned");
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

static KeySet difference(const Pairing *pairing, const KsPooled *a, const KsPooled *b)
{
    KeySet keys = 0;
    for (int i = 0; i < pairing->key_count; i++)
        if (!ks_value_equal(ks_column_get(&pairing->keys[i], a),
                            ks_column_get(&pairing->keys[i], b)))
            keys |= BIT(i);
    return keys;
}

static char *problem_key(const void *row, const void *by)
{
    const KsCase *spec = row;
    g_auto(GStrv) words = ks_words_split(spec->problem);
    g_autofree char *compared = g_strconcat(by, "=", NULL);
    GString *key = g_string_new(g_str_equal(by, "op") ? "" : spec->op);
    for (char **word = words; *word; word++)
        if (!g_str_has_prefix(*word, compared))
            g_string_append(g_string_append_c(key, '\n'), *word);
    return g_string_free(key, FALSE);
}

/* An implementation that lacks the option that is compared stands beside its values, as a rival. */
static const char *side_of(const Pairing *pairing, const KsResult *row)
{
    const char *value = ks_pairing_value(row, pairing->by);
    return value || !g_str_has_prefix(pairing->by, KS_OPTION_PREFIX) ? value
                                                                     : ks_intern(row->spec.impl);
}

static char *variant_key(const void *row, const void *context)
{
    const Pairing *pairing = context;
    GString *key = g_string_new(side_of(pairing, row));
    for (int i = 0; i < pairing->key_count; i++)
        if (!(pairing->ignored & BIT(i)))
            ks_value_append(g_string_append_c(key, '\n'), ks_column_get(&pairing->keys[i], row));
    return g_string_free(key, FALSE);
}

static char *replica_key(const void *item, const void *unused)
{
    const KsResult *row = item;
    return g_strdup(g_str_equal(row->mode, "replicate") ? row->uuid : "");
}

/* A problem may take a share of its device's memory. Its times compare only at one size. */
static double scale_of(const Pairing *pairing, const KsResult *row)
{
    const KsCase *most = g_hash_table_lookup(pairing->most_bytes, row->spec.problem_id);
    if (!most || most->byte_count == row->spec.byte_count || row->spec.byte_count <= 0)
        return 1;
    ks_set_add(
        pairing->warnings,
        ks_intern_printf("%s ran at several sizes; its times are scaled to the largest", most->op));
    return (double)most->byte_count / (double)row->spec.byte_count;
}

/* The geometric mean over the repeats, and then over the devices, as `ksweep-analyze compare`. */
static double mean_time_s(const Pairing *pairing, const GPtrArray *rows)
{
    g_autoptr(GPtrArray) devices = ks_split(rows, replica_key, NULL);
    g_autofree double *times_s = g_new0(double, rows->len);
    double mean_log = 0;
    KS_FOR_EACH (const GPtrArray, repeats, devices) {
        for (guint i = 0; i < repeats->len; i++)
            times_s[i] =
                ((KsResult *)repeats->pdata[i])->time_s * scale_of(pairing, repeats->pdata[i]);
        ks_sort_for_median(times_s, repeats->len);
        for (guint i = 0; i < repeats->len; i++)
            mean_log += log(fmin(times_s[i], STALL * times_s[(repeats->len - 1) / 2])) /
                        repeats->len / devices->len;
    }
    return rows->len == 1 ? times_s[0] : exp(mean_log);
}

static KsPooled *pool(const Pairing *pairing, const GPtrArray *rows)
{
    const KsResult *first = rows->pdata[0];
    KsPooled pooled = {*first, .value = side_of(pairing, first)};
    g_autofree double *medians_s = g_new(double, rows->len);
    for (guint i = 0; i < rows->len; i++) {
        const KsResult *row = rows->pdata[i];
        medians_s[i] = row->median_s * scale_of(pairing, row);
        pooled.row.converged &= row->converged;
        if (ks_result_status(row) != KS_OK)
            pooled.row.status = row->status;
        if (ks_is_unconverged(row) &&
            (!pooled.unconverged || ks_spread(row) > ks_spread(pooled.unconverged)))
            pooled.unconverged = row;
    }
    gboolean is_ok = ks_result_status(&pooled.row) == KS_OK;
    pooled.row.time_s = is_ok ? mean_time_s(pairing, rows) : NAN;
    pooled.row.median_s = is_ok ? ks_sort_for_median(medians_s, rows->len) : NAN;
    pooled.row.spec.byte_count = llround((double)first->spec.byte_count * scale_of(pairing, first));
    return g_memdup2(&pooled, sizeof pooled);
}

/* One implementation's rows of one case, with one choice of options. */
typedef struct {
    const GPtrArray *rows;
    const char *kind; /* the side, the op and the options */
    double log_s, count, squares, lag;
    gboolean is_tied;
} Way;

/* `log_s` is NAN if no row is ok. */
static Way measure_way(const Pairing *pairing, const GPtrArray *rows)
{
    const KsResult *first = rows->pdata[0];
    g_autoptr(GPtrArray) ok = g_ptr_array_new();
    KS_FOR_EACH (KsResult, row, rows)
        if (ks_result_status(row) == KS_OK)
            g_ptr_array_add(ok, row);
    Way way = {rows,
               ks_intern_printf("%s\n%s\n%s", side_of(pairing, first), first->spec.op,
                                first->spec.options),
               .log_s = ok->len ? log(mean_time_s(pairing, ok)) : NAN, .count = ok->len};
    KS_FOR_EACH (const KsResult, row, ok) {
        double scatter = fmin(log(row->time_s * scale_of(pairing, row)) - way.log_s, log(STALL));
        double sampling = row->ci_low_s > 0 ? log(row->time_s / row->ci_low_s) / 2 : 0;
        way.squares += pow(ok->len > 1 ? scatter : hypot(sampling, UNREPEATED_NOISE), 2);
    }
    return way;
}

/* Marks the ways of one case that noise cannot tell from the fastest, and adds up each kind's lag.
 */
static void compare_ways(GArray *ways, GHashTable *lags)
{
    Way *all = (Way *)(void *)ways->data, *fastest = NULL;
    double squares = 0, freedom = 0, log_sum = 0, count = 0;
    for (Way *way = all; way < all + ways->len; way++) {
        if (isnan(way->log_s))
            continue;
        fastest = fastest && fastest->log_s <= way->log_s ? fastest : way;
        squares += way->squares;
        freedom += fmax(way->count - 1, 1);
        log_sum += way->log_s;
        count++;
    }
    for (Way *way = all; fastest && way < all + ways->len; way++) {
        if (isnan(way->log_s))
            continue;
        double variance = squares / freedom * (1 / way->count + 1 / fastest->count);
        way->is_tied = way->log_s <= fastest->log_s + SIGMAS * sqrt(variance);
        way->lag = way->log_s - log_sum / count;
        const double *before = g_hash_table_lookup(lags, way->kind);
        double sum = way->lag + (before ? *before : 0);
        g_hash_table_insert(lags, (char *)way->kind, g_memdup2(&sum, sizeof sum));
    }
}

/* The least of many noisy times flatters. So of the tied ways, the best is the one that does best
 * in the op's other cases, as in `ksweep-analyze compare`. Rows that failed stay in sight. */
static void drop_all_but_best(const GArray *ways, GHashTable *lags, GHashTable *dropped)
{
    const Way *all = (const Way *)(const void *)ways->data, *best = all;
    double least = INFINITY;
    for (const Way *way = all; way < all + ways->len; way++) {
        if (!way->is_tied)
            continue;
        double elsewhere = *(const double *)g_hash_table_lookup(lags, way->kind) - way->lag;
        if (elsewhere < least - 1e-9) {
            best = way;
            least = elsewhere;
        }
    }
    for (const Way *way = all; way < all + ways->len; way++)
        KS_FOR_EACH (KsResult, row, way->rows)
            if (way != best && !ks_status_is_failure(ks_result_status(row)))
                g_hash_table_add(dropped, row);
}

/* The rows to leave out, so that an implementation that is compared as a whole has one variant. */
static GHashTable *worse_options(Pairing *pairing, const GPtrArray *problems)
{
    GHashTable *dropped = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) lags = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) cases = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GPtrArray) splits = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    pairing->ignored = key_named(pairing, "options");
    KS_FOR_EACH (const GPtrArray, problem, problems) {
        g_autoptr(GPtrArray) variants = ks_split(problem, variant_key, pairing);
        KS_FOR_EACH (const GPtrArray, rows, variants) {
            const KsResult *first = rows->pdata[0];
            if (!g_str_equal(pairing->by, "impl") &&
                side_of(pairing, first) == ks_pairing_value(first, pairing->by))
                continue;
            GPtrArray *split = ks_split_by_member(rows, offsetof(KsCase, options));
            GArray *ways = g_array_new(FALSE, FALSE, sizeof(Way));
            KS_FOR_EACH (const GPtrArray, own, split) {
                Way way = measure_way(pairing, own);
                g_array_append_val(ways, way);
            }
            compare_ways(ways, lags);
            g_ptr_array_add(splits, split);
            g_ptr_array_add(cases, ways);
        }
    }
    pairing->ignored = 0;
    KS_FOR_EACH (const GArray, ways, cases)
        drop_all_but_best(ways, lags, dropped);
    return dropped;
}

/* Of equally like baselines, the fastest: a speed-up should not be flattered. */
static KsPooled *find_closest(Pairing *pairing, const GPtrArray *baselines, const KsPooled *variant)
{
    KsPooled *closest = NULL;
    KeySet least = 0, least_obstacles = ~(KeySet)0;
    KS_FOR_EACH (KsPooled, baseline, baselines) {
        gboolean one_is_cpu = g_str_equal(baseline->row.spec.backend, KS_HOST_BACKEND) !=
                              g_str_equal(variant->row.spec.backend, KS_HOST_BACKEND);
        KeySet keys = difference(pairing, baseline, variant);
        KeySet obstacles = keys & pairing->must_match & ~(one_is_cpu ? pairing->waived_for_cpu : 0);
        least_obstacles = MIN(least_obstacles, obstacles);
        if (!obstacles && (!closest || keys < least ||
                           (keys == least && (isnan(closest->row.time_s) ||
                                              baseline->row.time_s < closest->row.time_s)))) {
            closest = baseline;
            least = keys;
        }
    }
    pairing->without_baseline += baselines->len == 0;
    if (!closest && baselines->len > 0) {
        pairing->unlike++;
        pairing->obstacles |= least_obstacles;
    }
    return closest;
}

static GPtrArray *pair_problem(Pairing *pairing, const GPtrArray *rows)
{
    g_autoptr(GPtrArray) variants = ks_split(rows, variant_key, pairing);
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    GPtrArray *baselines = g_ptr_array_new();
    KS_FOR_EACH (const GPtrArray, repeats, variants) {
        KsPooled *variant = pool(pairing, repeats);
        if (variant->value == pairing->baseline)
            variant->others = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(variant->others ? baselines : others, variant);
    }
    for (guint i = 0; i < others->len; i++) {
        g_autofree KsPooled *variant = others->pdata[i];
        gboolean counts =
            ks_pairing_value(&variant->row, pairing->by) || (variant->value && baselines->len > 0);
        const KsPooled *baseline = counts ? find_closest(pairing, baselines, variant) : NULL;
        if (!baseline)
            continue;
        variant->baseline_case_id = baseline->row.spec.case_id;
        variant->baseline_median_s = baseline->row.median_s;
        variant->baseline_time_s = baseline->row.time_s;
        variant->speedup = baseline->row.time_s / variant->row.time_s;
        variant->row.converged &= baseline->row.converged;
        g_ptr_array_add(baseline->others, g_steal_pointer(&variant));
    }
    return baselines;
}

/* What its label must say: how it differs from its baseline, or from an equal value beside it. */
static KeySet keys_to_show(const Pairing *pairing, const KsPooled *baseline,
                           const KsPooled *variant)
{
    KeySet keys = difference(pairing, baseline, variant);
    if (!ks_pairing_value(&variant->row, pairing->by)) /* a rival, whose value is its name */
        keys &= ~key_named(pairing, "impl");
    if (keys & key_named(pairing, "backend")) /* which has its own device and kernels */
        keys &= ~(key_named(pairing, "backend") | key_named(pairing, "model") |
                  key_named(pairing, "impl") | key_named(pairing, "threads"));
    keys &=
        ~(key_named(pairing, "options") |
          key_named(pairing, g_str_has_prefix(pairing->by, KS_ENV_PREFIX) ? "env" : pairing->by));
    KS_FOR_EACH (const KsPooled, other, baseline->others)
        if (other->value == variant->value)
            keys |= difference(pairing, other, variant);
    return keys;
}

/* Variants of one value are labelled by the same keys, so that they fall into the same columns. */
static void add_labels(const Pairing *pairing, const GPtrArray *baselines)
{
    g_autoptr(GHashTable) shown = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) variants = g_ptr_array_new();
    KS_FOR_EACH (const KsPooled, baseline, baselines) {
        KS_FOR_EACH (KsPooled, variant, baseline->others) {
            const KeySet *before = g_hash_table_lookup(shown, variant->value);
            KeySet keys = keys_to_show(pairing, baseline, variant) | (before ? *before : 0);
            g_hash_table_insert(shown, (char *)variant->value, g_memdup2(&keys, sizeof keys));
            g_ptr_array_add(variants, variant);
        }
    }
    KS_FOR_EACH (KsPooled, variant, variants) {
        const KeySet *keys = g_hash_table_lookup(shown, variant->value);
        g_autoptr(GString) label = g_string_new(variant->value);
        for (int i = 0; i < pairing->key_count; i++) {
            KsValue value = ks_column_get(&pairing->keys[i], variant);
            if (!(*keys & BIT(i)) || ks_value_equal(value, ks_value_none(value.type)))
                continue;
            g_string_append_printf(label,
                                   value.type == KS_TEXT ? " " : " %s=", pairing->keys[i].title);
            ks_value_append(label, value);
        }
        variant->label = ks_intern(label->str);
    }
}

static void warn_of_unpaired(const Pairing *pairing)
{
    int count = pairing->without_baseline;
    if (count > 0)
        ks_set_add(pairing->warnings,
                   ks_intern_printf("left out %d variant%s whose problem has no %s=%s", count,
                                    count == 1 ? "" : "s", pairing->by, pairing->baseline));
    g_autoptr(GPtrArray) titles = g_ptr_array_new();
    for (int i = 0; i < pairing->key_count; i++)
        if (pairing->obstacles & BIT(i))
            ks_set_add(titles, pairing->keys[i].title);
    if (pairing->unlike > 0)
        ks_set_add(
            pairing->warnings,
            ks_intern_printf("left out %d variant%s that cannot be compared with %s=%s, which had "
                             "another %s",
                             pairing->unlike, pairing->unlike == 1 ? "" : "s", pairing->by,
                             pairing->baseline, ks_join_names(titles, " or ")));
}

static void baseline_free(void *baseline)
{
    g_ptr_array_unref(((KsPooled *)baseline)->others);
    g_free(baseline);
}

GPtrArray *ks_pair(const GPtrArray *results, const GArray *columns, const char *by,
                   const char *baseline, GPtrArray *warnings)
{
    g_autoptr(GHashTable) most_bytes = g_hash_table_new(g_str_hash, g_str_equal);
    KS_FOR_EACH (KsResult, row, results) {
        const KsCase *most = g_hash_table_lookup(most_bytes, row->spec.problem_id);
        if (row->member_count < 0 && !isnan(row->time_s) &&
            row->spec.byte_count > (most ? most->byte_count : 0))
            g_hash_table_insert(most_bytes, (char *)row->spec.problem_id, row);
    }
    Pairing pairing = {by, ks_intern(baseline), .most_bytes = most_bytes, .warnings = warnings};
    choose_keys(&pairing, columns);
    GPtrArray *baselines = g_ptr_array_new_with_free_func(baseline_free);
    g_autoptr(GPtrArray) problems = ks_split(results, problem_key, by);
    g_autoptr(GHashTable) dropped = worse_options(&pairing, problems);
    KS_FOR_EACH (const GPtrArray, rows, problems) {
        g_autoptr(GPtrArray) kept = g_ptr_array_new();
        KS_FOR_EACH (KsResult, row, rows)
            if (!g_hash_table_contains(dropped, row))
                g_ptr_array_add(kept, row);
        g_ptr_array_extend_and_steal(baselines, pair_problem(&pairing, kept));
    }
    g_autoptr(GPtrArray) ops = ks_split_by_member(baselines, offsetof(KsCase, op));
    KS_FOR_EACH (const GPtrArray, of_op, ops)
        add_labels(&pairing, of_op);
    warn_of_unpaired(&pairing);
    return baselines;
}
