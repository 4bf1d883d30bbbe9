#include "store/replay.h"

#include "model/codec.h"
#include "model/fault.h"
#include "store/journal.h"

static void apply(KsContents *contents, KsSampleStore *samples, const KsRecord *record,
                  int64_t offset)
{
    if (record->kind == KS_RECORD_RESULT) {
        KsResult *result = ks_result_decode(record->fields);
        ks_journal_release_samples(result, record->bytes, offset);
        ks_contents_put_result(contents, result);
    } else if (record->kind == KS_RECORD_DROP) {
        g_autoptr(KsResult) result = ks_result_decode(record->fields);
        ks_contents_drop(contents, result->spec.case_id, ks_result_device_key(result));
    } else if (record->kind == KS_RECORD_ATTEMPT) {
        ks_contents_put_attempt(contents, record->row, ks_result_decode(record->fields));
    } else if (record->kind == KS_RECORD_DEVICE) {
        ks_table_put_row(contents->devices, &ks_device_schema, record->row, record->fields);
    } else if (record->kind == KS_RECORD_RUN) {
        ks_table_put_row(contents->runs, &ks_run_schema, record->row, record->fields);
    } else if (record->kind == KS_RECORD_WORKLOADS) {
        ks_contents_put_workloads(contents, record->row,
                                  ks_records_decode(&ks_workload_schema, record->fields));
    } else if (record->kind == KS_RECORD_READINGS) {
        ks_sample_store_note_readings(samples, record->row, record->fields, offset);
    }
}

gboolean ks_journal_replay(KsContents *contents, KsSampleStore *samples, KsDamage *damage,
                           GError **error)
{
    g_auto(KsJournalReader) reader = ks_journal_reader_new(samples->journal_fd);
    *damage = (KsDamage){0};
    gboolean in_damage = FALSE;
    for (int64_t at = 0; at < reader.size;) {
        g_auto(KsRecord) record;
        if (!ks_journal_read(&reader, at, &record)) {
            damage->spans += !in_damage;
            damage->bytes++;
            in_damage = TRUE;
            at++;
            continue;
        }
        if (record.version > KS_FORMAT_VERSION)
            return ks_refuse(error,
                             "has format %d, and this ksweep reads up to %d; use a newer one",
                             record.version, KS_FORMAT_VERSION);
        apply(contents, samples, &record, at);
        at += (int64_t)g_bytes_get_size(record.bytes);
        in_damage = FALSE;
    }
    return TRUE;
}

gboolean ks_journal_replaces_file(int fd)
{
    g_auto(KsJournalReader) reader = ks_journal_reader_new(fd);
    g_auto(KsRecord) first;
    return ks_journal_read(&reader, 0, &first) && first.kind == KS_RECORD_REPLACE;
}
