#include "cli/export.h"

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

static void append_json_text(GString *out, const char *text)
{
    g_string_append_c(out, '"');
    for (; *text; text++) {
        if (g_ascii_iscntrl(*text)) {
            g_string_append_printf(out, "\\u%04x", *text);
            continue;
        }
        if (*text == '"' || *text == '\\')
            g_string_append_c(out, '\\');
        g_string_append_c(out, *text);
    }
    g_string_append_c(out, '"');
}

static void append_cell(GString *out, gboolean json, const KsColumn *column, const void *record)
{
    KsValue value = ks_column_get(column, record);
    if (value.type == KS_FLAG && !column->field)
        value.type = KS_INTEGER;
    if (value.type == KS_TEXT)
        (json ? append_json_text : append_csv_text)(out, value.text);
    else if (value.type != KS_NUMBER || isfinite(value.number))
        ks_value_append(out, value);
    else if (json)
        g_string_append(out, "null");
}

/* A NULL record is the CSV header. */
static void append_row(GString *out, gboolean json, const GArray *columns, const void *record)
{
    for (guint i = 0; i < columns->len; i++) {
        const KsColumn *column = &g_array_index(columns, KsColumn, i);
        if (i > 0)
            g_string_append(out, json ? ", " : ",");
        if (json) {
            append_json_text(out, column->name);
            g_string_append(out, ": ");
        }
        if (record)
            append_cell(out, json, column, record);
        else
            append_csv_text(out, column->name);
    }
}

void ks_export(KsFormat format, const GArray *columns, const GPtrArray *records)
{
    gboolean json = format == KS_FORMAT_JSON;
    g_autoptr(GString) line = g_string_new(json ? "[" : "");
    if (!json)
        append_row(line, json, columns, NULL);
    puts(line->str);
    for (guint i = 0; i < records->len; i++) {
        g_string_assign(line, json ? "{" : "");
        append_row(line, json, columns, records->pdata[i]);
        if (json)
            g_string_append(line, i + 1 < records->len ? "}," : "}");
        puts(line->str);
    }
    if (json)
        puts("]");
}
