#include "view/section.h"

#include "model/sets.h"
#include "view/say.h"

#define MAX_PARAMS_BESIDE_NAMES 5
#define MAX_NAME_WIDTH 48 /* a case that many layers share has all their names */

static char *section_key(const void *record, const void *unused)
{
    const KsCase *spec = record;
    return g_strconcat(spec->op, " ", spec->sweep, NULL);
}

GPtrArray *ks_sections_split(const GPtrArray *records)
{
    return ks_split(records, section_key, NULL);
}

static gboolean varies(const KsColumn *column, const GPtrArray *rows)
{
    KsValue first = ks_column_get(column, rows->pdata[0]);
    for (guint i = 1; i < rows->len; i++)
        if (!ks_value_equal(first, ks_column_get(column, rows->pdata[i])))
            return TRUE;
    return FALSE;
}

static gboolean varies_within_any(const KsColumn *column, const GPtrArray *groups)
{
    KS_FOR_EACH (const GPtrArray, rows, groups)
        if (varies(column, rows))
            return TRUE;
    return FALSE;
}

/* Which device took a case matters only where every device takes it. */
static gboolean describes(const KsColumn *column, const KsSchema *schema, const void *first)
{
    static const char *const always[] = {"name", "dtype", "model", "members", "shared", NULL};
    if (!column->field || ks_role_is_choice(column->field->role) ||
        g_strv_contains(always, column->name))
        return TRUE;
    return schema == &ks_result_schema &&
           g_str_equal(((const KsResult *)first)->mode, "replicate") &&
           (g_str_equal(column->name, "host") || g_str_equal(column->name, "device"));
}

static gboolean is_worth_a_caption(const KsColumn *column, const KsCase *first)
{
    if (!column->field)
        return ks_words_lookup(first->problem, column->name) != NULL;
    return g_str_equal(column->name, "dtype") ||
           !ks_value_equal(ks_column_get(column, first), column->field->initial);
}

/* Whether this is `options` or `env`, and its one word is what `by` compares. */
static gboolean holds_only(const KsColumn *column, const void *first, const char *by)
{
    const char *holder = by && g_str_has_prefix(by, KS_OPTION_PREFIX) ? "options" : "env";
    if (!by || !ks_is_word_key(by) || !column->field || !g_str_equal(column->name, holder))
        return FALSE;
    g_auto(GStrv) words = ks_words_split(ks_column_get(column, first).text);
    return g_strv_length(words) == 1;
}

static void append_to_caption(GString *caption, const KsColumn *column, const void *first)
{
    g_string_append_printf(caption,
                           g_str_equal(column->name, "model") ? "  on " : "  %s=", column->title);
    ks_value_append(caption, ks_column_get(column, first));
}

/* A convolution has fifteen parameters; where rows have names, those say enough. */
static void drop_redundant_params(GArray *keys, const GPtrArray *rows)
{
    int params = 0;
    KS_FOR_EACH_STRUCT (const KsColumn, column, keys)
        params += !column->field;
    if (params <= MAX_PARAMS_BESIDE_NAMES)
        return;
    g_autoptr(GPtrArray) by_name = ks_split_by_member(rows, offsetof(KsCase, name));
    for (guint i = keys->len; i-- > 0;) {
        const KsColumn *column = &g_array_index(keys, KsColumn, i);
        if (!column->field && !varies_within_any(column, by_name))
            g_array_remove_index(keys, i);
    }
}

void ks_section_begin(KsSection *section, const KsSchema *schema, const GPtrArray *rows,
                      const char *by)
{
    const KsCase *first = rows->pdata[0];
    g_autoptr(GArray) columns = ks_columns_new(schema);
    ks_columns_add_params_of(columns, first);
    g_autoptr(GString) caption = g_string_new(first->sweep);
    g_string_append_printf(caption, "%s%s", caption->len ? ": " : "", first->op);
    *section = (KsSection){g_array_new(FALSE, FALSE, sizeof(KsColumn)), ks_layout_new()};
    guint leading = 0; /* the name and the parameters come first */
    KS_FOR_EACH_STRUCT (const KsColumn, column, columns) {
        if (!describes(column, schema, first) || g_strcmp0(column->name, by) == 0)
            continue;
        gboolean leads = !column->field || g_str_equal(column->name, "name");
        if (varies(column, rows))
            g_array_insert_vals(section->keys, leads ? leading++ : section->keys->len, column, 1);
        else if (is_worth_a_caption(column, first) && !holds_only(column, first, by))
            append_to_caption(caption, column, first);
    }
    drop_redundant_params(section->keys, rows);
    KS_FOR_EACH_STRUCT (const KsColumn, column, section->keys)
        ks_layout_add_columns(section->layout, column->type == KS_INTEGER, column->title, NULL);
    ks_make_printable(caption->str);
    puts(caption->str);
}

void ks_section_add_keys(KsSection *section, const void *record)
{
    g_autoptr(GString) text = g_string_new("");
    KS_FOR_EACH_STRUCT (const KsColumn, column, section->keys) {
        KsValue value = ks_column_get(column, record);
        g_string_truncate(text, 0);
        if (!ks_value_equal(value, ks_value_none(value.type)))
            ks_value_append(text, value);
        if (g_str_equal(column->name, "name") && g_utf8_strlen(text->str, -1) > MAX_NAME_WIDTH)
            g_string_append(
                g_string_truncate(text, g_utf8_offset_to_pointer(text->str, MAX_NAME_WIDTH - 3) -
                                            text->str),
                "...");
        ks_layout_add(section->layout, text->str);
    }
}

void ks_section_end(KsSection *section)
{
    ks_layout_print(section->layout);
    putchar('\n');
    ks_layout_free(section->layout);
    g_array_unref(section->keys);
}
