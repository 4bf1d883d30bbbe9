#include "store/journal.h"

#include <unistd.h>
#include <zlib.h>

#include "store/contents.h"
#include "store/files.h"

#define MAGIC "\x89KS"
#define PAYLOAD_TYPE "(yxa{sv})"
#define WINDOW_BYTES (256 << 10)

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

/* The header has a checksum of its own, so that the search for the next record after damage never
 * trusts a length. */
typedef struct {
    char magic[3];
    guint8 version;
    guint32 payload_bytes, payload_crc, header_crc;
} Header;

static guint32 header_crc(const Header *header)
{
    return crc32(0, (const guint8 *)header, offsetof(Header, header_crc));
}

GBytes *ks_journal_encode(KsRecordKind kind, int64_t row, GVariant *fields)
{
    g_autoptr(GVariant) payload =
        g_variant_ref_sink(g_variant_new("(yx@a{sv})", kind, row, fields));
    size_t size = g_variant_get_size(payload);
    Header *header = g_malloc(sizeof *header + size);
    g_variant_store(payload, header + 1);
    memcpy(header->magic, MAGIC, sizeof header->magic);
    header->version = KS_FORMAT_VERSION;
    header->payload_bytes = size;
    header->payload_crc = crc32(0, (const guint8 *)(header + 1), size);
    header->header_crc = header_crc(header);
    return g_bytes_new_take(header, sizeof *header + size);
}

void ks_journal_release_samples(KsResult *result, GBytes *record, int64_t offset)
{
    size_t size = 0, bytes = result->sample_count * sizeof(double);
    const char *data = g_bytes_get_data(record, &size);
    const char *found = bytes ? memmem(data, size, result->samples_s, bytes) : NULL;
    if (!found)
        return;
    result->samples_at =
        (KsSampleLocation){TRUE, crc32_z(0, (const guint8 *)found, bytes), offset + (found - data)};
    g_clear_pointer(&result->samples_s, g_free);
}

gboolean ks_journal_samples(int fd, const KsResult *result, double *samples_s)
{
    size_t bytes = result->sample_count * sizeof(double);
    return ks_read_at(fd, result->samples_at.offset, samples_s, bytes) &&
           crc32_z(0, (const guint8 *)samples_s, bytes) == result->samples_at.crc;
}

KsJournalReader ks_journal_reader_new(int fd)
{
    return (KsJournalReader){fd, fd < 0 ? 0 : lseek(fd, 0, SEEK_END), g_byte_array_new()};
}

void ks_journal_reader_clear(KsJournalReader *reader)
{
    g_byte_array_unref(reader->window);
}

/* NULL unless the journal has `size` bytes there. Valid until the next call. */
static const guint8 *bytes_at(KsJournalReader *reader, int64_t offset, int64_t size)
{
    GByteArray *window = reader->window;
    if (size > reader->size - offset)
        return NULL;
    if (offset < reader->window_at || offset + size > reader->window_at + window->len) {
        reader->window_at = offset;
        g_byte_array_set_size(window, MIN(MAX(size, WINDOW_BYTES), reader->size - offset));
        if (!ks_read_at(reader->fd, offset, window->data, window->len))
            g_byte_array_set_size(window, 0);
    }
    return window->len ? window->data + (offset - reader->window_at) : NULL;
}

gboolean ks_journal_read(KsJournalReader *reader, int64_t offset, KsRecord *record)
{
    *record = (KsRecord){0};
    Header header;
    const guint8 *data = bytes_at(reader, offset, sizeof header);
    if (!data)
        return FALSE;
    memcpy(&header, data, sizeof header);
    if (memcmp(header.magic, MAGIC, sizeof header.magic) != 0 ||
        header.header_crc != header_crc(&header) ||
        !(data = bytes_at(reader, offset, (int64_t)sizeof header + header.payload_bytes)) ||
        header.payload_crc != crc32(0, data + sizeof header, header.payload_bytes))
        return FALSE;
    record->version = header.version;
    record->bytes = g_bytes_new(data, sizeof header + header.payload_bytes);
    g_autoptr(GBytes) bytes =
        g_bytes_new_from_bytes(record->bytes, sizeof header, header.payload_bytes);
    g_autoptr(GVariant) payload =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(PAYLOAD_TYPE), bytes, FALSE));
    g_variant_get(payload, "(yx@a{sv})", &record->kind, &record->row, &record->fields);
    return TRUE;
}

void ks_record_clear(KsRecord *record)
{
    g_clear_pointer(&record->fields, g_variant_unref);
    g_clear_pointer(&record->bytes, g_bytes_unref);
}
