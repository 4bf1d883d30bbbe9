#include "store/journal.h"

#include <zlib.h>

#include "model/codec.h"
#include "model/fault.h"

#define MAGIC "\x89KS"
#define PAYLOAD_TYPE "(yxa{sv})"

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

static gboolean read_header(const guint8 *data, size_t size, Header *header)
{
    if (size < sizeof *header)
        return FALSE;
    memcpy(header, data, sizeof *header);
    return memcmp(header->magic, MAGIC, sizeof header->magic) == 0 &&
           header->header_crc == header_crc(header) &&
           header->payload_bytes <= size - sizeof *header &&
           header->payload_crc == crc32(0, data + sizeof *header, header->payload_bytes);
}

static void apply(KsContents *contents, const guint8 *data, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new(data, size);
    g_autoptr(GVariant) payload =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(PAYLOAD_TYPE), bytes, FALSE));
    guint8 kind;
    gint64 row;
    g_autoptr(GVariant) fields = NULL;
    g_variant_get(payload, "(yx@a{sv})", &kind, &row, &fields);
    if (kind == KS_RECORD_RESULT) {
        ks_contents_put_result(contents, ks_result_decode(fields));
    } else if (kind == KS_RECORD_DROP) {
        g_autoptr(KsResult) result = ks_result_decode(fields);
        ks_contents_drop(contents, result->spec.case_id, ks_result_place(result));
    } else if (kind == KS_RECORD_DEVICE) {
        KsDevice *device = ks_device_new();
        ks_record_decode(&ks_device_schema, device, fields);
        ks_contents_put_device(contents, row, device);
    } else if (kind == KS_RECORD_RUN) {
        KsRun *run = ks_run_new();
        ks_record_decode(&ks_run_schema, run, fields);
        ks_contents_put_run(contents, row, run);
    }
}

gboolean ks_journal_replay(const guint8 *data, size_t size, KsContents *contents, KsDamage *damage,
                           GError **error)
{
    *damage = (KsDamage){0};
    gboolean in_damage = FALSE;
    for (size_t at = 0; at < size;) {
        Header header;
        if (!read_header(data + at, size - at, &header)) {
            damage->places += !in_damage;
            damage->bytes++;
            in_damage = TRUE;
            at++;
            continue;
        }
        if (header.version > KS_FORMAT_VERSION)
            return ks_refuse(error,
                             "has format %d, and this ksweep reads up to %d; use a newer one",
                             header.version, KS_FORMAT_VERSION);
        apply(contents, data + at + sizeof header, header.payload_bytes);
        at += sizeof header + header.payload_bytes;
        in_damage = FALSE;
    }
    return TRUE;
}
