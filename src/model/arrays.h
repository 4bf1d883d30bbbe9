/* Loops over GLib's arrays, in which `item` is a `Type *`:
 *
 *   KS_FOR_EACH (const KsCase, spec, cases)
 *       puts(spec->case_id);
 *
 * `array` is evaluated at each step, so it may grow. `break` and `continue` work as in any loop. */
#pragma once

#include <glib.h>

/* The pointers in a GPtrArray, and the elements of a GArray. */
#define KS_FOR_EACH(Type, item, array) KS_FOR_EACH_AT(Type, item, array, (array)->pdata[item##_at])
#define KS_FOR_EACH_STRUCT(Type, item, array)                                                      \
    KS_FOR_EACH_AT(Type, item, array, &g_array_index(array, Type, item##_at))

/* The outer loop runs once, and only declares the index. */
#define KS_FOR_EACH_AT(Type, item, array, address)                                                 \
    for (guint item##_at = 0, item##_once = 1; item##_once; item##_once = 0)                       \
        for (__typeof__(Type) *(item); item##_at < (array)->len && ((item) = (address), TRUE);     \
             item##_at++)
