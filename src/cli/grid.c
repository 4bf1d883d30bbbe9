#include "cli/grid.h"

#include <math.h>

#include "cli/say.h"

typedef struct {
    gboolean to_right, used;
    glong width;
} Column;

struct KsGrid {
    GArray *columns;
    GPtrArray *cells; /* the titles are the first row */
    GStringChunk *texts;
};

KsGrid *ks_grid_new(void)
{
    KsGrid *grid = g_new(KsGrid, 1);
    *grid = (KsGrid){g_array_new(FALSE, FALSE, sizeof(Column)), g_ptr_array_new(),
                     g_string_chunk_new(4096)};
    return grid;
}

void ks_grid_free(KsGrid *grid)
{
    g_array_unref(grid->columns);
    g_ptr_array_unref(grid->cells);
    g_string_chunk_free(grid->texts);
    g_free(grid);
}

void ks_grid_add(KsGrid *grid, const char *text)
{
    Column *column = &g_array_index(grid->columns, Column, grid->cells->len % grid->columns->len);
    char *cell = g_string_chunk_insert(grid->texts, text);
    ks_make_printable(cell);
    column->width = MAX(column->width, g_utf8_strlen(cell, -1));
    column->used |= *cell && grid->cells->len >= grid->columns->len;
    g_ptr_array_add(grid->cells, cell);
}

void ks_grid_add_column(KsGrid *grid, const char *title, gboolean to_right)
{
    Column column = {to_right};
    g_array_append_val(grid->columns, column);
    ks_grid_add(grid, title);
}

void ks_grid_add_printf(KsGrid *grid, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    ks_grid_add(grid, text);
}

static int decimals(double number)
{
    return number >= 999.95 ? 0 : number >= 99.995 ? 1 : number >= 9.9995 ? 2 : 3;
}

void ks_grid_add_time(KsGrid *grid, double time_s)
{
    static const char *const units[] = {"s ", "ms", "us", "ns"};
    size_t unit = 0;
    for (; time_s < 1 && unit + 1 < G_N_ELEMENTS(units); unit++)
        time_s *= 1000;
    if (isnan(time_s))
        ks_grid_add(grid, "");
    else
        ks_grid_add_printf(grid, "%.*f %s", decimals(time_s), time_s, units[unit]);
}

void ks_grid_add_number(KsGrid *grid, double number)
{
    if (!(number > 0))
        ks_grid_add(grid, "");
    else if (number < 0.1)
        ks_grid_add_printf(grid, "%.3g", number);
    else
        ks_grid_add_printf(grid, "%.*f", decimals(number), number);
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

void ks_grid_print(const KsGrid *grid)
{
    g_autoptr(GString) line = g_string_new("");
    for (guint start = 0; start < grid->cells->len; start += grid->columns->len) {
        g_string_truncate(line, 0);
        for (guint i = 0; i < grid->columns->len; i++)
            if (g_array_index(grid->columns, Column, i).used)
                append_cell(line, &g_array_index(grid->columns, Column, i),
                            grid->cells->pdata[start + i]);
        if (*g_strchomp(line->str))
            puts(line->str);
    }
}
