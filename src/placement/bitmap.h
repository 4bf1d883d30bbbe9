/* hwloc bitmaps that free themselves, and their text: 0-3,8. */
#pragma once

#include <hwloc.h>

#include "model/value.h"

typedef hwloc_bitmap_t KsBitmap;
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(KsBitmap, hwloc_bitmap_free, NULL)

static inline const char *ks_bitmap_text(hwloc_const_bitmap_t bitmap)
{
    g_autofree char *text = NULL;
    return hwloc_bitmap_list_asprintf(&text, bitmap) < 0 ? "" : ks_intern(text);
}

/* Empty if the text is. */
static inline hwloc_bitmap_t ks_bitmap_parse(const char *text)
{
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(bitmap, text);
    return bitmap;
}
