#include "view/export.h"

/* A spreadsheet would run a text that starts like a formula; an apostrophe keeps it text. */
static void append_csv_text(GString *out, const char *text)
{
    gboolean quoted = strpbrk(text, ",;\"\r\n\t") != NULL;
    if (quoted)
        g_string_append_c(out, '"');
    if (*text && strchr("=+-@\t\r", *text))
        g_string_append_c(out, '\'');
    for (; *text; text++) {
        if (*text == '"')
            g_string_append_c(out, '"');
        g_string_append_c(out, *text);
    }
    if (quoted)
        g_string_append_c(out, '"');
}

static void append_cell(GString *out, gboolean json, const KsColumn *column, const void *record)
{
    KsValue value = ks_column_get(column, record);
    if (value.type == KS_FLAG && !column->field)
        value.type = KS_INTEGER;
    if (value.type == KS_TEXT)
        (json ? ks_append_json : append_csv_text)(out, value.text);
    else if (value.type != KS_NUMBER || isfinite(value.number))
        ks_value_append(out, value);
    else if (json)
        g_string_append(out, "null");
}

/* What comes before each cell of a row: a comma, and in JSON the column's name. */
static GPtrArray *make_leads(gboolean json, const GArray *columns)
{
    GPtrArray *leads = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < columns->len; i++) {
        GString *lead = g_string_new(json ? (i ? ", " : "{") : (i ? "," : ""));
        if (json) {
            ks_append_json(lead, g_array_index(columns, KsColumn, i).title);
            g_string_append(lead, ": ");
        }
        g_ptr_array_add(leads, g_string_free(lead, FALSE));
    }
    return leads;
}

void ks_export(KsFormat format, const GArray *columns, const GPtrArray *records)
{
    gboolean json = format == KS_FORMAT_JSON;
    g_autoptr(GPtrArray) leads = make_leads(json, columns);
    g_autoptr(GString) line = g_string_new(json ? "[" : "");
    for (guint i = 0; !json && i < columns->len; i++)
        append_csv_text(g_string_append(line, leads->pdata[i]),
                        g_array_index(columns, KsColumn, i).title);
    puts(line->str);
    for (guint row = 0; row < records->len; row++) {
        g_string_truncate(line, 0);
        for (guint i = 0; i < columns->len; i++)
            append_cell(g_string_append(line, leads->pdata[i]), json,
                        &g_array_index(columns, KsColumn, i), records->pdata[row]);
        if (json)
            g_string_append(line, row + 1 < records->len ? "}," : "}");
        puts(line->str);
    }
    if (json)
        puts("]");
}
