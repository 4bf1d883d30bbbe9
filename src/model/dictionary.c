/* An entry is its name, zeros up to a multiple of 8, its value, a zero, the value's type, and the
 * offset of the name's end. The dictionary is its entries, each at a multiple of 8, and then the
 * offset of each one's end. Offsets are little-endian, and as narrow as the container's size
 * allows.
 */
#include "model/dictionary.h"

#define ALIGNED(offset) (((offset) + 7) & ~(size_t)7)

static size_t offset_width(size_t container_size)
{
    return container_size <= G_MAXUINT8 ? 1 : container_size <= G_MAXUINT16 ? 2 : 4;
}

static void append_offsets(GString *bytes, size_t container_at, const guint32 *offsets,
                           size_t count)
{
    size_t width = 1;
    while (offset_width(bytes->len - container_at + count * width) > width)
        width *= 2;
    for (size_t i = 0; i < count * width; i++)
        g_string_append_c(bytes, (char)(offsets[i / width] >> i % width * 8));
}

static void align(GString *bytes)
{
    while (bytes->len % 8)
        g_string_append_c(bytes, 0);
}

KsDictWriter ks_dict_begin(void)
{
    return (KsDictWriter){g_string_sized_new(2000),
                          g_array_sized_new(FALSE, FALSE, sizeof(guint32), 64)};
}

void ks_dict_add(KsDictWriter *writer, const KsDictEntry *entry)
{
    GString *bytes = writer->bytes;
    align(bytes);
    size_t entry_at = bytes->len;
    guint32 name_size = strlen(entry->name) + 1;
    align(g_string_append_len(bytes, entry->name, name_size));
    g_string_append_len(bytes, entry->data, (gssize)entry->size);
    g_string_append(g_string_append_c(bytes, 0), entry->type);
    append_offsets(bytes, entry_at, &name_size, 1);
    guint32 end = bytes->len;
    g_array_append_val(writer->ends, end);
}

GVariant *ks_dict_end(KsDictWriter *writer)
{
    append_offsets(writer->bytes, 0, (const guint32 *)writer->ends->data, writer->ends->len);
    g_array_unref(writer->ends);
    g_autoptr(GBytes) bytes = g_string_free_to_bytes(writer->bytes);
    return g_variant_new_from_bytes(G_VARIANT_TYPE_VARDICT, bytes, TRUE);
}

static size_t offset_at(const char *data, size_t width)
{
    size_t offset = 0;
    while (width-- > 0)
        offset = offset << 8 | (guchar)data[width];
    return offset;
}

KsDictReader ks_dict_read(const void *data, size_t size)
{
    size_t width = offset_width(size);
    size_t ends_at = size ? MIN(offset_at((const char *)data + size - width, width), size) : 0;
    return (KsDictReader){data, size, ends_at, ends_at};
}

gboolean ks_dict_next(KsDictReader *reader, KsDictEntry *entry)
{
    size_t width = offset_width(reader->size), start = reader->next_entry_at;
    if (reader->next_end_at + width > reader->size)
        return FALSE;
    size_t end = offset_at(reader->data + reader->next_end_at, width);
    if (end <= start || end > reader->ends_at)
        return FALSE;
    reader->next_end_at += width;
    reader->next_entry_at = ALIGNED(end);

    const char *name = reader->data + start;
    size_t name_width = offset_width(end - start), size = end - start - name_width;
    size_t name_size = offset_at(name + size, name_width);
    if (name_size == 0 || ALIGNED(name_size) >= size || name[name_size - 1] != 0)
        return FALSE;
    const char *value = name + ALIGNED(name_size), *zero = memrchr(value, 0, name + size - value);
    if (!zero)
        return FALSE;
    *entry = (KsDictEntry){name, .data = value, .size = zero - value};
    size_t type_length = name + size - zero - 1;
    if (type_length < sizeof entry->type)
        memcpy(entry->type, zero + 1, type_length);
    return TRUE;
}
