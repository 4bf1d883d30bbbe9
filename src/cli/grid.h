/* Text in aligned columns. */
#pragma once

#include <glib.h>

typedef struct KsGrid KsGrid;

KsGrid *ks_grid_new(void);
void ks_grid_free(KsGrid *grid);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsGrid, ks_grid_free)

/* All columns come first, then the cells, row after row. */
void ks_grid_add_column(KsGrid *grid, const char *title, gboolean to_right);
void ks_grid_add(KsGrid *grid, const char *text);
void ks_grid_add_printf(KsGrid *grid, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Four significant digits and a unit, as 1.234 ms; or four digits. Both leave NaN blank. */
void ks_grid_add_time(KsGrid *grid, double time_s);
void ks_grid_add_number(KsGrid *grid, double number);

/* To stdout, indented. A column with no text in it is left out. */
void ks_grid_print(const KsGrid *grid);
