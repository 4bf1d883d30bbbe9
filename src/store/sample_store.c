#include "store/sample_store.h"

#include "store/h5_table.h"
#include "store/journal.h"

#define BLOCK_SAMPLES ((int64_t)(KS_BLOCK_BYTES / sizeof(double)))

typedef struct KsPublished {
    KsHandle file, samples;
    KsTableReader readings;
    int64_t sample_count, block_start; /* -1 until a block is read */
    double block[BLOCK_SAMPLES];
} Published;

static void published_free(Published *published)
{
    ks_table_reader_clear(&published->readings);
    ks_handle_close(published->samples);
    ks_handle_close(published->file);
    g_free(published);
}

void ks_sample_store_init(KsSampleStore *store, int journal_fd)
{
    *store = (KsSampleStore){journal_fd, .batches = g_array_new(FALSE, FALSE, sizeof(int64_t))};
}

void ks_sample_store_clear(KsSampleStore *store)
{
    g_clear_pointer(&store->published, published_free);
    g_array_unref(store->batches);
}

gboolean ks_sample_store_attach(KsSampleStore *store, const char *path, GError **error)
{
    hid_t file = ks_h5_open(path, error);
    if (file < 0)
        return FALSE;
    Published *published = g_new(Published, 1);
    published->file = file;
    published->samples = H5Dopen2(file, "samples", H5P_DEFAULT);
    published->sample_count = ks_h5_length(published->samples);
    published->block_start = -1;
    if (!ks_table_reader_open(&published->readings, file, "sensors", &ks_reading_schema) ||
        published->sample_count < 0) {
        published_free(published);
        return ks_h5_refuse_damaged(path, error);
    }
    g_clear_pointer(&store->published, published_free);
    store->published = published;
    store->reading_count = published->readings.length;
    g_array_set_size(store->batches, 0);
    return TRUE;
}

static gboolean load_block(Published *published, int64_t start)
{
    if (start == published->block_start)
        return TRUE;
    gboolean read =
        ks_h5_read_range(published->samples, H5T_NATIVE_DOUBLE, start,
                         MIN(BLOCK_SAMPLES, published->sample_count - start), published->block);
    published->block_start = read ? start : -1;
    return read;
}

gboolean ks_sample_store_verify(KsSampleStore *store)
{
    for (int64_t start = 0; start < store->published->sample_count; start += BLOCK_SAMPLES)
        if (!load_block(store->published, start))
            return FALSE;
    return ks_table_reader_read(&store->published->readings, NULL, NULL);
}

static gboolean published_samples(Published *published, const KsResult *result, double *samples_s)
{
    for (int64_t done = 0, count; done < result->sample_count; done += count) {
        int64_t at = result->samples_at.offset + done, within = at % BLOCK_SAMPLES;
        count = MIN(result->sample_count - done, BLOCK_SAMPLES - within);
        if (!load_block(published, at - within))
            return FALSE;
        memcpy(samples_s + done, published->block + within, count * sizeof(double));
    }
    return TRUE;
}

double *ks_sample_store_get(KsSampleStore *store, const KsResult *result)
{
    if (result->samples_s || result->sample_count == 0)
        return g_memdup2(result->samples_s, result->sample_count * sizeof(double));
    double *samples_s = g_new(double, result->sample_count);
    if (result->samples_at.in_journal ? ks_journal_samples(store->journal_fd, result, samples_s)
                                      : published_samples(store->published, result, samples_s))
        return samples_s;
    store->lost++;
    for (int64_t i = 0; i < result->sample_count; i++)
        samples_s[i] = NAN;
    return samples_s;
}

/* Texts are an array of strings, and all else an array of doubles, which hold any counter. */
static GVariant *encode_column(const KsField *field, const GArray *readings)
{
    g_autofree const char **texts = g_new(const char *, readings->len);
    g_autofree double *numbers = g_new(double, readings->len);
    for (guint i = 0; i < readings->len; i++) {
        KsValue value = ks_field_get(field, &g_array_index(readings, KsReading, i));
        if (value.type == KS_TEXT)
            texts[i] = value.text;
        else
            numbers[i] = value.type == KS_NUMBER ? value.number : (double)value.integer;
    }
    if (field->initial.type == KS_TEXT)
        return g_variant_new_strv(texts, readings->len);
    return g_variant_new_fixed_array(G_VARIANT_TYPE_DOUBLE, numbers, readings->len, sizeof(double));
}

GVariant *ks_readings_encode(const GArray *readings)
{
    GVariantBuilder batch = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    KS_FOR_EACH_FIELD (field, &ks_reading_schema)
        g_variant_builder_add(&batch, "{sv}", field->name, encode_column(field, readings));
    return g_variant_builder_end(&batch);
}

static gsize batch_length(GVariant *batch)
{
    g_autoptr(GVariant) times = g_variant_lookup_value(batch, "time", G_VARIANT_TYPE("ad"));
    return times ? g_variant_n_children(times) : 0;
}

void ks_sample_store_note_readings(KsSampleStore *store, int64_t first, GVariant *batch,
                                   int64_t offset)
{
    if (store->published && first < store->published->readings.length)
        return;
    g_array_append_val(store->batches, offset);
    store->reading_count += (int64_t)batch_length(batch);
}

static void decode_column(const KsField *field, GVariant *batch, KsReading *readings, gsize count)
{
    gboolean is_text = field->initial.type == KS_TEXT;
    g_autoptr(GVariant) column =
        g_variant_lookup_value(batch, field->name, G_VARIANT_TYPE(is_text ? "as" : "ad"));
    gsize length = 0;
    g_autofree const char **texts = column && is_text ? g_variant_get_strv(column, &length) : NULL;
    const double *numbers =
        column && !is_text ? g_variant_get_fixed_array(column, &length, sizeof(double)) : NULL;
    for (gsize i = 0; i < count; i++) {
        KsValue value = field->initial;
        if (texts && i < length)
            value.text = ks_intern(texts[i]);
        else if (numbers && i < length && value.type == KS_NUMBER)
            value.number = numbers[i];
        else if (numbers && i < length)
            value.integer = llround(numbers[i]);
        ks_field_set(field, &readings[i], value);
    }
}

typedef struct {
    KsTakeReading take;
    void *data;
} Taker;

static gboolean take_published(const KsTableReader *table, const char *row, void *data)
{
    const Taker *taker = data;
    g_autofree KsReading *reading = ks_record_new(&ks_reading_schema);
    ks_table_reader_unpack(table, row, reading, NULL);
    taker->take(reading, taker->data);
    return TRUE;
}

void ks_sample_store_each_reading(KsSampleStore *store, KsTakeReading take, void *data)
{
    if (store->published)
        store->lost += !ks_table_reader_read(&store->published->readings, take_published,
                                             &(Taker){take, data});
    g_auto(KsJournalReader) reader = ks_journal_reader_new(store->journal_fd);
    for (guint b = 0; b < store->batches->len; b++) {
        g_auto(KsRecord) record;
        gboolean sound =
            ks_journal_read(&reader, g_array_index(store->batches, int64_t, b), &record);
        gsize count = sound ? batch_length(record.fields) : 0;
        store->lost += !sound;
        g_autofree KsReading *readings = g_new(KsReading, count);
        for (int i = 0; count > 0 && i < ks_reading_schema.count; i++)
            decode_column(&ks_reading_schema.fields[i], record.fields, readings, count);
        for (gsize i = 0; i < count; i++)
            take(&readings[i], data);
    }
}
