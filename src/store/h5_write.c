#include "store/h5.h"

#include <errno.h>

#include "store/h5_common.h"
#include "store/h5_driver.h"

#define DEFLATE_LEVEL 1
#define MAX_DEFLATED_SAMPLES (4 << 20) /* noise: a second for each 50 MB, to save a third */

static const KsField legend_fields[] = {
    {"name", offsetof(KsLegend, name), {KS_TEXT}},
    {"role", offsetof(KsLegend, role), {KS_TEXT}},
    {"unit", offsetof(KsLegend, unit), {KS_TEXT}},
    {"default", offsetof(KsLegend, initial), {KS_TEXT}},
    {"help", offsetof(KsLegend, help), {KS_TEXT}},
};

const KsSchema ks_legend_schema = {legend_fields, G_N_ELEMENTS(legend_fields)};

typedef struct {
    hid_t file;
    KsOutlet outlet;
} Writer;

static GArray *lay_out(const GArray *columns, const GPtrArray *records)
{
    GArray *slots = g_array_new(FALSE, FALSE, sizeof(KsSlot));
    size_t offset = 0;
    for (guint i = 0; i < columns->len; i++) {
        KsSlot slot = {g_array_index(columns, KsColumn, i), offset};
        KsType type = slot.column.type;
        slot.size = type == KS_INTEGER || type == KS_NUMBER ? 8 : 1;
        for (guint row = 0; type == KS_TEXT && row < records->len; row++)
            slot.size =
                MAX(slot.size, strlen(ks_column_get(&slot.column, records->pdata[row]).text));
        offset += slot.size;
        g_array_append_val(slots, slot);
    }
    return slots;
}

/* A field's flag is the enum that h5py reads as bool. A parameter's may also be -1. */
static hid_t slot_type(const KsSlot *slot)
{
    const KsColumn *column = &slot->column;
    if (column->type == KS_TEXT) {
        hid_t type = H5Tcopy(H5T_C_S1);
        H5Tset_size(type, slot->size);
        H5Tset_strpad(type, H5T_STR_NULLPAD);
        H5Tset_cset(type, H5T_CSET_UTF8);
        return type;
    }
    if (column->type != KS_FLAG)
        return H5Tcopy(column->type == KS_INTEGER ? H5T_NATIVE_INT64 : H5T_NATIVE_DOUBLE);
    if (!column->field)
        return H5Tcopy(H5T_NATIVE_INT8);
    hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    H5Tenum_insert(type, "FALSE", &(int8_t){0});
    H5Tenum_insert(type, "TRUE", &(int8_t){1});
    return type;
}

static hid_t row_type(const GArray *slots)
{
    const KsSlot *last = &g_array_index(slots, KsSlot, slots->len - 1);
    hid_t type = H5Tcreate(H5T_COMPOUND, last->offset + last->size);
    for (const KsSlot *slot = (KsSlot *)slots->data; slot <= last; slot++) {
        g_auto(KsHandle) member = slot_type(slot);
        H5Tinsert(type, slot->column.title, slot->offset, member);
    }
    return type;
}

static void pack(const GArray *slots, const void *record, char *row)
{
    for (guint i = 0; i < slots->len; i++) {
        const KsSlot *slot = &g_array_index(slots, KsSlot, i);
        KsValue value = ks_column_get(&slot->column, record);
        if (value.type == KS_TEXT)
            strncpy(row + slot->offset, value.text, slot->size);
        else if (value.type == KS_FLAG)
            row[slot->offset] = (char)value.integer;
        else
            memcpy(row + slot->offset, &value.integer, slot->size);
    }
}

/* A dataset of at most `most` rows, written a block at a time. */
typedef struct {
    const Writer *writer;
    KsHandle type, dataset;
    GArray *slots; /* of a table */
    char *block;
    hsize_t most, row_bytes, block_rows, held, written;
    gboolean failed;
} Stream;

/* Takes `type`, and `slots`, which is NULL for samples. */
static Stream stream_open(const Writer *writer, const char *name, hid_t type, GArray *slots,
                          hsize_t most)
{
    Stream stream = {writer, type, .slots = slots, .most = most, .row_bytes = H5Tget_size(type)};
    hsize_t room = MAX(most, 1);
    stream.block_rows = CLAMP(KS_BLOCK_BYTES / stream.row_bytes, 1, room);
    stream.block = g_malloc(stream.block_rows * stream.row_bytes);
    g_auto(KsHandle) space = H5Screate_simple(1, &most, &room);
    g_auto(KsHandle) creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, 1, &stream.block_rows);
    if (slots || most <= MAX_DEFLATED_SAMPLES) {
        H5Pset_shuffle(creation);
        H5Pset_deflate(creation, DEFLATE_LEVEL);
    }
    H5Pset_fletcher32(creation);
    stream.dataset =
        H5Dcreate2(writer->file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    stream.failed = stream.dataset < 0;
    return stream;
}

static void stream_flush(Stream *stream)
{
    g_auto(KsHandle) from = H5Screate_simple(1, &stream->held, NULL);
    g_auto(KsHandle) to = H5Dget_space(stream->dataset);
    stream->failed =
        stream->failed || stream->writer->outlet.failure ||
        H5Sselect_hyperslab(to, H5S_SELECT_SET, &stream->written, NULL, &stream->held, NULL) < 0 ||
        H5Dwrite(stream->dataset, stream->type, from, to, H5P_DEFAULT, stream->block) < 0;
    stream->written += stream->held;
    stream->held = 0;
}

