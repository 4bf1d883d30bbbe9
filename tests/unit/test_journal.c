#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "model/codec.h"
#include "store/journal.h"
#include "store/replay.h"

#define RESULTS 3
#define RECORDS (RESULTS + 2)

typedef struct {
    GByteArray *bytes;
    guint ends[RECORDS]; /* a run, a device, and the results */
    int count;
} Journal;

static void add(Journal *journal, KsRecordKind kind, GVariant *fields)
{
    g_autoptr(GBytes) record = ks_journal_encode(kind, 0, fields);
    g_byte_array_append(journal->bytes, g_bytes_get_data(record, NULL), g_bytes_get_size(record));
    journal->ends[journal->count++] = journal->bytes->len;
}

static void set_up(Journal *journal, const void *unused)
{
    *journal = (Journal){g_byte_array_new()};
    g_autofree KsRun *run = ks_record_new(&ks_run_schema);
    g_autofree KsDevice *device = ks_record_new(&ks_device_schema);
    device->uuid = "GPU-1";
    add(journal, KS_RECORD_RUN, ks_record_encode(&ks_run_schema, run));
    add(journal, KS_RECORD_DEVICE, ks_record_encode(&ks_device_schema, device));
    for (int i = 0; i < RESULTS; i++) {
        g_autoptr(KsResult) result = ks_result_new(NULL);
        result->spec.case_id = ks_intern_printf("case %d", i);
        result->run = result->device = 0;
        result->uuid = "GPU-1";
        result->sample_count = 2;
        result->samples_s = g_memdup2((double[]){i, 0.5}, 2 * sizeof(double));
        add(journal, KS_RECORD_RESULT, ks_result_encode(result));
    }
}

static void tear_down(Journal *journal, const void *unused)
{
    g_byte_array_unref(journal->bytes);
}

static void open_samples(KsSampleStore *samples, const guint8 *data, size_t size)
{
    static int fd = -1;
    close(fd);
    fd = memfd_create("journal", 0);
    g_assert_cmpint(write(fd, data, size), ==, size);
    ks_sample_store_init(samples, fd);
}

/* A bit for each result that came back whole. */
static int replay(const guint8 *data, size_t size, KsDamage *damage)
{
    g_autoptr(KsContents) contents = ks_contents_new();
    g_auto(KsSampleStore) samples;
    open_samples(&samples, data, size);
    g_assert_true(ks_journal_replay(contents, &samples, damage, NULL));
    int found = 0;
    for (guint i = 0; i < contents->results->len; i++) {
        const KsResult *result = contents->results->pdata[i];
        g_assert_cmpint(result->sample_count, ==, 2);
        g_assert_null(result->samples_s);
        g_autofree double *samples_s = ks_sample_store_get(&samples, result);
        g_assert_cmpfloat(samples_s[1], ==, 0.5);
        g_assert_cmpstr(((KsDevice *)contents->devices->pdata[result->device])->uuid, ==, "GPU-1");
        g_assert_cmpint(contents->runs->len, ==, 1);
        found |= 1 << (int)samples_s[0];
    }
    return found;
}

static int record_at(const Journal *journal, guint offset)
{
    int record = 0;
    while (offset >= journal->ends[record])
        record++;
    return record;
}

static void test_a_cut_at_any_byte_costs_only_the_record_it_hits(Journal *journal,
                                                                 const void *unused)
{
    for (guint size = 0; size < journal->bytes->len; size++) {
        KsDamage damage;
        int whole = record_at(journal, size);
        g_assert_cmpint(replay(journal->bytes->data, size, &damage), ==,
                        (1 << MAX(whole - 2, 0)) - 1);
        g_assert_cmpint(damage.bytes, ==, size - (whole ? journal->ends[whole - 1] : 0));
    }
}

static void test_records_after_a_cut_are_found(Journal *journal, const void *unused)
{
    guint last = journal->ends[RECORDS - 2];
    for (guint size = 0; size < last; size++) {
        g_autoptr(GByteArray) resumed =
            g_byte_array_append(g_byte_array_new(), journal->bytes->data, size);
        g_byte_array_append(resumed, journal->bytes->data + last, journal->bytes->len - last);
        KsDamage damage;
        g_assert_true(replay(resumed->data, resumed->len, &damage) & 1 << (RESULTS - 1));
    }
}

static void test_damage_to_any_byte_costs_only_its_record(Journal *journal, const void *unused)
{
    for (guint offset = 0; offset < journal->bytes->len; offset++) {
        KsDamage damage;
        journal->bytes->data[offset] ^= 0x10;
        int lost = (1 << record_at(journal, offset)) >> 2;
        g_assert_cmpint(replay(journal->bytes->data, journal->bytes->len, &damage), ==,
                        (1 << RESULTS) - 1 - lost);
        g_assert_cmpint(damage.spans, ==, 1);
        journal->bytes->data[offset] ^= 0x10;
    }
}

static void test_a_newer_format_is_refused(Journal *journal, const void *unused)
{
    guint8 *header = journal->bytes->data;
    header[3] = KS_FORMAT_VERSION + 1;
    memcpy(header + 12, &(guint32){crc32(0, header, 12)}, 4);
    g_autoptr(KsContents) contents = ks_contents_new();
    g_autoptr(GError) error = NULL;
    KsDamage damage;
    g_auto(KsSampleStore) samples;
    open_samples(&samples, header, journal->bytes->len);
    g_assert_false(ks_journal_replay(contents, &samples, &damage, &error));
    g_assert_nonnull(strstr(error->message, "use a newer one"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add("/journal/cut", Journal, NULL, set_up,
               test_a_cut_at_any_byte_costs_only_the_record_it_hits, tear_down);
    g_test_add("/journal/after-cut", Journal, NULL, set_up, test_records_after_a_cut_are_found,
               tear_down);
    g_test_add("/journal/damage", Journal, NULL, set_up,
               test_damage_to_any_byte_costs_only_its_record, tear_down);
    g_test_add("/journal/newer", Journal, NULL, set_up, test_a_newer_format_is_refused, tear_down);
    return g_test_run();
}
