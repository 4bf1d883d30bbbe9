#include "view/layout.h"

#include <math.h>

#include "model/value.h"
#include "view/say.h"

typedef struct {
    gboolean to_right, used;
    glong width;
} Column;

struct KsLayout {
    GArray *columns;
    GPtrArray *cells; /* the titles are the first row */
    GStringChunk *texts;
};

KsLayout *ks_layout_new(void)
{
    return KS_NEW(KsLayout, g_array_new(FALSE, FALSE, sizeof(Column)), g_ptr_array_new(),
                  g_string_chunk_new(4096));
}

void ks_layout_free(KsLayout *layout)
{
    g_array_unref(layout->columns);
    g_ptr_array_unref(layout->cells);
    g_string_chunk_free(layout->texts);
    g_free(layout);
}

void ks_layout_add(KsLayout *layout, const char *text)
{
    Column *column =
        &g_array_index(layout->columns, Column, layout->cells->len % layout->columns->len);
    char *cell = g_string_chunk_insert(layout->texts, text);
    ks_make_printable(cell);
    column->width = MAX(column->width, g_utf8_strlen(cell, -1));
    column->used |= *cell && layout->cells->len >= layout->columns->len;
    g_ptr_array_add(layout->cells, cell);
}

void ks_layout_add_columns(KsLayout *layout, gboolean to_right, ...)
{
    va_list titles;
    va_start(titles, to_right);
    for (const char *title; (title = va_arg(titles, const char *));) {
        g_array_append_val(layout->columns, ((Column){to_right}));
        ks_layout_add(layout, title);
    }
    va_end(titles);
}

void ks_layout_add_printf(KsLayout *layout, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    ks_layout_add(layout, text);
}

static int decimals(double number)
{
    return number >= 999.95 ? 0 : number >= 99.995 ? 1 : number >= 9.9995 ? 2 : 3;
}

void ks_layout_add_time(KsLayout *layout, double time_s)
{
    static const char *const units[] = {"s ", "ms", "us", "ns"};
    size_t unit = 0;
    for (; time_s < 1 && unit + 1 < G_N_ELEMENTS(units); unit++)
        time_s *= 1000;
    if (isnan(time_s))
        ks_layout_add(layout, "");
    else
        ks_layout_add_printf(layout, "%.*f %s", decimals(time_s), time_s, units[unit]);
}

void ks_layout_add_number(KsLayout *layout, double number)
{
    if (!(number > 0))
        ks_layout_add(layout, "");
    else if (number < 0.1)
        ks_layout_add_printf(layout, "%.3g", number);
    else
        ks_layout_add_printf(layout, "%.*f", decimals(number), number);
}

static void append_cell(GString *line, const Column *column, const char *text)
{
    glong padding = column->width - g_utf8_strlen(text, -1);
    g_string_append(line, "  ");
    if (!column->to_right)
        g_string_append(line, text);
    for (; padding > 0; padding--)
        g_string_append_c(line, ' ');
    if (column->to_right)
        g_string_append(line, text);
}

void ks_layout_print(const KsLayout *layout)
{
    g_autoptr(GString) line = g_string_new("");
    for (guint start = 0; start < layout->cells->len; start += layout->columns->len) {
        g_string_truncate(line, 0);
        for (guint i = 0; i < layout->columns->len; i++)
            if (g_array_index(layout->columns, Column, i).used)
                append_cell(line, &g_array_index(layout->columns, Column, i),
                            layout->cells->pdata[start + i]);
        if (*g_strchomp(line->str))
            puts(line->str);
    }
}
