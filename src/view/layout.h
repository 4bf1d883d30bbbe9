/* Text in aligned columns. */
#pragma once

#include <glib.h>

typedef struct KsLayout KsLayout;

KsLayout *ks_layout_new(void);
void ks_layout_free(KsLayout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KsLayout, ks_layout_free)

/* The titles of all columns come first, then the cells, row after row. */
void ks_layout_add_columns(KsLayout *layout, gboolean to_right, ...) G_GNUC_NULL_TERMINATED;
void ks_layout_add(KsLayout *layout, const char *text);
void ks_layout_add_printf(KsLayout *layout, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Four significant digits and a unit, as 1.234 ms; or four digits. Both leave NaN blank. */
void ks_layout_add_time(KsLayout *layout, double time_s);
void ks_layout_add_number(KsLayout *layout, double number);

/* To stdout, indented. A column with no text in it is left out. */
void ks_layout_print(const KsLayout *layout);
