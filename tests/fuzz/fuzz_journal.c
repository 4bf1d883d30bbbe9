/* Random bytes never pass a checksum, so the input is a recipe for a journal, a step a line:
 *
 *   r0 {'case_id': <'a'>}   a record: its kind, its row, and its fields as GVariant text
 *   r0 BYTES                the same, with anything else taken as the serialised fields
 *   ~12                     flips the bits of that byte of the journal so far
 *   <12                     cuts that many bytes off its end
 *   !BYTES                  junk between records
 *
 * What is read back must then be fit to publish, as `ksweep recover` would. */
#include <sys/mman.h>
#include <unistd.h>

#include "store/files.h"
#include "store/h5.h"
#include "store/journal.h"
#include "store/replay.h"

/* Writing HDF5 takes far longer than reading a journal, so only some inputs go that far. */
#define PUBLISH_ONE_IN 16
#define MAX_PUBLISHED_ROWS 1000

static void add_record(GByteArray *journal, const char *line, size_t length)
{
    g_autofree char *text = g_strndup(line + 1, length - 1);
    char *rest;
    int64_t row = g_ascii_strtoll(text, &rest, 10);
    g_autoptr(GVariant) fields =
        g_utf8_validate(rest, -1, NULL)
            ? g_variant_parse(G_VARIANT_TYPE_VARDICT, rest, NULL, NULL, NULL)
            : NULL;
    if (!fields) {
        size_t start = 1 + (rest - text);
        g_autoptr(GBytes) bytes = g_bytes_new(line + start, length - start);
        fields = g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE_VARDICT, bytes, FALSE));
    }
    g_autoptr(GBytes) record = ks_journal_encode((KsRecordKind)line[0], row, fields);
    g_byte_array_append(journal, g_bytes_get_data(record, NULL), g_bytes_get_size(record));
}

/* Returns whether the step did damage. */
static gboolean take_step(GByteArray *journal, const char *line, size_t length)
{
    g_autofree char *text = g_strndup(line + 1, length - 1);
    guint64 offset = g_ascii_strtoull(text, NULL, 10) % MAX(1, journal->len);
    if (*line == '!') {
        g_byte_array_append(journal, (const guint8 *)line + 1, length - 1);
    } else if (*line == '~' && journal->len > 0) {
        journal->data[offset] ^= 0xff;
    } else if (*line == '<') {
        g_byte_array_set_size(journal, journal->len - offset);
    } else {
        add_record(journal, line, length);
        return FALSE;
    }
    return TRUE;
}

static void publish(KsContents *contents, KsSampleStore *samples, gboolean in_full)
{
    ks_contents_tidy(contents, NULL);
    for (guint i = 0; i < contents->results->len; i++) {
        const KsResult *result = contents->results->pdata[i];
        g_assert_cmpint(result->device, <, contents->devices->len);
        g_assert_cmpint(result->run, <, contents->runs->len);
    }
    if (!in_full || contents->devices->len + contents->runs->len > MAX_PUBLISHED_ROWS)
        return;
    int fd = memfd_create("results", 0);
    ks_h5_write(fd, contents, samples);
    g_assert_cmpint(samples->lost, ==, 0);
    close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GByteArray) journal = g_byte_array_new();
    gboolean damaged = FALSE;
    for (size_t at = 0, length; at < size; at += length + 1) {
        const uint8_t *end = memchr(data + at, '\n', size - at);
        length = end ? (size_t)(end - data) - at : size - at;
        if (length > 0)
            damaged |= take_step(journal, (const char *)data + at, length);
    }
    g_auto(KsSampleStore) samples;
    ks_sample_store_init(&samples, memfd_create("journal", 0));
    g_assert_true(ks_write_all(samples.journal_fd, journal->data, journal->len));
    g_autoptr(KsContents) contents = ks_contents_new();
    KsDamage damage;
    gboolean replayed = ks_journal_replay(contents, &samples, &damage, NULL);
    g_assert_true(damaged || (replayed && damage.bytes == 0));
    if (replayed)
        publish(contents, &samples, size % PUBLISH_ONE_IN == 0);
    close(samples.journal_fd);
    return 0;
}
