#include "shapes/titles.h"

#include "keys/key.h"
#include "model/suggest.h"

/* Only words that leave no doubt: a "batch size" is often part of m already. */
static const struct {
    const char *key, *words;
} synonyms[] = {
    {"trans_a", "a_transpose a_transposed a_trans a_t transpose_a transposed_a op_a ta"},
    {"trans_b", "b_transpose b_transposed b_trans b_t transpose_b transposed_b op_b tb"},
    {"batch", "num_batches num_batch n_batches n_batch batch_count batch_num batches"},
    {"dtype", "a_type b_type ab_type a_dtype b_dtype type_a type_b dtype_a dtype_b data_type "
              "in_type in_dtype input_type input_dtype weight_dtype"},
};

const KsWorkloadColumn ks_workload_columns[] = {
    {{"calls", .type = KS_REAL}, "weight weights count"},
    {{"traced_s", .type = KS_SECONDS}},
    {{"share", .type = KS_FRACTION, .max = 1}, "time_share"},
    {{"overlapped_s", .type = KS_SECONDS}},
    {{"traced_ranks", .type = KS_INT, .min = 1, .max = 1e9}},
    {{"stand_in", .type = KS_BOOL}},
    {{"merge_error", .type = KS_FRACTION, .max = 1}},
    {{"limited_by", .type = KS_STRING}},
    {{"reason", .type = KS_STRING}},
    {{"regime", .type = KS_STRING}},
};

static gboolean same_title(const char *a, const char *b)
{
    if (!g_str_is_ascii(a) || !g_str_is_ascii(b) || !*ks_letters_of(a).text)
        return ks_same_text(a, b);
    return g_str_equal(ks_letters_of(a).text, ks_letters_of(b).text);
}

gboolean ks_title_is(const char *title, const char *words)
{
    g_auto(GStrv) each = g_strsplit(words, " ", -1);
    for (char **word = each; *word; word++)
        if (same_title(title, *word))
            return TRUE;
    return FALSE;
}

KsKnownTitles ks_known_titles(const GPtrArray *ops, const KsLayer *renames)
{
    g_autoptr(GPtrArray) names = ks_all_keys(ops);
    GHashTable *keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int i = (int)names->len - 1; i >= 0; i--) /* so that the ops' own keys hold */
        g_hash_table_insert(keys, g_strdup(ks_letters_of(names->pdata[i]).text), names->pdata[i]);
    g_hash_table_remove(keys, "shapes");
    g_hash_table_remove(keys, "exclude");
    return (KsKnownTitles){keys, ks_problem_keys(ops), renames};
}

const KsKeyValue *ks_title_rename(const KsKnownTitles *known, const char *title)
{
    const KsKeyValue *alike = NULL;
    for (int i = 0; *title && i < known->renames->count; i++) {
        const KsKeyValue *item = &known->renames->items[i];
        const char *theirs = item->key + strlen(KS_COLUMN_PREFIX);
        if (g_str_equal(title, theirs)) /* a file may have both K and k */
            return item;
        alike = !alike && same_title(title, theirs) ? item : alike;
    }
    return alike;
}

int ks_title_workload_column(const KsKnownTitles *known, const char *title)
{
    const KsKeyValue *rename = ks_title_rename(known, title);
    title = rename ? rename->value.text : title;
    for (int i = 0; i < KS_WORKLOAD_COLUMN_COUNT; i++) {
        const KsWorkloadColumn *column = &ks_workload_columns[i];
        if (same_title(title, column->syntax.name) ||
            (column->synonyms && ks_title_is(title, column->synonyms)))
            return i;
    }
    return -1;
}

const char *ks_title_key(const KsKnownTitles *known, const char *title)
{
    const KsKeyValue *rename = ks_title_rename(known, title);
    gboolean is_weight = rename && ks_title_workload_column(known, title) >= 0;
    if (rename)
        title = rename->value.text;
    if (ks_is_word_key(title))
        return ks_intern(title);
    const char *key = g_hash_table_lookup(known->keys, ks_letters_of(title).text);
    /* An OURS that is no key is refused later, as any unknown key is. */
    if (!key && rename && !is_weight && !ks_title_is(title, KS_IGNORE))
        key = title;
    return ks_intern(key);
}

const char *ks_title_synonym(const char *title)
{
    for (size_t i = 0; i < G_N_ELEMENTS(synonyms); i++)
        if (ks_title_is(title, synonyms[i].words))
            return ks_intern(synonyms[i].key);
    return NULL;
}

/* As b is for batch, and trans_a for transpose_a. */
static gboolean abbreviates(const char *brief, const char *full)
{
    if (*brief != *full)
        return FALSE;
    for (; *brief && *full; full++)
        brief += *brief == *full;
    return !*brief;
}

/* People seldom get the start of a word wrong: "comments" is no slip for "elements". */
static gboolean starts_alike(const char *a, const char *b)
{
    return a[0] == b[0] || a[0] == b[1] || a[1] == b[0] ||
           (strlen(a) > 3 && g_str_equal(a + 1, b + 1));
}

/* As in "M (rows)" or gemm_k. */
static gboolean has_word(const char *title, const char *words)
{
    g_auto(GStrv) parts = g_strsplit_set(title, " _-.:/()[]", KS_MAX_LETTERS);
    for (char **part = parts; *part; part++)
        if (ks_title_is(*part, words))
            return TRUE;
    return FALSE;
}

gboolean ks_title_is_remark(const char *title)
{
    return ks_title_is(title, "# i row count") ||
           has_word(title, "id idx index no nr unnamed line layer layers run year date version "
                           "note notes comment comments model hidden vocab time duration latency "
                           "ns us ms sec seconds flop flops gflop gflops tflop tflops macs params "
                           "bytes kib mib gib gb watts price cost lda ldb ldc ldd alpha beta");
}

const char *ks_title_misspells(const char *title, const char *const *keys)
{
    static const char *const everyday[] = {"", "i", "no", "nr", "ns", "ms", NULL};
    KsLetters typed = ks_letters_of(title);
    if (g_strv_contains(everyday, typed.text))
        return NULL;
    const char *nearest = ks_nearest(title, keys);
    if (nearest && starts_alike(typed.text, ks_letters_of(nearest).text))
        return nearest;
    for (; *keys; keys++) {
        KsLetters name = ks_letters_of(*keys);
        const char *stem = g_str_has_prefix(*keys, "trans_") ? "transp"
                           : g_str_equal(*keys, "batch")     ? "batch"
                                                             : NULL;
        if ((stem && strstr(typed.text, stem)) || has_word(title, *keys) ||
            abbreviates(typed.text, name.text) ||
            (strlen(name.text) > 2 && abbreviates(name.text, typed.text)))
            return *keys;
    }
    return NULL;
}