/* Where the next rows go; `*count` is cut to those that fit there. */
static char *stream_take(Stream *stream, hsize_t *count)
{
    if (stream->held == stream->block_rows)
        stream_flush(stream);
    *count = MIN(*count, stream->block_rows - stream->held);
    stream->held += *count;
    return stream->block + (stream->held - *count) * stream->row_bytes;
}

static gboolean stream_close(Stream *stream)
{
    if (stream->held > 0)
        stream_flush(stream);
    if (stream->written < stream->most && !stream->failed)
        stream->failed = H5Dset_extent(stream->dataset, &stream->written) < 0;
    stream->failed |= H5Dclose(stream->dataset) < 0;
    ks_handle_close(stream->type);
    g_clear_pointer(&stream->slots, g_array_unref);
    g_free(stream->block);
    return !stream->failed;
}

/* Its texts are as wide as the longest in `records`. */
static Stream table_open(const Writer *writer, const char *name, const GArray *columns,
                         const GPtrArray *records, hsize_t most)
{
    GArray *slots = lay_out(columns, records);
    return stream_open(writer, name, row_type(slots), slots, most);
}

static void table_add(const void *record, void *data)
{
    Stream *table = data;
    pack(table->slots, record, stream_take(table, &(hsize_t){1}));
}

static gboolean write_rows(const Writer *writer, const char *name, const GArray *columns,
                           const GPtrArray *records)
{
    Stream table = table_open(writer, name, columns, records, records->len);
    for (guint row = 0; row < records->len && !table.failed; row++)
        table_add(records->pdata[row], &table);
    return stream_close(&table);
}

static gboolean write_records(const Writer *writer, const char *name, const KsSchema *schema,
                              const GPtrArray *records)
{
    g_autoptr(GArray) columns = ks_columns_new(schema);
    return write_rows(writer, name, columns, records);
}

static gboolean write_legends(const Writer *writer, const GArray *columns)
{
    g_autoptr(GPtrArray) legends = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < columns->len; i++) {
        const KsColumn *column = &g_array_index(columns, KsColumn, i);
        KsValue initial = column->initial;
        if (initial.type == KS_FLAG && initial.integer < 0)
            initial.type = KS_INTEGER;
        g_autoptr(GString) text = g_string_new("");
        ks_value_append(text, initial);
        KsLegend legend = {column->title, ks_role_name(column->role),
                           column->unit ? column->unit : "", ks_intern(text->str),
                           column->help ? column->help : ""};
        g_ptr_array_add(legends, g_memdup2(&legend, sizeof legend));
    }
    return write_records(writer, "columns", &ks_legend_schema, legends);
}

static gboolean write_samples(const Writer *writer, const GPtrArray *results, KsBulk *bulk)
{
    hsize_t total = 0;
    for (guint row = 0; row < results->len; row++)
        total += ((const KsResult *)results->pdata[row])->sample_count;
    Stream stream = stream_open(writer, "samples", H5Tcopy(H5T_NATIVE_DOUBLE), NULL, total);
    for (guint row = 0; row < results->len && !stream.failed; row++) {
        const KsResult *result = results->pdata[row];
        g_autofree double *samples_s = ks_bulk_samples(bulk, result);
        for (hsize_t done = 0, count; (count = result->sample_count - done) > 0; done += count) {
            char *to = stream_take(&stream, &count);
            memcpy(to, samples_s + done, count * sizeof(double));
        }
    }
    return stream_close(&stream);
}

static gboolean write_readings(const Writer *writer, KsBulk *bulk)
{
    g_autoptr(GArray) columns = ks_columns_new(&ks_reading_schema);
    g_autoptr(GPtrArray) widest = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(widest, ks_reading_new());
    ((KsReading *)widest->pdata[0])->throttle = ks_throttle_words(~0U);
    Stream table = table_open(writer, "sensors", columns, widest, bulk->reading_count);
    ks_bulk_each_reading(bulk, table_add, &table);
    return stream_close(&table);
}

static gboolean write_version(hid_t file)
{
    g_auto(KsHandle) scalar = H5Screate(H5S_SCALAR);
    g_auto(KsHandle) attribute =
        H5Acreate2(file, "format_version", H5T_NATIVE_INT64, scalar, H5P_DEFAULT, H5P_DEFAULT);
    return H5Awrite(attribute, H5T_NATIVE_INT64, &(int64_t){KS_FORMAT_VERSION}) >= 0;
}

gboolean ks_h5_write(int fd, const KsContents *contents, KsBulk *bulk)
{
    ks_h5_hush();
    Writer writer = {.outlet = {fd}};
    g_auto(KsHandle) access = H5Pcreate(H5P_FILE_ACCESS);
    /* The oldest format in which all metadata has a checksum: in 1.8's, the chunks' index has none.
     */
    H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110);
    gboolean written =
        ks_h5_use_outlet(access, &writer.outlet) >= 0 &&
        (writer.file = H5Fcreate("results", H5F_ACC_TRUNC, H5P_DEFAULT, access)) >= 0 &&
        write_version(writer.file) && write_legends(&writer, contents->columns) &&
        write_rows(&writer, "results", contents->columns, contents->results) &&
        write_rows(&writer, "attempts", contents->columns, contents->attempts) &&
        write_records(&writer, "devices", &ks_device_schema, contents->devices) &&
        write_records(&writer, "runs", &ks_run_schema, contents->runs) &&
        write_samples(&writer, contents->results, bulk) && write_readings(&writer, bulk);
    written &= H5Fclose(writer.file) >= 0;
    errno = writer.outlet.failure ? writer.outlet.failure : EIO;
    return written && !writer.outlet.failure;
}
